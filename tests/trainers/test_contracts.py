"""What every registered model, transform and feature must do."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sensemble.data.clips import UNKNOWN, Clips
from sensemble.scoring.outputs import MAIN
from sensemble.trainers import FEATURES, MODELS, TRANSFORMS
from sensemble.trainers.batch import within
from sensemble.trainers.classifier import Classifier
from sensemble.trainers.features.scaling import Standardizer
from sensemble.trainers.pipeline import Pipeline
from sensemble.trainers.recipe import Recipe
from sensemble.trainers.runtime.hardware import Hardware
from tests.trainers.batches import EVERY_KIND, as_standardised, clip_of, raw_batch
from tests.trainers.fitting import recipe_with, train
from tests.trainers.models import BASE, EVERY_FORM, NEEDS, SOLVED, base_for, settings_for

LENGTHS = st.lists(st.integers(1, 30), min_size=1, max_size=5)
SEEDS = st.integers(0, 9999)
MISSING = st.sampled_from([sensor.name for sensor in EVERY_KIND])


@pytest.mark.parametrize(("kind", "form"), EVERY_FORM)
def test_model(awkward, tmp_path, kind, form):
    settings = settings_for(kind, form)
    result, _ = train(awkward, {}, base=settings)
    (tmp_path / "weights").write_bytes(result.weights[0])
    model = Classifier.trained(recipe_with({}, settings), awkward, tmp_path / "weights")

    def predict(rows):
        return model.predict(awkward.clips, np.array(rows)).probabilities["label"]

    np.testing.assert_array_equal(predict(awkward.folds[0].valid), result.valid[MAIN])
    alone = np.concatenate([predict([row]) for row in range(21)])
    assert np.isfinite(alone).all()
    assert np.ptp(alone, axis=0).max() > 1e-4, "the model ignores its input"
    order = np.random.default_rng(0).permutation(21)
    np.testing.assert_allclose(predict(order), alone[order], atol=1e-5)


@pytest.mark.parametrize("kind", [kind for kind in MODELS.available() if kind not in NEEDS])
@pytest.mark.parametrize("rows", [[0], [0, 5, 9]])
def test_padding_reaches_no_statistic_in_training(awkward, kind, rows):
    recipe = recipe_with({}, base_for(kind))
    model = Classifier(recipe, awkward).train()
    tight = model.pipeline.for_predicting(awkward.clips, np.array(rows))
    loose = tight.map(lambda _, x: torch.cat([x, x.new_zeros(len(x), 7, *x.shape[2:])], 1))
    loose = replace(loose, recorded=within(tight.lengths, tight.lengths.max() + 7))
    logits = []
    for batch in (tight, loose):
        torch.manual_seed(0)
        logits.append(model(batch).logits)
    torch.testing.assert_close(*logits, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", [kind for kind in MODELS.available() if kind not in SOLVED])
def test_every_model_trains_in_half_precision(awkward, kind, monkeypatch):
    """As on a GPU, so without oneDNN, whose bf16 fails on some of these shapes."""
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    base = BASE | {"model.kind": kind, "epochs": 1, "awp": True, "ema": 0.9}
    result, _ = train(awkward, NEEDS.get(kind, {}), Hardware("cpu", 1, "bf16"), base)
    assert np.isfinite(result.valid[MAIN]).all()


def stages(transform, batch):
    return [batch] if transform.needs_raw else [batch, as_standardised(batch)]


def is_blank(batch, values):
    return values == 0 if batch.spreads else values.isnan()


@pytest.mark.parametrize("name", TRANSFORMS.available())
@given(lengths=LENGTHS, seed=SEEDS, missing=MISSING)
def test_transform(name, lengths, seed, missing):
    transform = TRANSFORMS.available()[name]()
    for batch in stages(transform, raw_batch(lengths, missing=missing)):
        batch.annotations["phase"] = np.where(within(batch.lengths), 0, UNKNOWN)
        before = {key: values.clone() for key, values in batch.sensors.items()}
        first, second = (transform(batch, np.random.default_rng(seed)) for _ in range(2))
        exactly = {"equal_nan": True, "atol": 0, "rtol": 0}
        torch.testing.assert_close(first.sensors, second.sensors, **exactly)
        torch.testing.assert_close(batch.sensors, before, **exactly)
        assert is_blank(batch, first.flat()[~first.mask]).all(), "padding was written to"
        assert is_blank(batch, first.sensors[missing][0]).all(), "a missing sensor got values"
        assert not is_blank(batch, first.flat()).flatten(1).all(dim=1).any(), "a clip was erased"
        assert ((first.annotations["phase"] == 0) == first.recorded).all()
        if not batch.spreads:
            first = Standardizer("clip", EVERY_KIND)(first)
        assert first.flat().abs().max() < 1e3


@pytest.mark.parametrize("name", TRANSFORMS.available())
def test_a_transform_changes_clips_without_regard_to_their_batch_mates(name):
    transform = TRANSFORMS.available()[name](chance=1)
    for batch in stages(transform, raw_batch([12, *[30] * 15])):
        first = np.arange(16) == 0
        louder = batch.map(lambda _, x, b=batch, f=first: x.where(b.tensor(f, x), 9 * x))
        one, other = (transform(clips, np.random.default_rng(0)) for clips in (batch, louder))
        torch.testing.assert_close(one.flat()[0], other.flat()[0], equal_nan=True)
        assert not torch.equal(one.flat().nan_to_num(), batch.flat().nan_to_num())


def file_of(clips):
    return Clips.in_memory(list(map(str, range(len(clips)))), EVERY_KIND, clips, {}, {})


def with_invalid_readings(lengths, missing):
    """Only the first clip has NaN. All have a quaternion of zeros and a cell with no echo."""
    batch = raw_batch(lengths, missing=missing)
    clips = [
        {name: clip_of(batch, row, name) for name in batch.sensors} for row in range(len(batch))
    ]
    for clip, length in zip(clips, lengths, strict=True):
        clip["rot"][length // 2], clip["tof"][length // 2, 0, 0] = 0, -1
    for values in clips[0].values():
        values[0].flat[0] = np.nan
    return clips


def model_input(pipeline, clips):
    return pipeline.for_predicting(file_of(clips), np.arange(len(clips)))


@pytest.mark.parametrize(
    "derive",
    [*({name: None} for name in FEATURES.available()), {"no_echo": {"distance": None}}],
    ids=str,
)
@given(lengths=LENGTHS, missing=MISSING)
def test_feature(derive, lengths, missing):
    recipe = recipe_with(
        {"features": {"derive": derive, "standardize": "none"}}, {"model.kind": "lstm"}
    )
    pipeline, clips = Pipeline(recipe, EVERY_KIND), with_invalid_readings(lengths, missing)
    together = model_input(pipeline, clips)
    assert (together.flat()[~together.mask] == 0).all()
    assert together.flat().abs().max() < 1e30, "an infinite value"
    for row, clip in enumerate(clips):
        alone = model_input(pipeline, [clip])  # from a file of its own
        for sensor in together.layout.values():
            assert alone.sensors[sensor.name].shape[2:] == sensor.shape
            np.testing.assert_allclose(
                clip_of(together, row, sensor.name), clip_of(alone, 0, sensor.name), 1e-4, 1e-3
            )


PLUG_IN = """
import numpy as np
from sensemble.trainers import FEATURES, Feature

@FEATURES.register("frames_left")
class FramesLeft(Feature):
    def compute(self, values, sensor, batch):
        assert type(batch.lengths) is type(batch.recorded) is np.ndarray
        left = batch.lengths[:, None] - batch.recorded.cumsum(axis=1)
        return batch.tensor(left.astype(float), values)
"""


def test_a_plug_in_still_reads_the_lengths_as_numpy_arrays():
    features = {"derive": {"frames_left": {"of": "thm"}}, "standardize": "none", "resample": 3}
    changes = {"plugins": [{"file": "left.py", "source": PLUG_IN}], "features": features}
    pipeline = Pipeline(recipe_with(changes, {"model.kind": "lstm"}), EVERY_KIND)
    batch = model_input(pipeline, with_invalid_readings([9, 5], "acc"))
    assert batch.sensors["thm_frames_left"][..., 0].tolist() == [[2, 1, 0]] * 2


def test_a_quaternion_of_zeros_is_bridged_but_not_for_a_model_stored_without_that():
    clip = with_invalid_readings([9, 9], "acc")[1]
    settings = {"model": {"kind": "lstm"}, "features": {"standardize": "none"}}
    new, stored = (
        clip_of(model_input(Pipeline(recipe, EVERY_KIND), [clip]), 0, "rot")
        for recipe in (Recipe.from_settings(settings, "new"), Recipe.from_stored(settings))
    )
    np.testing.assert_allclose(new[4], (new[3] + new[5]) / 2, atol=1e-6)
    assert (stored[4] == 0).all()
