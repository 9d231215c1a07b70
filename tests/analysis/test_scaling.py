from itertools import combinations

import numpy as np
import pytest

from sensemble.analysis.scaling import scaling
from sensemble.ensemble.pool import Pool
from tests.helpers import Stored, labelled, noisy_probabilities, random_members, store


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "log_loss"])
def test_random_subsets_approach_the_mean_over_all_subsets(tmp_path, metric):
    data, rng = (
        store(tmp_path, labelled(np.arange(200) % 5), metric=metric),
        np.random.default_rng(0),
    )
    runs = [
        Stored("m", data, noisy_probabilities(data.labels, 5, s, rng)) for s in (1, 1.2, 1.4, 2)
    ]

    def blend(subset):
        weights = data.metric.merits(
            np.array([np.mean([*run.fold_scores.values()]) for run in subset])
        )
        return np.average([run.probabilities for run in subset], axis=0, weights=weights)

    curve = scaling(Pool(data, runs), subsets=1000)
    for point in curve.points:
        blends = [blend(subset) for subset in combinations(runs, point.size)]
        scores = [data.metric(data.labels, mixed) for mixed in blends]
        agreements = [(mixed.argmax(1) == blend(runs).argmax(1)).mean() for mixed in blends]
        assert point.score.mean == pytest.approx(np.mean(scores), abs=0.015)
        assert point.agreement.mean == pytest.approx(np.mean(agreements), abs=0.015)
        assert (point.score.low, point.score.high) == pytest.approx((min(scores), max(scores)))
    assert [point.size for point in curve.points] == [1, 2, 3, 4]
    assert curve.points[-1].agreement.low == 1


def test_the_greedy_curve_finds_the_few_members_that_matter(tmp_path):
    data = store(tmp_path, labelled(np.arange(600) % 5))
    members = random_members(data, [0, 0, 2, 0, 2, 0, 0, 0])
    curve = scaling(Pool(data, members))
    assert sorted(curve.smallest) == ["m2", "m4"]
    assert curve.points[1].greedy > curve.points[1].score.mean + 0.2
    right = [member.probabilities.argmax(axis=1) == data.labels for member in members]
    assert curve.oracle == np.any(right, axis=0).mean()


def test_the_greedy_curve_stays_at_chance_on_noise(tmp_path):
    data = store(tmp_path, labelled(np.arange(600) % 5))
    curve = scaling(Pool(data, random_members(data, [0] * 30)), subsets=5)
    assert np.mean([point.greedy for point in curve.points]) == pytest.approx(0.2, abs=0.02)


def test_the_smallest_is_measured_against_the_best_size_and_not_against_all(tmp_path):
    data = store(tmp_path, labelled(np.arange(600) % 5), metric="log_loss")
    curve = scaling(Pool(data, random_members(data, [2, 2] + [0] * 6)), subsets=5)
    losses = [point.greedy for point in curve.points]
    assert losses[1] < losses[0] < losses[-1]
    assert (curve.best_size, sorted(curve.smallest)) == (2, ["m0", "m1"])
