import numpy as np
import pytest

from sensemble import SensembleError
from sensemble.ensemble.costs import Cost
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.selection import METHODS, Selection
from tests.helpers import Stored, labelled, noisy_probabilities, store


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return store(tmp_path_factory.mktemp("labels"), labelled(np.arange(600) % 4))


def pool_of(data, skills, costs=None):
    rng, members = np.random.default_rng(0), []
    for number, skill in enumerate(skills):
        members.append(Stored(f"m{number}", data, noisy_probabilities(data.labels, 4, skill, rng)))
        if costs:
            members[-1].cost = costs[number]
    return Pool(data, members)


@pytest.mark.parametrize("method", METHODS)
def test_every_choice_stays_within_the_limit(labels, method):
    costs = [Cost(50, 1), Cost(1, 50), Cost(), Cost(4, 1), Cost(5, 1), Cost(4, 1), Cost(1, 1)]
    pool = pool_of(labels, [4, 4, 4, 1.6, 1.4, 1.2, 1.2], costs)
    for folds in ([0, 1, 2, 3, 4], [1, 2]):
        chosen = np.flatnonzero(Selection(method, limit=Cost(10, 10)).choose(pool, folds))
        assert len(chosen) >= 2
        assert sum(costs[member].ms for member in chosen) <= 10
        assert sum(costs[member].mb for member in chosen) <= 10


def test_power_respects_a_large_gap_and_not_a_small_one(labels):
    weights = Selection("power").choose(pool_of(labels, [2, 2, 0.5]), range(5))
    assert weights[:2].min() > 0.35
    assert weights[2] < 0.02


def test_broad_keeps_equals_and_drops_what_clearly_hurts(labels):
    weights = Selection("broad").choose(pool_of(labels, [1, 1, 1, 1, -3, -3]), range(5))
    np.testing.assert_allclose(weights, [0.25] * 4 + [0, 0])


def test_a_blend_counts_every_fold_model(ws):
    data = ws.add_data("labels", {"label": np.arange(100) % 4})
    rng = np.random.default_rng(0)
    for name, skill, ms in (("slow", 3, 10), ("quick", 1, 1), ("unknown", 5, None)):
        with ws.run(data, name=name) as run:
            for fold in data.folds:
                predicted = noisy_probabilities(data.labels[fold.valid], 4, skill, rng)
                run.log_fold(
                    fold, predicted, classes=data.classes, latency_ms=ms, weights=b"." * 10**5
                )

    assert list(ws.try_blend(max_ms=49).members) == ["quick"]
    both = ws.try_blend(max_ms=55, method="uniform")
    assert (set(both.members), both.latency_ms, both.megabytes) == ({"slow", "quick"}, 55, 1.0)
    assert list(ws.try_blend(max_mb=0.9, method="cv").members) == ["unknown"]
    with pytest.raises(SensembleError, match=r"The cheapest, 'quick', costs 5\.0 ms a clip"):
        ws.blend(max_ms=4)
    with pytest.raises(SensembleError, match="max_mb= needs a number above 0"):
        ws.blend(max_mb=0)
