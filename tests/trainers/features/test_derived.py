"""Features and corrections, each against a case worked by hand."""

import numpy as np
import pytest
import torch

from sensemble import SensembleError
from sensemble.data.clips import Clips
from sensemble.data.sensors import Sensor
from sensemble.trainers import TRANSFORMS
from sensemble.trainers.features import Features, geometry
from sensemble.trainers.features.corrections import Handedness, UpsideDown
from sensemble.trainers.features.gaps import bridged
from sensemble.trainers.pipeline import Pipeline
from sensemble.trainers.recipe import Recipe
from tests.trainers.batches import clip_of, raw_batch

NAN = np.nan


def on_signal(signal, feature, **options):
    """The feature of the first channel of `thm`."""
    batch = raw_batch([len(signal)])
    batch.sensors["thm"][0] = torch.tensor(signal)[:, None]
    result = Features(derive={feature: {"of": "thm", **options}}).derived(batch)
    return clip_of(result, 0, f"thm_{feature}" if f"thm_{feature}" in result.sensors else "thm")


def test_signals():
    gappy = [NAN, 1.0, NAN, 4.0, NAN]
    assert on_signal(gappy, "fill_gaps")[:, 0].tolist() == [1, 1, 1, 4, 4]
    assert on_signal([NAN], "fill_gaps", rest=0)[0, 0] == 0
    assert on_signal([0.0, NAN], "present")[:, 0].tolist() == [1, 0]
    lagged = on_signal([1.0, 2, 4], "difference", lags=[1, 2])[:, [0, 5]]
    np.testing.assert_array_equal(lagged, [[1, 3], [2, NAN], [NAN, NAN]])
    assert on_signal([0.0, 3, 0], "high_pass", frames=1)[:, 0].tolist() == [-1.5, 2, -1.5]


def test_the_spectrogram_peaks_at_the_signals_frequency():
    wave = np.sin(2 * np.pi * 3 * np.arange(40) / 16).tolist()
    assert on_signal(wave, "spectrogram", frames=16)[20, :8].argmax() + 1 == 3


def test_kalman_smoothing_is_the_least_squares_walk():
    seen = np.random.default_rng(0).normal(size=12)
    seen[4] = NAN
    steps, known = np.diff(np.eye(12), axis=0), np.diag(~np.isnan(seen))
    expected = np.linalg.solve(known + steps.T @ steps / 0.5, np.nan_to_num(seen))
    expected[4] = NAN
    np.testing.assert_allclose(
        on_signal(seen.tolist(), "kalman", agility=0.5)[:, 0], expected, atol=1e-4
    )


def test_grid_features_leave_out_missing_cells_and_put_no_echo_far_away():
    batch = raw_batch([1])
    grid = np.arange(16.0).reshape(4, 4)
    grid[0, :2] = NAN, -1
    batch.sensors["tof"][:] = torch.from_numpy(grid)
    features = Features(derive=dict.fromkeys(["no_echo", "statistics", "regions"]))
    result = features.derived(features.cleaned(batch, ()))
    grid[0, 1] = 255
    expected = [f(grid) for f in (np.nanmean, np.nanstd, np.nanmin, np.nanmax)]
    np.testing.assert_allclose(clip_of(result, 0, "tof_statistics")[0, :4], expected, rtol=1e-5)
    assert clip_of(result, 0, "tof_regions")[0, :4].tolist() == [88, 4.5, 10.5, 12.5]
    assert clip_of(result, 0, "thm_statistics")[0, 3] == clip_of(batch, 0, "thm").max()


def through_the_pipeline(tmp_path, sensor, values, **features):
    clips = Clips.write(tmp_path / "clips", ["a"], [sensor], [{sensor.name: values}])
    recipe = Recipe(model={"kind": "conv1d"}, features={"standardize": "none", **features})
    return Pipeline(recipe, [sensor]).for_predicting(clips, np.array([0])).flat()[0].numpy()


def test_no_echo_is_far_even_between_frames(tmp_path):
    grid, values = Sensor("tof", "grid", (1, 1, 1)), np.array([250, -1] * 10).reshape(-1, 1, 1, 1)
    assert (
        through_the_pipeline(tmp_path, grid, values, resample=48, derive={"no_echo": None}).min()
        >= 250
    )


@pytest.mark.parametrize("every", [2, 5, 20])
def test_a_slower_sensor_survives_resampling(tmp_path, every):
    frame = np.arange(100.0)
    values = np.where(frame % every == 1, 1000 + frame, NAN)[:, None]
    resampled = through_the_pipeline(tmp_path, Sensor("slow", "plain", (1,)), values, resample=64)[
        :, 0
    ]
    expected = np.clip(1000 + (np.arange(64) + 0.5) * 100 / 64 - 0.5, 1001, np.nanmax(values))
    np.testing.assert_allclose(resampled, expected, atol=0.3)


def test_a_dropout_stays_missing_whatever_the_padding():
    values = [*range(10), *[NAN] * 6, *range(10), NAN, 11]
    for padding in (0, 30):
        filled = bridged(torch.tensor([[*values, *[NAN] * padding]])[:, :, None])[0, :28, 0]
        np.testing.assert_array_equal(filled, [*values[:-2], 10, 11])


def test_landmarks_are_centred_on_their_reference_and_scaled():
    batch = raw_batch([7])
    batch.sensors["body"][0, 2, 0] = NAN
    options = {"points": ["*_eye", 3], "reference": "nose", "axes": "xy"}
    body = clip_of(batch, 0, "body")[..., :2]
    offsets = body[:, 1:4] - np.nanmean(body[:, 0], axis=0)
    result = Features(derive={"centre": options}).derived(batch)
    np.testing.assert_allclose(
        clip_of(result, 0, "body"), offsets / np.sqrt((offsets**2).mean()), atol=1e-5
    )
    assert result.layout["body"].points == ("left_eye", "right_eye", "l_hand")


def test_mirrored_landmarks_change_sides():
    batch = raw_batch([3])
    body, mirrored = clip_of(batch, 0, "body"), clip_of(geometry.mirrored(batch), 0, "body")
    swapped = body[:, [0, 2, 1, 4, 3]]
    np.testing.assert_allclose(mirrored[..., 1:], swapped[..., 1:])
    np.testing.assert_allclose(
        mirrored[..., 0], 2 * body[..., 0].mean() - swapped[..., 0], atol=1e-5
    )


def test_a_rotation_and_a_scale_keep_the_shape():
    batch = raw_batch([2])
    affine = TRANSFORMS.available()["affine"](scale=(2, 2), shear=0, out_of_plane=30)
    before, after = (
        torch.pdist(stage.sensors["body"].view(-1, 3))
        for stage in (batch, affine(batch, np.random.default_rng(0)))
    )
    torch.testing.assert_close(after, 2 * before)


@pytest.fixture
def wearers(tmp_path):
    columns = {"handedness": ["1", "0", ""], "subject": ["s1", "s2", "s3"]}
    return Clips.write(tmp_path / "clips", list("abc"), [], [{}] * 3, columns)


def test_only_the_named_wearers_are_corrected(wearers):
    batch, rows = raw_batch([4, 6]), np.array([1, 0])

    def corrected(correction):
        return correction(batch, torch.from_numpy(correction.applies_to(wearers, rows)))

    result = corrected(Handedness(values=1, swap=[(3, 5)], flip_grids=True))
    torch.testing.assert_close(result.flat()[0], batch.flat()[0], equal_nan=True)
    before, after = (
        {name: values[1] for name, values in b.sensors.items()} for b in (batch, result)
    )
    assert torch.equal(after["acc"], before["acc"] * torch.tensor([-1, 1, 1]))
    assert torch.equal(after["thm"], before["thm"][:, [0, 1, 4, 3, 2]])
    assert torch.equal(after["tof"], before["tof"][:, [0, 1, 4, 3, 2]].flip(-1))

    turned = corrected(UpsideDown(values=["s1"]))
    torch.testing.assert_close(turned.sensors["acc"][1], before["acc"] * torch.tensor([-1, -1, 1]))
    assert torch.equal(turned.sensors["tof"][1], before["tof"].rot90(2, (-2, -1)))


def test_an_unknown_hand_is_never_guessed(wearers):
    with pytest.raises(SensembleError, match="'handedness' is missing for the clips c"):
        Handedness(values=1).applies_to(wearers, np.array([2]))
    with pytest.raises(SensembleError, match="by its 'hand', which these clips lack"):
        Handedness(column="hand", values=1).applies_to(wearers, np.array([0]))


@pytest.mark.parametrize(
    ("derive", "message"),
    [
        ({"magnitude": {"of": "gyr"}}, "Unknown sensor 'gyr'. Did you mean 'gyro'"),
        ({"euler": {"of": "acc"}}, "cannot read the vector 'acc'"),
        ({"centre": {"reference": 9}}, "has no landmark '9'"),
    ],
)
def test_mistakes_are_named(derive, message):
    with pytest.raises(SensembleError, match=message):
        Features(derive=derive).derived(raw_batch([3]))
