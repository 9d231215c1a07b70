"""What resampling would hide still reaches a model: duration, tremor and local shapes."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier

from sensemble.data.clips import Clips
from sensemble.data.sensors import Sensor
from sensemble.data.source import Source
from sensemble.scoring.outputs import MAIN
from sensemble.trainers.compatibility import adapted_to_data
from sensemble.trainers.optim.forest import Forest
from sensemble.trainers.pipeline import Pipeline
from tests.helpers import store
from tests.trainers.fitting import recipe_with, train

SENSORS = [Sensor("x", "plain", (1,))]


def two_classes(folder, wave):
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    clips = [{"x": wave(label, rng)[:, None]} for label in labels]
    ids = [f"c{row:02}" for row in range(80)]
    source = Source("the test", ids, SENSORS, lambda: iter(clips), list(map(str, labels)))
    return store(folder, source, folds=2)


def accuracy(data, base, changes):
    recipe = adapted_to_data(recipe_with(changes, base), data)[0]
    decisions = train(data, {}, base=recipe.settings())[0].valid[MAIN].argmax(axis=1)
    return (decisions == data.labels[np.sort(data.folds[0].valid)]).mean()


def swing(frames, rng):
    return np.sin(np.linspace(0, 9, frames) + rng.uniform(0, 7)) * rng.uniform(0.5, 1.5)


def fed(features, *waves):
    recipe = recipe_with({"features": features | {"standardize": "none"}}, {"model.kind": "lstm"})
    clips = [{"x": wave[:, None]} for wave in waves]
    clips = Clips.in_memory(list(map(str, range(len(waves)))), SENSORS, clips, {}, {})
    return Pipeline(recipe, SENSORS).for_predicting(clips, np.arange(len(waves))).flat().numpy()


@pytest.mark.parametrize("base", ["quant", "conv1d-muon"])
def test_classes_that_differ_only_in_duration(tmp_path, base):
    data = two_classes(tmp_path, lambda label, rng: swing(rng.integers(70, 90) + 40 * label, rng))
    network = {"features.derive.duration": {}, "model": {"width": 16, "depth": 1}, "batch_size": 8}
    changes = {} if base == "quant" else network
    assert accuracy(data, base, changes) > 0.9


def test_duration_is_bounded_by_the_data_and_dropped_where_it_never_varies(tmp_path):
    data = two_classes(tmp_path, lambda _, rng: swing(50, rng))
    assert "duration" not in adapted_to_data(recipe_with({}, "quant"), data)[0].features.derive
    features = {"resample": 4, "derive": {"duration": {"within": [10, 20]}}}
    seen = fed(features, np.ones(5), np.ones(15), np.ones(500))[:, 0, 1]
    np.testing.assert_allclose(np.exp(seen), [10, 15, 20], rtol=1e-5)


@pytest.mark.parametrize("base", ["multirocket", "quant"])
def test_classes_that_differ_only_in_a_faint_tremor(tmp_path, base):
    def wave(label, rng):
        tremor = 0.02 * np.sin((1.6 + 0.5 * label) * np.arange(600) + rng.uniform(0, 7))
        return swing(600, rng) + tremor + rng.normal(0, 0.01, 600)

    data = two_classes(tmp_path, wave)
    assert accuracy(data, base, {}) > 0.9
    assert accuracy(data, "rocket", {}) < 0.8, "which thins the clips"


@pytest.mark.parametrize("classifier", ["ridge", "trees"])
def test_shapelets_find_a_shape_wherever_it_lies(tmp_path, classifier):
    def wave(label, rng):
        values, start = rng.normal(0, 0.1, rng.integers(100, 140)), rng.integers(80)
        values[start : start + 16] += np.linspace(0, 1, 16)[:: 1 if label else -1]
        return values

    changes = {"model": {"classifier": classifier, "dilations": 4}}
    assert accuracy(two_classes(tmp_path, wave), "shapelets", changes) > 0.9


def test_the_filter_keeps_slow_waves_and_removes_those_that_would_alias():
    slow, fast = (
        np.sin(2 * np.pi * cycles * (np.arange(1024) + 0.5) / 1024) for cycles in (3, 131)
    )
    thinned, filtered = (fed({"resample": 64, "low_pass": on}, slow, fast) for on in (False, True))
    np.testing.assert_allclose(np.abs(thinned[1]), np.abs(thinned[0]), atol=0.1)
    np.testing.assert_allclose(filtered[0, 1:-1], thinned[0, 1:-1], atol=0.02)
    assert np.abs(filtered[1, 1:-1]).max() < 0.02


@given(lengths=st.lists(st.integers(1, 90), min_size=2, max_size=4), seed=st.integers(0, 99))
def test_the_filter_reads_no_other_clip_and_no_padding(lengths, seed):
    rng, features = np.random.default_rng(seed), {"resample": 8, "low_pass": True}
    waves = [np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)) for n in lengths]
    alone = np.concatenate([fed(features, wave) for wave in waves])
    np.testing.assert_allclose(fed(features, *waves), alone, atol=1e-5)


def test_stored_trees_vote_as_scikit_learns_do():
    rng = np.random.default_rng(0)
    x, unseen = rng.normal(size=(2, 60, 5)).astype(np.float32)
    grown = ExtraTreesClassifier(7, random_state=0).fit(x, rng.choice([0, 2, 3], 60))
    forest, loaded = Forest(torch.nn.Identity(), 4), Forest(torch.nn.Identity(), 4)
    forest.plant([(tree.tree_, grown.classes_) for tree in grown.estimators_])
    loaded.load_state_dict(forest.state_dict())
    shares = loaded(torch.from_numpy(unseen)).exp().numpy() - 0.5 / 7
    np.testing.assert_allclose(shares[:, [0, 2, 3]], grown.predict_proba(unseen), atol=1e-6)
