import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from sensemble.core.clips import Clips, Sensor
from sensemble.trainers.batch import Batch
from sensemble.trainers.features import Features, Standardizer
from tests.trainers.batches import clip_of, random_batch


@pytest.fixture
def clips(tmp_path):
    rng = np.random.default_rng(0)
    values = [rng.normal(50 * row, 3, (4 + row, 3, 6)) for row in range(3)]
    values[1][0, 0, 0] = np.nan
    values[2][:, 1], values[2][:, 2] = 0.1, np.nan
    sensor = Sensor("radar", "map", (3, 6))
    return Clips.write(tmp_path / "clips", list("abc"), [sensor], ({"radar": v} for v in values))


def standardized(clips, mode):
    standardizer = Standardizer(Features(standardize=mode), clips.sensors)
    standardizer.fit(clips, np.array([0, 1]))
    return standardizer(Batch.load(clips, np.arange(3), torch.device("cpu")))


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
    resized = Features(resize=(32, 20)).apply_resize(batch)
    for row in range(len(lengths)):
        picture = torch.from_numpy(clip_of(batch, row)).transpose(0, 1)[None]
        expected = F.interpolate(picture, (32, 20), mode="bilinear")[0].transpose(0, 1)
        np.testing.assert_allclose(clip_of(resized, row), expected, atol=1e-5)


@pytest.mark.parametrize("position", range(8, 16))
def test_a_one_bin_echo_survives_shrinking(position):
    batch = random_batch([1], bins=64)
    batch.sensors["radar"][:] = F.one_hot(torch.tensor(position), 64)
    assert clip_of(Features(resize=(1, 8)).apply_resize(batch), 0).max() > 0.05
