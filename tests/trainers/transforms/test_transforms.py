import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sensemble.trainers import TRANSFORMS, Transform
from sensemble.trainers.features.resampling import Timeline
from sensemble.trainers.transforms.chain import NO_TRANSFORM, Augment
from tests.trainers.batches import clip_of, random_batch, raw_batch

ALL = {
    name: transform for name, transform in TRANSFORMS.available().items() if not transform.needs_raw
}
LENGTHS = st.lists(st.integers(1, 40), min_size=1, max_size=5)
SEEDS = st.integers(0, 9999)


def run(name, batch, **options):
    return ALL[name](**options)(batch, np.random.default_rng(0))


def assert_sound(batch):
    for values in batch.sensors.values():
        assert values.shape[:2] == batch.recorded.shape
        assert values.isfinite().all()
        assert not values[~batch.mask].any(), "padding was written to"
        assert values.flatten(1).any(dim=1).all(), "a clip was erased"


@given(LENGTHS, SEEDS)
def test_no_chain_erases_a_clip(lengths, seed):
    augment = Augment(transforms=dict.fromkeys(ALL) | {"sensor_drop": False}, chain=len(ALL))
    assert_sound(augment(random_batch(lengths * 4), np.random.default_rng(seed)))


def test_a_crop_of_mostly_padding_does_not_erase_the_clip():
    assert_sound(run("time_crop", run("zero_pad", random_batch([5] * 32)), keep=(0.1, 0.2)))


@pytest.mark.parametrize("name", [name for name in ALL if hasattr(ALL[name], "timeline")])
@given(lengths=LENGTHS, seed=SEEDS)
def test_batched_retiming_equals_a_loop_over_the_clips(name, lengths, seed):
    batch, transform = random_batch(lengths), ALL[name]()
    timeline = transform.draw(batch, np.random.default_rng(seed))
    result = transform.apply(batch, timeline)
    for row, length in enumerate(lengths):
        source = timeline.source[row, : timeline.lengths[row]]
        expected = np.interp(source, np.arange(length), clip_of(batch, row, "imu")[:, 0], 0, 0)
        expected[np.isnan(source)] = 0
        np.testing.assert_allclose(clip_of(result, row, "imu")[:, 0], expected, atol=1e-5)


def test_time_transforms_work_at_each_clips_own_length():
    batch = random_batch([12, 30])
    assert run("speed_up", batch, factor=(1.5, 1.5)).lengths.tolist() == [8, 20]
    assert run("time_crop", batch, keep=(0.5, 0.5)).lengths.tolist() == [6, 15]
    widened = run("time_crop", batch, keep=(1.5, 1.5))
    assert (widened.lengths.tolist(), widened.recorded.sum(axis=1).tolist()) == ([18, 45], [12, 30])
    assert run("zero_pad", batch, frames=20).lengths.tolist() == [20, 30]
    warped = run("time_warp", batch, sigma=0.5)
    np.testing.assert_allclose(clip_of(warped, 0)[[0, -1]], clip_of(batch, 0)[[0, -1]], rtol=1e-6)


@pytest.mark.parametrize(("name", "most"), [("time_mask", 20), ("time_shift", 10)])
def test_time_limits_hold_and_are_reached(name, most):
    result = run(name, random_batch([60] * 200 + [9] * 200))
    blank = result.lengths - result.recorded.sum(axis=1)
    assert (blank[:200].max(), blank[200:].max()) == (most, 4)


@pytest.mark.parametrize(("name", "most"), [("range_mask", 20), ("range_shift", 5)])
def test_range_limits_hold_and_other_sensors_pass(name, most):
    batch = random_batch([1] * 200, bins=256)
    result = run(name, batch)
    assert (result.sensors["radar"][:, 0, 0] == 0).sum(dim=1).max() == most
    assert torch.equal(result.sensors["imu"], batch.sensors["imu"])


def test_channels_shift_together_unless_asked_otherwise():
    def blanks(**options):
        result = run("range_shift", random_batch([2] * 20, bins=64), **options)
        return (result.sensors["radar"][:, 0] == 0).sum(dim=2).float()

    assert blanks().std(dim=1).max() == 0 < blanks(per_channel=True).std(dim=1).max()


def test_some_transforms_can_apply_to_every_clip():
    augment = Augment(always={"time_crop": {"keep": [0.5, 0.5]}})
    assert augment(random_batch([10, 20]), np.random.default_rng(0)).lengths.tolist() == [5, 10]


def test_zoom_is_about_the_centre():
    batch = random_batch([1], bins=5)
    batch.sensors["radar"][:] = torch.arange(5.0)
    assert clip_of(run("range_zoom", batch, factor=(2, 2)), 0)[0, 0].tolist() == [1, 1.5, 2, 2.5, 3]


def test_gain_offset_is_in_raw_units():
    batch = random_batch([4] * 300)
    added = run("gain_offset", batch, db=3).sensors["radar"] - batch.sensors["radar"]
    assert added.abs().max() == pytest.approx(3 / 2, rel=0.02)


def test_noise_has_the_asked_ratio_despite_padding():
    batch = random_batch([50, 200], bins=64)
    noise = clip_of(run("noise", batch, snr_db=(20, 20)), 0) - clip_of(batch, 0)
    ratio = 10 * np.log10((clip_of(batch, 0) ** 2).mean() / (noise**2).mean())
    assert ratio == pytest.approx(20, abs=0.3)


def test_channels_drop_at_their_rate_but_never_all():
    batch = random_batch([1] * 2000)
    dropped = run("channel_drop", batch).sensors["radar"][:, 0, :, 0] == 0
    assert dropped.float().mean() == pytest.approx(0.15, abs=0.015)
    assert_sound(run("channel_drop", batch, p=1))


def test_chains_have_a_uniform_length_and_distinct_enabled_steps():
    augment = Augment(transforms=dict.fromkeys(ALL), enabled=8, chain=3)
    chains = augment.draw_chains(4000, np.random.default_rng(0))
    lengths = (chains != NO_TRANSFORM).sum(axis=1)
    assert np.bincount(lengths) / 4000 == pytest.approx([0.25] * 4, abs=0.03)
    assert set(chains.ravel()) == {NO_TRANSFORM, *range(8)}
    assert all(len(set(chain[:n])) == n for chain, n in zip(chains, lengths, strict=True))


class AppendDigit(Transform):
    """Also doubles the clip's length, so that regrouping has to cope with new sizes."""

    digit: int

    def draw(self, batch, rng):
        return Timeline.stretching(batch.lengths, batch.lengths * 2)

    def apply(self, batch, drawn):
        return drawn.apply(batch.map(lambda _, values: values * 10 + self.digit))


def test_each_clip_gets_its_own_chain_in_the_drawn_order():
    transforms = {str(digit): AppendDigit(digit=digit) for digit in (1, 2, 3, 4)}
    augment = Augment.model_construct(transforms=transforms, enabled=None, chain=3)
    batch = random_batch(range(1, 21))
    result = augment(batch, np.random.default_rng(5))
    for row, chain in enumerate(augment.draw_chains(20, np.random.default_rng(5))):
        expected, steps = clip_of(batch, row)[0], chain[chain != NO_TRANSFORM]
        for step in steps:
            expected = expected * 10 + step + 1
        np.testing.assert_allclose(clip_of(result, row)[0], expected, rtol=1e-6)
        assert result.lengths[row] == batch.lengths[row] * 2 ** len(steps)


def test_a_transform_changes_only_its_share_of_the_clips():
    batch = random_batch([10] * 500)
    result = run("stretch", batch, factor=(2, 2), chance=0.3)
    kept = np.flatnonzero(result.lengths == 10)
    assert len(kept) / 500 == pytest.approx(0.7, abs=0.06)
    assert torch.equal(result.select(kept).sensors["imu"], batch.select(kept).sensors["imu"])


def test_dropping_frames_keeps_the_others_whole_and_in_order():
    batch = random_batch([20, 50])
    batch.sensors["imu"][:] = torch.arange(50.0)[:, None]
    result = run("frame_drop", batch, keep=(0.8, 0.8))
    assert result.lengths.tolist() == [16, 40]
    for row, length in enumerate([20, 50]):
        frames = clip_of(result, row, "imu")[:, 0]
        assert (np.diff(frames) >= 1).all()
        assert set(frames) < set(range(length))


def test_a_mask_can_be_a_share_of_the_clip():
    result = run("time_mask", random_batch([100] * 200), share=(0.2, 0.4))
    blank = 100 - result.recorded.sum(axis=1)
    assert (blank.min(), blank.max()) == (20, 39)


def test_dropping_sensors_spares_the_imu_and_never_takes_all():
    batch = run("sensor_drop", raw_batch([5] * 8), p=1)
    left = [name for name, values in batch.sensors.items() if not values.isnan().all()]
    assert left == ["acc", "gyro", "rot"]
    assert_sound(run("sensor_drop", random_batch([5] * 8), p=1))


def test_geometry_is_refused_after_standardising():
    with pytest.raises(ValueError, match=r"Move tilt to augment\.raw"):
        Augment(transforms={"tilt": {}})
