import numpy as np
import pytest

from sensemble.core.metrics import METRICS
from sensemble.ensemble.evaluation import evaluate
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.ranking import rank
from sensemble.ensemble.selection import Selection, cv_weights
from tests.helpers import Stored, labelled, noisy_probabilities, store

NAN = np.nan


@pytest.fixture
def data(tmp_path):
    return store(tmp_path, labelled(np.arange(500) % 4))


def members(data, skills):
    rng = np.random.default_rng(0)
    return [
        Stored(f"m{index}", data, noisy_probabilities(data.labels, 4, skill, rng))
        for index, skill in enumerate(skills)
    ]


def test_weights_follow_cv_in_the_metrics_direction():
    scores = np.array([[0.9, 0.9], [0.5, 0.7]])
    assert cv_weights(scores, METRICS["accuracy"]) == pytest.approx([0.9, 0.6])
    assert cv_weights(scores, METRICS["log_loss"]) == pytest.approx(np.exp([-0.9, -0.6]))
    assert (rank(scores, METRICS["accuracy"]), rank(scores, METRICS["log_loss"])) == (
        [0, 1],
        [1, 0],
    )


def test_a_partial_run_is_ranked_on_the_folds_that_it_shares():
    scores = np.array([[0.95, 0.7], [0.90, 0.6], [0.92, NAN], [NAN, 0.75], [0.85, NAN]])
    assert rank(scores, METRICS["accuracy"]) == [3, 0, 2, 1, 4]


def test_the_top_members_are_weighted_by_cv(data):
    pool = Pool(data, members(data, [0.2, 2, 1, 1.5]))
    weights, scores = evaluate(pool, Selection("cv", top=2))
    cv = pool.scores.mean(axis=1) * [0, 1, 0, 1]
    mixed = sum(w * member.probabilities for w, member in zip(cv, pool.candidates, strict=True))
    assert weights == pytest.approx(cv / cv.sum())
    assert scores.oof == (mixed.argmax(axis=1) == data.labels).mean()
    assert scores.interval[0] < scores.estimate < scores.interval[1]


def test_picking_among_random_predictors_flatters_oof_but_not_the_estimate(data):
    _, scores = evaluate(Pool(data, members(data, [0] * 200)), Selection("cv", top=1))
    assert scores.oof > 0.29
    assert scores.interval[0] < 0.25 < scores.interval[1]


def test_a_partial_member_votes_only_on_its_own_rows(data):
    full, partial = members(data, [1, 1])
    partial.folds = (0,)
    rows, mixed = Pool(data, [full, partial]).mix(np.array([0.5, 0.5]), np.arange(500))
    own = data.fold_of == 0
    np.testing.assert_allclose(mixed[~own], full.probabilities[~own])
    np.testing.assert_allclose(mixed[own], (full.probabilities + partial.probabilities)[own] / 2)
    assert len(rows) == 500


def test_scouts_alone_are_scored_on_their_fold(data):
    scouts = members(data, [1, 2])
    for scout in scouts:
        scout.folds = (0,)
    assert evaluate(Pool(data, scouts), Selection())[1].rows == 100
