"""A selection chooses members and weights from the scores and predictions of some folds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..core.errors import SensembleError, option, unknown
from ..scoring.intervals import paired_difference
from ..scoring.metrics import Accuracy, DecisionMetric, Metric
from .costs import NO_LIMIT, Cost
from .cross_fitting import cross_fit
from .greedy import greedy_weights
from .mixtures import is_tall, on_fold
from .partial_members import restrained
from .pool import Pool
from .ranking import rank
from .tuning import tuned_weights

METHODS = ("auto", "cv", "uniform", "broad", "power", "greedy", "optuna")
BEST_FEW = 3
_POWER = 8


@dataclass(frozen=True)
class Selection:
    """A selection holds every step that looks at scores, so cross-fitting can repeat them all."""

    method: str = "cv"
    top: int | None = None
    per_family: int | None = None
    min_score: float | None = None
    """The worst mean score that a member may have. For a loss, this is an upper bound."""
    limit: Cost = NO_LIMIT
    """The limit on the members' total cost."""

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise SensembleError(unknown("method", self.method, METHODS))
        for name, count in (("top", self.top), ("per_family", self.per_family)):
            if count is not None and count < 1:
                raise SensembleError(f"{option(name)} needs at least 1 member, not {count}.")

    def shortlist(self, pool: Pool, folds: Sequence[int]) -> list[int]:
        """Return the members that pass the limits on these folds, best first."""
        scores, metric = pool.scores[:, folds], pool.data.metric
        members, families = [], Counter[str]()
        for member in rank(scores, metric):
            if not pool.affords([member], self.limit):
                continue
            family = pool.candidates[member].family
            known = scores[member][~np.isnan(scores[member])]
            families[family] += 1
            too_many = self.per_family is not None and families[family] > self.per_family
            too_weak = (
                self.min_score is not None
                and len(known) > 0
                and metric.oriented(known.mean() - self.min_score) < -1e-12
            )
            if not (too_many or too_weak):
                members.append(member)
        return members[: self.top]

    def settled(self, pool: Pool, folds: Sequence[int]) -> "Selection":
        """Resolve the method `auto` to a concrete one, looking only at these folds.

        Greedy selection overfits small data, so it must beat the best few by more than noise.
        """
        if self.method != "auto":
            return self
        few = replace(self, method="cv", top=min(self.top or BEST_FEW, BEST_FEW))
        greedy, data = replace(self, method="greedy"), pool.data
        if len(folds) < 2 or len(pool) < 2:
            return few
        by_greedy, by_few = greedy._cross_fitted(pool, folds), few._cross_fitted(pool, folds)
        pairs = {fold: (by_greedy[fold], by_few[fold]) for fold in folds}
        pairs = {fold: pair for fold, pair in pairs.items() if all(map(len, pair))}
        if not pairs:
            return few
        rows = np.concatenate([data.folds[fold].valid for fold in pairs])
        greedy_oof, few_oof = map(np.concatenate, zip(*pairs.values(), strict=True))
        metric, labels = data.metric, data.labels[rows]
        if metric.oriented(metric(labels, greedy_oof) - metric(labels, few_oof)) <= 0:
            return few
        order = rows.argsort(kind="stable")
        difference = paired_difference(
            metric, labels[order], greedy_oof[order], few_oof[order], data.units_of(rows[order])
        )
        return greedy if difference.gain > difference.standard_error else few

    def choose(self, pool: Pool, folds: Sequence[int]) -> np.ndarray:
        """Return a weight for each of the pool's members, looking only at these folds."""
        key = (self, tuple(folds))
        if key not in pool.choices:
            if self.method == "auto":
                pool.choices[key] = self.settled(pool, folds).choose(pool, folds)
            else:
                # On part of the folds, even the best member can fall short of `min_score`.
                best = Selection(top=1, limit=self.limit)
                members = self.shortlist(pool, folds) or best.shortlist(pool, folds)
                if self.method != "greedy":
                    members = self._affordable(pool, members)
                weights = np.zeros(len(pool))
                weights[members] = self._weigh(pool, members, folds)
                if self.method != "uniform":
                    weights = restrained(pool, weights, folds)
                pool.choices[key] = weights / weights.sum()
        return pool.choices[key]

    def _cross_fitted(self, pool: Pool, folds: Sequence[int]) -> dict[int, np.ndarray]:
        """Predict each fold with the weights that this selection chooses on the other folds."""
        return dict(cross_fit(folds, partial(self.choose, pool), partial(_predict_fold, pool)))

    def _affordable(self, pool: Pool, members: list[int]) -> list[int]:
        """Go through the members in order, and keep each that still fits the cost limit."""
        taken: list[int] = []
        for member in members:
            if pool.affords([*taken, member], self.limit):
                taken.append(member)
        return taken

    def _weigh(self, pool: Pool, members: list[int], folds: Sequence[int]) -> np.ndarray:
        if self.method == "uniform" or not pool.folds_of(members, folds):
            return np.isin(members, self._affordable(pool, members)).astype(float)
        if self.method == "broad":
            return broad_weights(pool, members, pool.rows_of(members, folds))
        if self.method == "power":
            return power_weights(pool, members, folds)
        if self.method == "greedy":
            return greedy_weights(pool, members, folds, limit=self.limit)
        if self.method == "optuna":
            return tuned_weights(pool, members, pool.rows_of(members, folds))
        return cv_weights(pool.scores[members][:, folds], pool.data.metric)


def hit_rates(pool: Pool, members: Sequence[int], folds: Sequence[int]) -> np.ndarray:
    """Score each member's top classes on these folds: by the dataset's metric, or else accuracy.

    A member that has none of the folds gets 0.
    """
    data, rates = pool.data, np.zeros(len(members))
    metric = data.metric if isinstance(data.metric, DecisionMetric) else Accuracy()
    for at, member in enumerate(members):
        if len(rows := pool.rows_of([member], folds)):
            rates[at] = metric(data.labels[rows], pool.probabilities(member)[rows])
    return rates


def power_weights(pool: Pool, members: list[int], folds: Sequence[int]) -> np.ndarray:
    """Weight members by a power of their scores, so that a large gap counts and noise does not."""
    rates = hit_rates(pool, members, folds)
    return (rates / rates.max()) ** _POWER if rates.any() else np.ones(len(members))


def broad_weights(pool: Pool, members: list[int], rows: np.ndarray) -> np.ndarray:
    """Weight the top members equally, taking as many as score within noise of the best count.

    Noise is one standard error. A few hundred rows cannot tell which members to drop, and a larger
    blend generalises better to new subjects.
    """
    sizes = np.unique(np.geomspace(1, len(members), 30).round().astype(int)).tolist()
    rows = rows[pool.covered[members[0], rows]]
    if not len(rows):
        return np.ones(len(members))

    labels, metric = pool.data.labels[rows], pool.data.metric

    def mean_of(size: int) -> np.ndarray:
        weights = np.isin(np.arange(len(pool)), members[:size]).astype(float)
        return metric.condensed(labels, pool.mix(weights, rows)[1])

    best = max(map(mean_of, sizes), key=lambda mean: metric.oriented(metric(labels, mean)))
    for size in reversed(sizes):
        difference = paired_difference(metric, labels, mean_of(size), best)
        if difference.gain >= -difference.standard_error:
            break
    return (np.arange(len(members)) < size).astype(float)


def _predict_fold(pool: Pool, weights: np.ndarray, fold: int) -> np.ndarray:
    """Return what the metric needs of a fold's blend, or nothing if no member predicted it."""
    data = pool.data
    if not pool.folds_of(np.flatnonzero(weights).tolist(), [fold]):
        return np.empty(0)
    if is_tall(pool):
        return on_fold(pool, fold).condensed(weights)
    rows, probabilities = pool.mix(weights, data.folds[fold].valid)
    return data.metric.condensed(data.labels[rows], probabilities)


def cv_weights(scores: np.ndarray, metric: Metric) -> np.ndarray:
    """Weight runs by their mean in a (runs, folds) table. One with no score gets the average."""
    known = ~np.isnan(scores).all(axis=1)
    if not known.any():
        return np.ones(len(scores))
    merits = metric.merits(np.nanmean(scores[known], axis=1))
    weights = np.full(len(scores), merits.mean())
    weights[known] = merits
    return weights
