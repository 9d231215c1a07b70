import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensemble.data.as_arrays import resampled
from sensemble.data.clips import Clips
from sensemble.data.quality.copies import NO_ROW, originals
from sensemble.data.sensors import Sensor


def clips(X):
    sensors = [Sensor("X", "plain", X.shape[2:])]
    return Clips.in_memory(list(map(str, range(len(X)))), sensors, ({"X": x} for x in X), {}, {})


@given(
    seed=st.integers(0, 99),
    scale=st.sampled_from([1, 9.80665, 57.3, 1000]),
    offset=st.sampled_from([0, 32]),
    decimals=st.integers(1, 6),
)
def test_copies_are_found_after_rounding_and_conversion(seed, scale, offset, decimals):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(12, 20, 3)).cumsum(axis=1)
    X[0, 5:9, 0], X[1, :, 1], X[2, :, 2] = np.nan, np.nan, 4
    order = rng.permutation(12)
    saved = (X[order] * scale + offset).round(decimals)
    assert originals(clips(saved), clips(X[:8])).tolist() == np.where(order < 8, order, -1).tolist()


@pytest.mark.parametrize("kind", ["smooth", "switch", "spike"])
def test_repetitions_of_one_movement_are_no_copies(kind):
    rng, time = np.random.default_rng(0), np.arange(200)[:, None]
    X = {
        "smooth": np.sin(time / 20) + rng.normal(0, 0.005, (20, 200, 1)),
        "switch": (time // 5 % 2) ^ (time == np.arange(20)[:, None, None]),
        "spike": (time == 7) * rng.uniform(1, 2, (20, 1, 1)),
    }[kind]
    assert (originals(clips(X[:10]), clips(X[10:])) == NO_ROW).all()


def test_clips_that_were_resampled_to_another_length_are_found():
    X = np.random.default_rng(0).normal(size=(12, 3, 170)).cumsum(axis=2).cumsum(axis=2)
    X += np.random.default_rng(1).normal(size=X.shape)
    before, after = (resampled(X, frames).swapaxes(1, 2) for frames in (164, 160))
    assert originals(clips(after), clips(before[:8])).tolist() == [*range(8), *[NO_ROW] * 4]
