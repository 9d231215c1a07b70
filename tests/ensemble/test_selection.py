from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensemble.ensemble.pool import Pool
from sensemble.ensemble.ranking import rank
from sensemble.ensemble.selection import METHODS, Selection, cv_weights
from sensemble.scoring.metrics import METRICS
from tests.helpers import Stored, blend_of, labelled, noisy_probabilities, random_members, store

NAN, FOLDS = np.nan, range(5)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return store(tmp_path_factory.mktemp("data"), labelled(np.arange(500) % 4))


def test_weights_follow_cv_in_the_metrics_direction():
    scores, accuracy, loss = (
        np.array([[0.9, 0.9], [0.5, 0.7]]),
        METRICS["accuracy"],
        METRICS["log_loss"],
    )
    assert cv_weights(scores, accuracy) == pytest.approx([0.9, 0.6])
    assert cv_weights(scores, loss) == pytest.approx([1 / 0.9, 1 / 0.6])
    assert (rank(scores, accuracy), rank(scores, loss)) == ([0, 1], [1, 0])


def test_a_partial_run_is_ranked_on_the_folds_that_it_shares():
    scores = np.array([[0.95, 0.7], [0.90, 0.6], [0.92, NAN], [NAN, 0.75], [0.85, NAN]])
    assert rank(scores, METRICS["accuracy"]) == [3, 0, 2, 1, 4]


def test_the_top_members_are_weighted_by_cv(data):
    pool, selection = Pool(data, random_members(data, [0.2, 2, 1, 1.5])), Selection("cv", top=2)
    scores, cv = blend_of(pool, selection).scores, pool.scores.mean(axis=1) * [0, 1, 0, 1]
    mixed = sum(w * member.probabilities for w, member in zip(cv, pool.candidates, strict=True))
    assert selection.choose(pool, FOLDS) == pytest.approx(cv / cv.sum())
    assert scores.oof == (mixed.argmax(axis=1) == data.labels).mean()
    assert scores.interval[0] < scores.estimate < scores.interval[1]


def test_limits_by_family_and_score(data):
    members = random_members(data, [3, 2.5, 2, 1, 0])
    members[2].family = members[3].family = "tree"
    members[4].family = "guess"
    pool = Pool(data, members)
    assert Selection(per_family=1).shortlist(pool, FOLDS) == [0, 2, 4]
    assert Selection(per_family=1, min_score=0.5).shortlist(pool, FOLDS) == [0, 2]
    assert Selection(per_family=2, top=3).shortlist(pool, FOLDS) == [0, 1, 2]


@pytest.mark.parametrize(
    "selection", [Selection("greedy"), Selection("cv", top=3), Selection("auto")]
)
def test_picking_among_200_random_predictors_flatters_oof_but_not_the_estimate(data, selection):
    all_scores = [
        blend_of(Pool(data, random_members(data, [0] * 200, seed)), selection).scores
        for seed in range(4)
    ]
    assert np.mean([scores.oof for scores in all_scores]) > (
        0.32 if selection.method == "greedy" else 0.27
    )
    assert np.mean([scores.estimate for scores in all_scores]) == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_a_folds_own_predictions_have_no_say_in_its_choice(data, method):
    members = random_members(data, [1, 1.1, 0.9, 1.05, 0.5])
    changed = [
        replace(
            member,
            probabilities=np.where(
                (data.fold_of == 0)[:, None], other.probabilities, member.probabilities
            ),
        )
        for member, other in zip(
            members, random_members(data, [0, 0, 9, 0, 9], seed=1), strict=True
        )
    ]
    selection = Selection(method, top=4, min_score=0.3)
    before, after = (
        selection.choose(Pool(data, pool), [1, 2, 3, 4]) for pool in (members, changed)
    )
    assert before.tolist() == after.tolist()


def test_auto_keeps_the_best_few_unless_greedy_clearly_wins(data):
    noisy = Pool(data, random_members(data, [1.5] * 3 + [0] * 20))
    assert Selection("auto").settled(noisy, FOLDS) == Selection("cv", top=3)

    best, *others = random_members(data, [1.5] + [1.2] * 6)
    clones = [replace(best, name=f"clone{index}") for index in range(3)]
    assert Selection("auto").settled(Pool(data, clones + others), FOLDS) == Selection("greedy")


@pytest.mark.parametrize("metric", ["accuracy", "log_loss"])
def test_tuned_weights_shun_a_harmful_member(tmp_path, metric):
    data = store(tmp_path, labelled(np.arange(300) % 3), metric=metric)
    weights = Selection("optuna").choose(Pool(data, random_members(data, [2, -3, 2])), FOLDS)
    assert weights[1] < 0.1


def test_a_partial_member_votes_only_on_its_own_rows(data):
    full, partial = random_members(data, [1, 1])
    partial.folds = (0, 1, 2)
    mixed, is_covered = (
        blend_of(Pool(data, [full, partial]), Selection("uniform")).oof.probabilities,
        data.fold_of < 3,
    )
    np.testing.assert_allclose(mixed[~is_covered], full.probabilities[~is_covered])
    np.testing.assert_allclose(
        mixed[is_covered], (full.probabilities + partial.probabilities)[is_covered] / 2
    )


@pytest.mark.parametrize("method", ["auto", "cv", "uniform", "greedy"])
@given(folds=st.lists(st.sets(st.integers(0, 4), min_size=1), min_size=1, max_size=4))
def test_any_partial_members_give_probabilities(data, method, folds):
    rng = np.random.default_rng(0)
    members = [
        Stored(f"m{index}", data, noisy_probabilities(data.labels, 4, 1, rng), (0, *other_folds))
        for index, other_folds in enumerate(folds)
    ]
    evaluation = blend_of(Pool(data, members), Selection(method))
    for predictions in (evaluation.oof, evaluation.cross_fitted):
        np.testing.assert_allclose(predictions.probabilities.sum(axis=1), 1, atol=1e-5)
    assert evaluation.scores.rows >= 100


@pytest.mark.parametrize("method", ["cv", "broad", "greedy", "optuna"])
@pytest.mark.parametrize("seed", [0, 4])
def test_a_weak_partial_member_gets_little_weight(data, method, seed):
    members = random_members(data, [1.8, 1.7, 0.8], seed)
    members[2].folds = (0,)
    for folds in (FOLDS, FOLDS[1:]):  # without its fold, nothing is known of it
        weights = Selection(method).choose(Pool(data, members), folds)
        assert weights[2] <= weights.max() / 5 + 1e-9


@pytest.mark.parametrize("method", ["cv", "broad", "greedy", "optuna"])
def test_a_partial_member_that_clearly_wins_keeps_its_weight(data, method):
    members = random_members(data, [1, 1, 3])
    members[2].folds = (0, 1)
    weights = Selection(method).choose(Pool(data, members), FOLDS)
    assert weights[2] == weights.max()
