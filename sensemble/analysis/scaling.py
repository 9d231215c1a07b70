"""How a blend's score, and its agreement with the full ensemble, grow with its size."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sensemble.analysis.members import oracle
from sensemble.ensemble.greedy import greedy_path
from sensemble.ensemble.mixtures import Mixtures
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.selection import cv_weights, without
from sensemble.scoring.intervals import paired_difference

SUBSETS = 100


@dataclass(frozen=True)
class Spread:
    """Over the random subsets of one size: the mean, and the 5th and 95th percentiles."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Spread":
        return cls(float(values.mean()), *np.percentile(values, [5, 95]).tolist())


@dataclass(frozen=True)
class ScalingPoint:
    size: int
    score: Spread
    agreement: Spread
    """The share of rows on which a subset picks the same class as all the members do."""
    greedy: float
    """The score of this many members, picked greedily without the rows being scored."""


@dataclass(frozen=True)
class Scaling:
    metric: str
    members: list[str]
    rows: int
    subsets: int
    points: list[ScalingPoint]
    smallest: list[str]
    """The fewest greedy picks that trail all the members by no more than one standard error."""
    oracle: float

    def summary(self) -> dict[str, Any]:
        return asdict(self)


def scaling(pool: Pool, subsets: int = SUBSETS, seed: int = 0) -> Scaling:
    """Subsets are CV-weighted, and scored on the rows that all the members predicted."""
    data, members, rows = pool.data, list(range(len(pool))), pool.shared_rows()
    weights, mixtures = cv_weights(pool.scores, data.metric), Mixtures(pool, members, rows)
    full = mixtures.decisions(weights[None])
    folds = np.unique(data.fold_of[rows]).tolist()
    greedy, enough = _greedy_curve(pool, folds, rows)

    rng, points = np.random.default_rng(seed), []
    for size in range(1, len(pool) + 1):
        drawn = rng.random((subsets, len(pool))).argsort(axis=1) < size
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
    """The cross-fitted score at each size, and the first size that is within noise of the last."""
    data, fold_of = pool.data, pool.data.fold_of[rows]
    orders = {fold: _greedy_order(pool, without(folds, fold)) for fold in folds}
    weights = {
        fold: cv_weights(pool.scores[:, without(folds, fold)], data.metric) for fold in folds
    }
    full = np.empty((len(rows), len(data.classes)), dtype=np.float32)
    for fold in folds:
        full[fold_of == fold] = pool.mix(weights[fold], rows[fold_of == fold])[1]

    total, mass = np.zeros_like(full), np.zeros((len(rows), 1), dtype=np.float32)
    labels, scores, enough = data.labels[rows], [], len(pool)
    for size in range(1, len(pool) + 1):
        for fold in folds:
            member, own = orders[fold][size - 1], np.flatnonzero(fold_of == fold)
            total[own] += np.float32(weights[fold][member]) * pool.probabilities(member)[rows[own]]
            mass[own] += weights[fold][member]
        scores.append(data.metric(labels, mean := total / mass))
        if size < enough:
            difference = paired_difference(data.metric, labels, mean, full, data.units_of(rows))
            if difference.gain >= -difference.standard_error:
                enough = size
    return scores, enough
