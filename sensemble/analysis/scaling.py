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
    """The fewest greedy picks that score within one standard error of the full ensemble."""
    oracle: float
    """The share of rows that at least one member gets right."""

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
    greedy, enough = _greedy_curve(pool, folds, rows)

    rng, points = np.random.default_rng(seed), []
    for size in range(1, len(pool) + 1):
        drawn = rng.random((subsets, len(pool))).argsort(axis=1) < size  # (subsets, members)
        distinct, which = np.unique(drawn, axis=0, return_inverse=True)
        decisions = mixtures.decisions(distinct * weights)
        score = Spread.of(mixtures.scores(distinct * weights, decisions)[which])
        agreement = Spread.of((decisions == full).mean(axis=1)[which])
        points.append(ScalingPoint(size, score, agreement, greedy[size - 1]))
    smallest = [pool.names[member] for member in _greedy_order(pool, folds)[:enough]]
    return Scaling(
        data.metric.name, pool.names, len(rows), subsets, points, smallest, oracle(pool, rows)
    )


def _greedy_order(pool: Pool, folds: Sequence[int]) -> Sequence[int]:
    members = list(range(len(pool)))
    return greedy_path(pool, members, folds, len(pool), replace=False)[0] if folds else members


def _greedy_curve(pool: Pool, folds: list[int], rows: np.ndarray) -> tuple[list[float], int]:
    """Return the cross-fitted score at each size, and the first size within noise of the last."""
    data, fold_of = pool.data, pool.data.fold_of[rows]
    positions = {fold: np.flatnonzero(fold_of == fold) for fold in folds}

    def choose(other_folds: Sequence[int]) -> tuple[Sequence[int], np.ndarray]:
        weights = cv_weights(pool.scores[:, other_folds], data.metric)
        return _greedy_order(pool, other_folds), weights

    def predict(
        choice: tuple[Sequence[int], np.ndarray], fold: int
    ) -> tuple[np.ndarray, Iterator[np.ndarray]]:
        (order, weights), fold_rows = choice, rows[positions[fold]]
        return pool.mix(weights, fold_rows)[1], _growing_means(pool, order, weights, fold_rows)

    full, mean = np.empty((2, len(rows), len(data.classes)), dtype=np.float32)
    growing = {}
    for fold, (full_on_fold, means) in cross_fit(folds, choose, predict):
        full[positions[fold]], growing[fold] = full_on_fold, means

    labels, scores, enough = data.labels[rows], [], len(pool)
    for size in range(1, len(pool) + 1):
        for fold in folds:
            mean[positions[fold]] = next(growing[fold])
        scores.append(data.metric(labels, mean))
        if size < enough:
            difference = paired_difference(data.metric, labels, mean, full, data.units_of(rows))
            if difference.gain >= -difference.standard_error:
                enough = size
    return scores, enough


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
