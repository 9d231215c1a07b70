"""How well the ranking on fold 0 foretold the ranking on all the folds."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sensemble.core.errors import SensembleError
from sensemble.ensemble.pool import Pool


@dataclass(frozen=True)
class Scouting:
    runs: int
    rank_correlation: float | None
    """Spearman's, between fold 0 and CV. None where all the runs tie."""
    rank_correlation_with_other_folds: float | None
    """Fold 0 is a part of CV, which alone makes them correlate. This is free of that."""
    best: str
    best_rank_on_fold_0: int
    best_on_fold_0: str
    regret: float
    """The CV lost by trusting fold 0."""

    def summary(self) -> dict[str, Any]:
        return asdict(self)


def scouting(pool: Pool) -> Scouting:
    """`pool` holds complete runs."""
    if len(pool) < 3:
        raise SensembleError(f"Ranks need at least 3 complete runs, and there are {len(pool)}.")
    gains = pool.data.metric.oriented(1.0) * pool.scores
    first, cv = gains[:, 0], gains.mean(axis=1)
    best, favourite = int(cv.argmax()), int(first.argmax())
    return Scouting(
        runs=len(pool),
        rank_correlation=_spearman(first, cv),
        rank_correlation_with_other_folds=_spearman(first, gains[:, 1:].mean(axis=1)),
        best=pool.names[best],
        best_rank_on_fold_0=1 + int((first > first[best]).sum()),
        best_on_fold_0=pool.names[favourite],
        regret=float(cv[best] - cv[favourite]),
    )


def _spearman(first: np.ndarray, second: np.ndarray) -> float | None:
    from scipy.stats import spearmanr

    return float(spearmanr(first, second).statistic) if np.ptp(first) and np.ptp(second) else None
