from dataclasses import replace

import numpy as np
import pytest
import torch

from sensemble import SensembleError, recipes
from sensemble.data.sensors import Sensor
from sensemble.data.simulator import RadarSimulator
from sensemble.scoring.outputs import MAIN
from sensemble.trainers.batching import steps_per_epoch
from sensemble.trainers.classifier import Classifier
from sensemble.trainers.fit import fit
from sensemble.trainers.job import Job
from sensemble.trainers.runtime.hardware import Hardware
from sensemble.workflows.plans import Plan
from tests.helpers import SMALL, store
from tests.trainers.fitting import ONE_THREAD, Curves, recipe_with, train


@pytest.fixture(scope="module")
def learnable(tmp_path_factory):
    source = RadarSimulator(clips=320, test_clips=0, classes=8, subjects=4, bins=32).source()
    return store(tmp_path_factory.mktemp("learnable"), source)


def test_the_same_job_gives_the_same_bytes_and_leaves_torchs_state_alone(small):
    changes = {"epochs": 2, "augment.enabled": 13, "model.dropout": 0.3, "loss.triplet": {}}
    first, _ = train(small, changes)
    state = torch.manual_seed(1).get_state()
    second, _ = train(small, changes)
    assert torch.equal(torch.get_rng_state(), state)
    assert (first.valid[MAIN].tobytes(), first.weights) == (
        second.valid[MAIN].tobytes(),
        second.weights,
    )
    assert train(small, {**changes, "seed": 1})[0].weights != first.weights


def test_neither_row_order_nor_the_validation_clips_reach_the_weights(small, tmp_path):
    source, held_out = SMALL.source(), set(small.ids[small.folds[0].valid])
    clips = [
        {"X": -clip["X"]} if clip_id in held_out else clip
        for clip_id, clip in zip(source.ids, source.clips(), strict=True)
    ]
    changed = replace(
        source,
        ids=source.ids[::-1],
        labels=source.labels[::-1],
        columns={name: values[::-1] for name, values in source.columns.items()},
        clips=lambda: reversed(clips),
    )
    changes = {"epochs": 2, "features.standardize": "train"}
    assert (
        train(store(tmp_path, changed, folds=3), changes)[0].weights
        == train(small, changes)[0].weights
    )


@pytest.mark.parametrize(
    "loss",
    [
        {"triplet": {}, "supcon": {}},
        {"cross_entropy": False, "focal": {}},
        {"cross_entropy": False, "arcface": {}},
        {"cross_entropy": False, "sphereface": {}},
    ],
    ids=lambda loss: list(loss)[-1],
)
def test_every_loss_learns(learnable, loss):
    _, curves = train(
        learnable, {"epochs": 10, "loss": loss, "features.resize": [32, 32], "augment.enabled": 0}
    )
    assert curves[-1]["valid_accuracy"] > 0.5  # chance is 0.125


def test_a_prediction_depends_on_neither_batch_mates_nor_saving(small, tmp_path):
    changes = {"features.standardize": "train", "loss.arcface": {}}
    result, _ = train(small, changes)
    (tmp_path / "weights").write_bytes(result.weights[0])
    model = Classifier.trained(recipe_with(changes), small, tmp_path / "weights")
    alone = [
        model.predict(small.test, np.array([row])).probabilities["label"][0]
        for row in range(len(small.test))
    ]
    np.testing.assert_allclose(alone, result.test[MAIN], atol=1e-5)


@pytest.mark.parametrize("frame", [(1, 16), (7, 16), (5,)])
@pytest.mark.parametrize("backbone", ["test_efficientnet", "test_convnext", "test_vit"])
def test_any_backbone_on_any_number_of_channels(tmp_path, backbone, frame):
    rng = np.random.default_rng(0)
    source = replace(
        SMALL.source(),
        sensors=[Sensor("X", "map" if len(frame) == 2 else "plain", frame)],
        clips=lambda: ({"X": rng.normal(size=(1 + row % 9, *frame))} for row in range(SMALL.clips)),
        test=None,
    )
    changes = {"model": {"backbone": backbone, "drop_stages": 0}, "features.resize": [32, 32]}
    result, _ = train(store(tmp_path, source, folds=3), changes)
    np.testing.assert_allclose(result.valid[MAIN].sum(axis=1), 1, atol=1e-5)


def published_backbones():
    plan = Plan.load(
        recipes.find("signeval-1st"), {"model.pretrained": False, "epochs": 1, "batch_size": 2}
    )
    return {member.recipe.model.family: member.recipe for member in plan.members}


@pytest.mark.parametrize("family", published_backbones())
def test_the_published_backbones_train_at_full_size(tmp_path, family):
    data = store(tmp_path, RadarSimulator(8, 0, classes=2, subjects=2, bins=256).source())
    recipe, curves = published_backbones()[family], Curves()
    result = fit(Job.without([0], recipe.settings(), data, ONE_THREAD), data, curves)
    assert recipe.features.resize == (128, 256)
    assert result.valid[MAIN].shape == (4, 2)
    assert curves[0]["train_loss"] > 0


def test_early_stopping_ends_the_run(small):
    _, curves = train(small, {"epochs": 40, "early_stopping": {"window": 2, "patience": 1}})
    assert 3 <= len(curves) < 40


def test_half_precision_trains_other_weights(small):
    half, _ = train(small, {}, Hardware("cpu", 1, "bf16"))
    assert half.valid[MAIN].dtype == np.float32
    assert half.weights != train(small, {})[0].weights


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"optimizer.lr": 1e30}, "loss turned NaN or infinite in epoch 1 of fold 0"),
        (
            {"model": {"backbone": "resnet10t", "pretrained": True}},
            "pretrained weights of 'resnet10t'",
        ),
        ({"model.options.colour": 1}, "refuses its model.options"),
        ({"model.drop_stages": 9}, "cannot lose 9"),
        ({"features.resize": None}, "Set features.resize"),
        (
            {"model": {"backbone": "test_convnext", "drop_stages": 0}, "features.resize": [2, 2]},
            "cannot read",
        ),
    ],
)
def test_what_stops_a_fit_is_explained(small, changes, message):
    with pytest.raises(SensembleError, match=message):
        train(small, changes)


@pytest.mark.parametrize("batch_size", [2, 3, 32])
def test_no_batch_has_a_single_row(batch_size):
    for rows in range(2, 100):
        batches = np.array_split(np.arange(rows), steps_per_epoch(rows, batch_size))
        assert all(2 <= len(batch) <= max(batch_size, 3) for batch in batches)
