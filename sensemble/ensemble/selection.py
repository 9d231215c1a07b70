"""Choosing members and weights from the scores on some of the folds."""

from dataclasses import dataclass

import numpy as np

from sensemble.core.errors import SensembleError, unknown
from sensemble.core.metrics import Metric
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.ranking import rank

METHODS = ("cv", "uniform")
BEST_FEW = 3


@dataclass(frozen=True)
class Selection:
    """A whole way of choosing, so that it can be redone without the rows being scored."""

    method: str = "cv"
    top: int | None = None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise SensembleError(unknown("method", self.method, METHODS))
        if self.top is not None and self.top < 1:
            raise SensembleError(f"--top needs at least 1 member, not {self.top}.")

    def choose(self, pool: Pool, folds: list[int]) -> np.ndarray:
        """A weight for each of the pool's members, looking at these folds only."""
        scores = pool.scores[:, folds]
        members = rank(scores, pool.data.metric)[: self.top]
        weights = np.zeros(len(pool))
        weights[members] = (
            cv_weights(scores[members], pool.data.metric) if self.method == "cv" else 1
        )
        return weights / weights.sum()


def cv_weights(scores: np.ndarray, metric: Metric) -> np.ndarray:
    """In proportion to each run's mean score. A run without any gets the others' mean weight."""
    known = ~np.isnan(scores).all(axis=1)
    if not known.any():
        return np.ones(len(scores))
    merits = np.array([metric.merit(mean) for mean in np.nanmean(scores[known], axis=1)])
    weights = np.full(len(scores), merits.mean())
    weights[known] = merits
    return weights.clip(min=1e-9)  # a member that scores 0 may be alone on some rows
