"""Each shortcut against the slow, obvious way."""

from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensemble.ensemble import mixtures
from sensemble.ensemble.greedy import greedy_path, greedy_weights
from sensemble.ensemble.mixtures import Mixtures
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.selection import Selection
from tests.helpers import blend_of, labelled, random_members, store

ROWS, FOLDS = np.arange(10, 300), [0, 1, 2, 4]


def brier(labels, probabilities):
    return ((probabilities - np.eye(probabilities.shape[1])[labels]) ** 2).sum(axis=1).mean()


@pytest.fixture(scope="module", params=["accuracy", "macro_f1", "log_loss", brier])
def data(request, tmp_path_factory):
    source = labelled(np.arange(300) % 7)
    return store(
        tmp_path_factory.mktemp("data"), source, metric=request.param, higher_is_better=False
    )


def pool_of(data, seed, votes=False):
    members = random_members(data, np.random.default_rng(seed).uniform(0, 4, 6), seed)
    members[-1].folds = (1, 2)
    for member in members * votes:  # hard votes tie all the time
        member.probabilities = np.eye(7, dtype=np.float32)[member.probabilities.argmax(axis=1)]
    return Pool(data, members)


def as_tall():
    return mock.patch.object(mixtures, "_FEWEST_ROWS", 0)


@given(seed=st.integers(0, 999), votes=st.booleans(), replace=st.booleans(), tall=st.booleans())
def test_each_greedy_step_takes_a_best_member(data, seed, votes, replace, tall):
    pool, rows = pool_of(data, seed, votes), np.flatnonzero(data.fold_of != 3)
    with as_tall() if tall else nullcontext():
        greedy_path(pool, [4, 2, 5], FOLDS[1:], 3, replace)  # which leaves totals behind
        taken, gains = greedy_path(pool, list(range(6)), FOLDS, 10 if replace else 6, replace)

    def gain(members):
        mixed = pool.mix(np.bincount(members, minlength=6).astype(float), rows)[1]
        return data.metric.oriented(data.metric(data.labels[rows], mixed))

    for step, reported in enumerate(gains):
        allowed = [m for m in range(6 if step else 5) if replace or m not in taken[:step]]
        assert reported == pytest.approx(gain(taken[: step + 1]), rel=1e-5)
        assert reported == pytest.approx(max(gain([*taken[:step], m]) for m in allowed), rel=1e-5)


def test_greedy_keeps_the_best_prefix(data):
    members = random_members(data, [0, 0, 0])
    members[1].probabilities = np.eye(7, dtype=np.float32)[data.labels]
    assert greedy_weights(Pool(data, members), [0, 1, 2], FOLDS).tolist() == [0, 1, 0]


@pytest.mark.parametrize("seed", range(3))
def test_scoring_by_fold_gives_the_blend_of_the_running_sum(data, seed):
    expected = blend_of(pool_of(data, seed), Selection("auto"))
    with as_tall():
        by_fold = blend_of(pool_of(data, seed), Selection("auto"))
    assert by_fold.tree == expected.tree
    assert by_fold.scores.estimate == pytest.approx(expected.scores.estimate)


@given(seed=st.integers(0, 999))
def test_many_mixtures_at_once(data, seed):
    pool, weightings = pool_of(data, seed), np.random.default_rng(seed).random((5, 6))
    weightings[0, :4] = 0
    mixed = [pool.mix(weights, ROWS)[1] for weights in weightings]
    at_once = Mixtures(pool, list(range(6)), ROWS)
    assert (at_once.decisions(weightings) == np.argmax(mixed, axis=2)).all()
    expected = [data.metric(data.labels[ROWS], probabilities) for probabilities in mixed]
    assert at_once.scores(weightings) == pytest.approx(expected, rel=1e-5)
