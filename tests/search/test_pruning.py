import numpy as np
import pytest

from sensemble.scoring.predictions import Predictions
from sensemble.search.pruning import should_prune
from tests.helpers import labelled, store

ROWS = 2949  # a fifth of the published 14,742 clips


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return store(tmp_path_factory.mktemp("data"), labelled(np.arange(ROWS) % 2))


def wrong_on(data, rows):
    answers = data.labels ^ np.isin(np.arange(ROWS), rows)
    return Predictions(data.ids, data.classes, np.eye(2)[answers], data.fingerprint, (0,))


@pytest.mark.parametrize("disputed", [0.02, 0.05, 0.1])
def test_the_triplet_term_that_lost_fold_0_by_a_hair_survives(data, disputed):
    """0.9057 against 0.9078. Over five folds it won. How many rows differed is unknown."""
    shift = round(disputed * ROWS / 2)
    best, triplet = wrong_on(data, range(272)), wrong_on(data, range(shift, shift + 278))
    assert (round(data.score(triplet), 4), round(data.score(best), 4)) == (0.9057, 0.9078)
    assert not should_prune("forgiving", data, triplet, best)
    assert should_prune("strict", data, triplet, best)


def test_a_real_deficit_is_pruned_unless_pruning_is_off(data):
    best, weak = wrong_on(data, range(272)), wrong_on(data, range(100, 436))
    assert should_prune("forgiving", data, weak, best)
    assert not should_prune("none", data, weak, best)
    assert not should_prune("strict", data, best, weak)
    assert not should_prune("strict", data, best, best)


def test_only_the_trials_own_rows_are_compared(data):
    best = wrong_on(data, range(100))
    trial = wrong_on(data, range(90)).select(data.ids[:200][::-1])
    assert data.score(trial) < data.score(best)
    assert not should_prune("strict", data, trial, best)
