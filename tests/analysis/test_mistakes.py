from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import silhouette_score

from sensemble.analysis.mistakes import mistakes
from sensemble.analysis.scouting import scouting
from sensemble.analysis.separation import silhouettes, template_distance
from sensemble.data.schema import Schema
from sensemble.data.sensors import Sensor
from sensemble.ensemble.pool import Pool
from tests.helpers import Stored, labelled, random_members, store


def test_accuracy_by_class_group_and_subject_and_the_confused_pairs(tmp_path):
    source = labelled(list("abc") * 4, subject=["ann"] * 6 + ["bo"] * 6)
    data = store(tmp_path, source, schema=Schema(class_groups={"first": ["a", "b"]}))
    answers = data.labels.copy()
    answers[[0, 1, 3, 8]] = [1, 0, 1, 0]
    report = mistakes(data, Stored("m", data, np.eye(3)[answers]).predictions())

    def table(parts):
        return [(part.name, part.rows, part.accuracy) for part in parts]

    assert table(report.classes) == [("a", 4, 0.5), ("b", 4, 0.75), ("c", 4, 0.75)]
    assert table(report.class_groups) == [("first", 8, 5 / 8), ("other", 4, 0.75)]
    assert table(report.subjects) == [("ann", 6, 0.5), ("bo", 6, 5 / 6)]
    assert [(p.classes, p.confusions, p.rate) for p in report.pairs] == [
        (("a", "b"), (2, 1), 3 / 8),
        (("a", "c"), (0, 1), 1 / 8),
    ]


def test_template_distance_by_its_formula(tmp_path):
    labels = np.arange(20) % 2
    clips = np.random.default_rng(0).normal(labels[:, None, None], 1, (20, 6, 2)).astype(np.float32)
    source = replace(
        labelled(labels),
        sensors=[Sensor("X", "plain", (2,))],
        clips=lambda: ({"X": c} for c in clips),
    )
    means = np.array([clips[labels == label].mean(axis=0) for label in (0, 1)])
    within = ((clips - means[labels]) ** 2).sum(axis=(1, 2)).mean()
    expected = ((means[0] - means[1]) ** 2).sum() / within
    assert template_distance(store(tmp_path, source), 0, 1) == pytest.approx(expected, rel=1e-5)


def test_silhouettes_compare_rows_within_their_fold_only(tmp_path):
    data, rng = store(tmp_path, labelled(np.arange(60) % 3), folds=2), np.random.default_rng(0)
    points = [
        rng.normal(size=(3, 4))[data.labels[fold.valid]] + rng.normal(0, 0.3, (30, 4))
        for fold in data.folds
    ]
    values = silhouettes(data, [(data.ids[fold.valid], points[fold.index]) for fold in data.folds])
    expected = [
        silhouette_score(points[f.index], data.labels[f.valid], metric="cosine") for f in data.folds
    ]
    assert values.mean() == pytest.approx(np.mean(expected))


def test_scouting_sees_a_run_that_only_shines_on_fold_0(tmp_path):
    data = store(tmp_path, labelled(np.arange(500) % 4))
    members = random_members(data, [0, 1, 2, 3])
    assert scouting(Pool(data, members)).rank_correlation == 1
    members[0].probabilities[data.fold_of == 0] = np.eye(4)[data.labels[data.fold_of == 0]]
    pool = Pool(data, members)
    report = scouting(pool)
    assert (report.best, report.best_rank_on_fold_0, report.best_on_fold_0) == ("m3", 2, "m0")
    assert report.rank_correlation_with_other_folds == pytest.approx(-0.2)
    assert report.regret == pytest.approx(pool.scores[3].mean() - pool.scores[0].mean())
