from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from sensemble.data.clips import Clips
from sensemble.data.sensors import Sensor
from sensemble.trainers.batch import Batch
from sensemble.trainers.features import Features
from sensemble.trainers.features.scaling import Standardizer
from tests.trainers.batches import clip_of, random_batch, raw_batch


@pytest.fixture
def clips(tmp_path):
    rng = np.random.default_rng(0)
    values = [rng.normal(50 * row, 3, (4 + row, 3, 6)) for row in range(3)]
    values[1][0, 0, 0] = np.nan
    values[2][:, 1], values[2][:, 2] = 0.1, np.nan
    sensor = Sensor("radar", "map", (3, 6))
    return Clips.write(tmp_path / "clips", list("abc"), [sensor], ({"radar": v} for v in values))


def standardized(clips, mode):
    def batch(*rows):
        values = {"radar": torch.from_numpy(clips.padded("radar", np.array(rows)))}
        return Batch.from_tensors(clips.sensors, values, torch.tensor(clips.lengths[list(rows)]))

    standardizer = Standardizer(mode, clips.sensors)
    standardizer.fit([batch(0), batch(1)])
    return standardizer(batch(0, 1, 2))


def z_score(values, reference):
    mean, spread = (f(reference, axis=(0, 2), keepdims=True) for f in (np.nanmean, np.nanstd))
    return np.nan_to_num((values - mean) / spread)


def test_each_clip_is_standardised_without_its_padding_or_gaps(clips):
    batch = standardized(clips, "clip")
    for row in (0, 1):
        values = clips[row]["radar"]
        np.testing.assert_allclose(clip_of(batch, row), z_score(values, values), atol=1e-4)
    np.testing.assert_allclose(clip_of(batch, 2)[:, 1:], 0, atol=1e-6)  # constant, and missing


def test_training_statistics_never_see_the_other_rows(clips):
    expected = z_score(clips[2]["radar"], np.concatenate([clips[0]["radar"], clips[1]["radar"]]))
    np.testing.assert_allclose(clip_of(standardized(clips, "train"), 2), expected, atol=1e-4)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=4))
def test_resizing_equals_a_bilinear_resize_of_each_clip_alone(lengths):
    batch = random_batch(lengths)
    resized = Features(resize=(32, 20)).sized(batch)
    for row in range(len(lengths)):
        picture = torch.from_numpy(clip_of(batch, row)).transpose(0, 1)[None]
        expected = F.interpolate(picture, (32, 20), mode="bilinear")[0].transpose(0, 1)
        np.testing.assert_allclose(clip_of(resized, row), expected, atol=1e-5)


@pytest.mark.parametrize("position", range(8, 16))
def test_a_one_bin_echo_survives_shrinking(position):
    batch = random_batch([1], bins=64)
    batch.sensors["radar"][:] = F.one_hot(torch.tensor(position), 64)
    assert clip_of(Features(resize=(1, 8)).sized(batch), 0).max() > 0.05


def test_the_arrays_that_a_plug_in_has_reversed_can_be_resampled():
    batch = random_batch([4, 4])
    batch.recorded[:, 0] = False
    backwards = replace(batch, lengths=batch.lengths[::-1], recorded=batch.recorded[:, ::-1])
    result = Features(resample=8).derived(backwards)
    assert result.recorded.tolist() == [[True] * 6 + [False] * 2] * 2


def test_each_sensor_has_its_own_way_which_its_features_follow():
    batch = Features(derive={"magnitude": {}}).derived(raw_batch([30, 30]))
    modes = {"gyro_magnitude": "clip", "imu": "none", "rest": "clip"}
    result = Standardizer(modes, list(batch.layout.values()))(batch)
    same = [
        name for name, values in result.sensors.items() if torch.equal(values, batch.sensors[name])
    ]
    assert same == ["acc", "gyro", "rot", "acc_magnitude"]


@pytest.mark.parametrize(
    ("window", "short", "long"),
    [
        ({"keep": "first"}, [1, 2], [1, 2, 3, 4]),
        ({"keep": "last", "short": "pad"}, [0, 0, 1, 2], [3, 4, 5, 6]),
        ({"keep": "first", "short": "pad"}, [1, 2, 0, 0], [1, 2, 3, 4]),
        ({"short": "repeat"}, [1, 1, 2, 2], [3, 4, 5, 6]),
    ],
)
def test_windows(window, short, long):
    batch = random_batch([2, 6])
    batch.sensors["imu"][:] = torch.arange(1.0, 7)[:, None]
    result = Features(window={"frames": 4, **window}).sized(batch)
    assert [clip_of(result, row, "imu")[:, 0].tolist() for row in (0, 1)] == [short, long]
