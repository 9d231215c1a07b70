"""Scaling curves show how a blend's score and agreement with the full ensemble grow with size."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sensemble.analysis.members import oracle
from sensemble.ensemble.cross_fitting import cross_fit
from sensemble.ensemble.greedy import greedy_path
from sensemble.ensemble.mixtures import Mixtures
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.selection import cv_weights
from sensemble.scoring.intervals import paired_difference

SUBSETS = 100


@dataclass(frozen=True)
class Spread:
    """A spread summarises one value over the random subsets of one size."""

    mean: float
    """The mean over the subsets."""
    low: float
    """The 5th percentile."""
    high: float
    """The 95th percentile."""

    @classmethod
    def of(cls, values: np.ndarray) -> "Spread":
        """Summarise some values.

        Args:
            values: One value for each subset.

        Returns:
            Their mean, and their 5th and 95th percentiles.
        """
        return cls(float(values.mean()), *np.percentile(values, [5, 95]).tolist())


@dataclass(frozen=True)
class ScalingPoint:
    """A scaling point holds the results for blends of one size."""

    size: int
    """The number of members."""
    score: Spread
    """The score of random subsets of this size."""
    agreement: Spread
    """The share of rows on which a subset picks the same class as all the members do."""
    greedy: float
    """The score of this many members, picked greedily without the rows being scored."""


@dataclass(frozen=True)
class Scaling:
    """This is a scaling curve: how a blend's score grows with its number of members."""

    metric: str
    """The name of the metric."""
    members: list[str]
    """The names of the runs that subsets were drawn from."""
    rows: int
    """The number of rows that all the members predicted, on which subsets are scored."""
    subsets: int
    """The number of random subsets drawn at each size."""
    points: list[ScalingPoint]
    """The results at each size, from one member to all of them."""
    smallest: list[str]
    """The fewest greedy picks that score within one standard error of `best_size` picks."""
    oracle: float
    """The share of rows that at least one member gets right."""
    best_size: int
    """The size at which the greedy curve scores best. A tie goes to the smaller size."""

    def summary(self) -> dict[str, Any]:
        """Convert the curve to plain values.

        Returns:
            A dictionary of the fields, as `--json` prints it.
        """
        return asdict(self)


def scaling(pool: Pool, subsets: int = SUBSETS, seed: int = 0) -> Scaling:
    """Score random and greedy subsets of every size, weighting members by their CV scores.

    Args:
        pool: The runs to draw from.
        subsets: The number of random subsets at each size.
        seed: The seed for drawing them.

    Returns:
        The curve, measured on the rows that all the members predicted.
    """
    data, members, rows = pool.data, list(range(len(pool))), pool.shared_rows()
    weights, mixtures = cv_weights(pool.scores, data.metric), Mixtures(pool, members, rows)
    full = mixtures.decisions(weights[None])
    folds = np.unique(data.fold_of[rows]).tolist()
    greedy, best_size, enough = _greedy_curve(pool, folds, rows)

    rng, points = np.random.default_rng(seed), []
    for size in range(1, len(pool) + 1):
        drawn = rng.random((subsets, len(pool))).argsort(axis=1) < size  # (subsets, members)
        distinct, which = np.unique(drawn, axis=0, return_inverse=True)
        decisions = mixtures.decisions(distinct * weights)
        score = Spread.of(mixtures.scores(distinct * weights, decisions)[which])
        agreement = Spread.of((decisions == full).mean(axis=1)[which])
        points.append(ScalingPoint(size, score, agreement, greedy[size - 1]))
    smallest = [pool.names[member] for member in _greedy_order(pool, folds)[:enough]]
    any_right = oracle(pool, rows)
    return Scaling(
        data.metric.name, pool.names, len(rows), subsets, points, smallest, any_right, best_size
    )


def _greedy_order(pool: Pool, folds: Sequence[int]) -> Sequence[int]:
    members = list(range(len(pool)))
    return greedy_path(pool, members, folds, len(pool), replace=False)[0] if folds else members


def _greedy_curve(pool: Pool, folds: list[int], rows: np.ndarray) -> tuple[list[float], int, int]:
    """Return the cross-fitted score at each size, the best size, and the first within its noise."""
    data, fold_of = pool.data, pool.data.fold_of[rows]
    metric, labels, units = data.metric, data.labels[rows], data.units_of(rows)
    positions = {fold: np.flatnonzero(fold_of == fold) for fold in folds}

    def choose(other_folds: Sequence[int]) -> tuple[Sequence[int], np.ndarray]:
        return _greedy_order(pool, other_folds), cv_weights(pool.scores[:, other_folds], metric)

    choices = dict(cross_fit(folds, choose, lambda choice, fold: choice))

    def means() -> Iterator[np.ndarray]:
        """Yield the blend of each size in one array, as all of them may not fit in memory."""
        growing = {at: _growing_means(pool, *choices[at], rows[positions[at]]) for at in folds}
        mean = np.empty((len(rows), len(data.classes)), dtype=np.float32)
        for _ in range(len(pool)):
            for fold in folds:
                mean[positions[fold]] = next(growing[fold])
            yield metric.condensed(labels, mean)

    scores, best_size, best = list[float](), 0, np.empty(0)
    for size, mean in enumerate(means(), start=1):
        scores.append(metric(labels, mean))
        if not best_size or metric.oriented(scores[-1] - scores[best_size - 1]) > 0:
            best_size, best = size, mean.copy()
    for size, mean in zip(range(1, best_size), means(), strict=False):
        difference = paired_difference(metric, labels, mean, best, units)
        if difference.gain >= -difference.standard_error:
            return scores, best_size, size
    return scores, best_size, best_size


def _growing_means(
    pool: Pool, order: Sequence[int], weights: np.ndarray, rows: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the weighted mean, (rows, classes), of the first member, the first two, and so on."""
    total = np.zeros((len(rows), len(pool.data.classes)), dtype=np.float32)
    mass = np.zeros(1, dtype=np.float32)
    for member in order:
        total += np.float32(weights[member]) * pool.probabilities(member)[rows]
        mass += weights[member]
        yield total / mass
