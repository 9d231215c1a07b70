from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensemble.trainers.transforms.mixing import Mixing, cutmix, mixup
from tests.trainers.batches import clip_of, random_batch


@given(st.lists(st.integers(1, 30), min_size=2, max_size=5), st.floats(0, 1), st.integers(0, 99))
def test_cutmix_swaps_one_band_of_whole_frames_and_reports_its_true_share(lengths, weight, seed):
    batch = random_batch(lengths)
    mixed, share = cutmix(batch, weight, np.random.default_rng(seed))
    for row, length in enumerate(lengths):
        band = np.flatnonzero((clip_of(mixed, row) != clip_of(batch, row)).any(axis=(1, 2)))
        assert len(band) == min(int(length * (1 - weight)), lengths[row - 1])
        assert (np.diff(band) == 1).all()
        assert (clip_of(mixed, row)[band] == clip_of(batch, row - 1)[band]).all()
        assert share[row] == pytest.approx(1 - len(band) / length)


def test_mixup_is_a_weighted_sum():
    batch = random_batch([4, 4, 2])
    mixed, share = mixup(batch, 0.75)
    expected = 0.75 * clip_of(batch, 1) + 0.25 * clip_of(batch, 0)
    np.testing.assert_allclose(clip_of(mixed, 1), expected, rtol=1e-6)
    assert (share.tolist(), mixed.lengths.tolist()) == ([0.75] * 3, [4, 4, 4])


def test_batches_are_mixed_at_their_rates():
    batch, rng, seen = random_batch([200] * 3, bins=1), np.random.default_rng(0), Counter()
    for _ in range(1000):
        mixed, _ = Mixing(mixup=0.5, cutmix=0.3, mixup_alpha=2)(batch, rng)
        same = clip_of(mixed, 0) == clip_of(batch, 0)
        seen["clean" if same.all() else "cutmix" if same.any() else "mixup"] += 0.001
    assert seen == pytest.approx({"mixup": 0.5, "cutmix": 0.3, "clean": 0.2}, abs=0.04)


def test_annotations_follow_their_frames():
    batch = random_batch([10, 10])
    batch.annotations["phase"] = np.array([[0] * 10, [1] * 10])
    mixed, _ = cutmix(batch, 0.6, np.random.default_rng(0))
    swapped = (clip_of(mixed, 0) != clip_of(batch, 0)).any(axis=(1, 2))
    assert mixed.annotations["phase"][0].tolist() == swapped.tolist()
    assert [mixup(batch, weight)[0].annotations["phase"][0, 0] for weight in (0.9, 0.1)] == [0, 1]
