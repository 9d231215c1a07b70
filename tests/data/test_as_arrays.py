import numpy as np
import pytest

from sensemble import SensembleError
from tests.layouts import recordings

RNG = np.random.default_rng(0)
RAGGED = [RNG.normal(size=(2, length)).astype(np.float32) for length in (5, 9, 9, 12, 30, 1)]


def test_clips_of_one_length_come_back_as_they_went_in(ws):
    X, y = RNG.integers(0, 255, (6, 2, 7, 3), dtype=np.uint8), list("bababa")
    data = ws.add_data("maps", (X, y), folds=2)
    array = data.to_numpy()
    assert array.dtype == np.float32
    assert np.array_equal(array, X.transpose(0, 1, 3, 2).reshape(6, 6, 7))
    assert data.channel_names()[:4] == ["X_0_0", "X_0_1", "X_0_2", "X_1_0"]


@pytest.mark.parametrize(("frames", "expected"), [(None, 9), (4, 4), (50, 50)])
def test_unequal_clips_are_interpolated_or_listed_at_their_own_lengths(ws, frames, expected):
    data = ws.add_data("ragged", (RAGGED, list("ababab")), test=RAGGED[4:5], folds=2)
    for clip, row, listed in zip(RAGGED, data.to_numpy(frames), data.to_list(), strict=True):
        places = np.linspace(0, clip.shape[1] - 1, expected)
        wanted = [np.interp(places, np.arange(clip.shape[1]), channel) for channel in clip]
        assert np.allclose(row, wanted, atol=1e-6)
        assert np.array_equal(listed, clip)
    assert data.to_numpy(frames, split="test").shape == (1, 2, expected)


def test_channels_are_named_after_their_columns(ws):
    table = recordings()
    data = ws.add_data("wrist", table, folds=2)
    first = table[table["sequence_id"] == data.ids[0]]
    for sensors in (None, "acc"):
        values = first[data.channel_names(sensors)].to_numpy(np.float32).T
        assert np.array_equal(data.to_list(sensors=sensors)[0], values, equal_nan=True)
    assert data.channel_names("acc") == ["acc_x", "acc_y", "acc_z"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frames": 0}, "whole number"),
        ({"split": "test"}, "without test clips"),
        ({"split": "valid"}, "Unknown split"),
        ({"sensors": "gyro"}, "Unknown sensor"),
        ({"sensors": "landmarks"}, "No sensor matches"),
    ],
)
def test_bad_options_are_named(ws, options, message):
    with pytest.raises(SensembleError, match=message):
        ws.add_data("ragged", (RAGGED, list("ababab")), folds=2).to_numpy(**options)
