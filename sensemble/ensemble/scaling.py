"""How a blend's score, and its agreement with the full ensemble, grow with its size."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sensemble.core.errors import SensembleError
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.selection import cv_weights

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


@dataclass(frozen=True)
class Scaling:
    metric: str
    members: list[str]
    rows: int
    subsets: int
    points: list[ScalingPoint]

    def summary(self) -> dict[str, Any]:
        return asdict(self)


def scaling(pool: Pool, subsets: int = SUBSETS, seed: int = 0) -> Scaling:
    """Score CV-weighted random subsets of every size, on the rows that all members predicted."""
    data, members = pool.data, range(len(pool))
    rows = np.flatnonzero(np.all([pool.covered(member) for member in members], axis=0))
    if not len(rows):
        raise SensembleError(
            "These runs have no fold in common, so their subsets cannot be compared."
        )
    labels, weights = data.labels[rows], cv_weights(pool.scores, data.metric)
    full = pool.mix(weights, rows)[1].argmax(axis=1)

    rng = np.random.default_rng(seed)
    scores, agreements = np.empty((2, len(pool), subsets))
    for subset in range(subsets):
        # Each prefix of a random order is a random subset of that size, one addition away.
        total, mass = np.zeros((len(rows), len(data.classes))), 0.0
        for size, member in enumerate(rng.permutation(len(pool)).tolist()):
            total += weights[member] * pool.probabilities(member)[rows]
            mass += weights[member]
            mean = (total / mass).astype(np.float32)
            scores[size, subset] = data.metric(labels, mean)
            agreements[size, subset] = (mean.argmax(axis=1) == full).mean()
    points = [
        ScalingPoint(size + 1, Spread.of(scores[size]), Spread.of(agreements[size]))
        for size in members
    ]
    names = [candidate.name for candidate in pool.candidates]
    return Scaling(data.metric.name, names, len(rows), subsets, points)
