import numpy as np
import pytest

from sensemble.analysis.scaling import scaling
from sensemble.ensemble.cross_fitting import cross_fit
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.selection import Selection
from tests.helpers import blend_of, labelled, random_members, store


def test_each_fold_is_predicted_by_a_choice_on_exactly_the_others():
    results = cross_fit([4, 0, 2], tuple, lambda choice, fold: (choice, fold))
    assert list(results) == [(4, ((0, 2), 4)), (0, ((4, 2), 0)), (2, ((4, 0), 2))]


@pytest.fixture
def pool(tmp_path):
    """Make members of equal skill, so that the best one depends on which fold is left out."""
    data = store(tmp_path, labelled(np.arange(300) % 4), metric="log_loss")
    return Pool(data, random_members(data, [1] * 8))


def test_the_estimate_matches_a_plain_loop(pool):
    data, expected, winners = pool.data, np.empty((300, 4)), set()
    for fold in data.folds:
        best = np.delete(pool.scores, fold.index, axis=1).mean(axis=1).argmin()
        expected[fold.valid] = pool.candidates[best].probabilities[fold.valid]
        winners.add(best)
    assert len(winners) > 1
    evaluation = blend_of(pool, Selection("cv", top=1))
    np.testing.assert_allclose(evaluation.cross_fitted.probabilities, expected, rtol=1e-5)


def test_the_greedy_scaling_curve_matches_a_plain_loop(pool):
    data, tables = pool.data, np.array([member.probabilities for member in pool.candidates])
    blends = np.empty(tables.shape)  # (sizes, rows, classes)
    for fold in data.folds:
        weights = 1 / np.delete(pool.scores, fold.index, axis=1).mean(axis=1)
        picked = []
        for size in range(len(pool)):
            losses = {
                member: data.metric(
                    data.labels[fold.train], tables[[*picked, member]].mean(axis=0)[fold.train]
                )
                for member in range(len(pool))
                if member not in picked
            }
            picked.append(min(losses, key=losses.get))
            blend = np.average(tables[picked], axis=0, weights=weights[picked])
            blends[size, fold.valid] = blend[fold.valid]
    expected = [data.metric(data.labels, blend) for blend in blends]
    curve = scaling(pool, subsets=2)
    assert [point.greedy for point in curve.points] == pytest.approx(expected, rel=1e-5)
