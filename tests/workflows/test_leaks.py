"""On labels that are pure noise, any score above chance is a leak."""

from dataclasses import replace

import numpy as np
import pytest

from sensemble.data.sensors import Sensor
from sensemble.data.source import Source
from sensemble.platform.execution.teachers import Teachers
from sensemble.trainers.job import Job

CLIPS, CHANCE = 240, 0.25
MEMORISER = {
    "epochs": 25,
    "batch_size": 40,
    "features.standardize": "train",
    "model": {"kind": "conv1d", "width": 64, "depth": 1, "kernel": 1, "patch": 2},
    "optimizer.lr": 2e-2,
}
SOFT = MEMORISER | {"soft_labels": 0.9}
EVERY_STAGE = MEMORISER | {
    "features.derive": {"difference": None},
    "augment.raw": {"noise": None},
    "mixing.mixup": 0.2,
    "heads.spelt": {},
    "loss": {"cross_entropy": {}, "hierarchical": {}, "triplet": {}},
    "awp.after": 20,
    "ema": 0.99,
    "seeds": 2,
    "refit": True,
}


@pytest.fixture
def noise(ws):
    """Each clip has a near twin with an unrelated label, through which a leak would travel."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(CLIPS // 2, 2, 12)).repeat(2, axis=0)
    values += rng.normal(0, 0.01, values.shape)
    labels = rng.permutation(list("abcd" * (CLIPS // 4))).tolist()
    source = Source(
        "noise",
        list(map(str, range(CLIPS))),
        [Sensor("X", "plain", (12,))],
        lambda: ({"X": clip} for clip in values),
        labels,
        {"spelt": [label.upper() for label in labels]},
    )
    return ws.add_data("noise", source, folds=3, schema={"class_groups": {"first": ["a", "b"]}})


def stays_at_chance(score):
    print(f"{score:.3f}")
    return score < CHANCE + 3 * np.sqrt(CHANCE * (1 - CHANCE) / CLIPS)


def test_soft_labels_and_every_other_stage_stay_at_chance(ws, noise):
    assert stays_at_chance(ws.train(SOFT, name="soft").oof)
    assert stays_at_chance(ws.train(EVERY_STAGE, name="rest").oof)
    assert stays_at_chance(ws.blend(method="greedy").estimate)


def test_soft_labels_from_plain_oof_probabilities_do_not(ws, noise, monkeypatch):
    def one_fold_each(self, held_out):
        return [(fold,) for fold in range(3) if fold not in held_out]

    monkeypatch.setattr(Teachers, "_pairs", one_fold_each)
    assert not stays_at_chance(ws.train(SOFT).oof)


def test_nor_does_a_refit_that_scores_itself(ws, noise, monkeypatch):
    honest = Job.without

    def on_all_rows(*arguments):
        return replace(honest(*arguments), train_ids=tuple(noise.ids))

    monkeypatch.setattr(Job, "without", on_all_rows)
    assert not stays_at_chance(ws.train(MEMORISER).oof)
