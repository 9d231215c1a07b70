"""Scouting checks how well the runs' ranking on fold 0 predicts their ranking on all folds."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sensemble.core.errors import SensembleError
from sensemble.ensemble.pool import Pool


@dataclass(frozen=True)
class Scouting:
    """This result says whether training only fold 0 would have been enough to rank the runs."""

    runs: int
    """The number of complete runs that were ranked."""
    rank_correlation: float | None
    """The Spearman correlation of fold 0's scores with the CV scores, or None if all runs tie."""
    rank_correlation_with_other_folds: float | None
    """The correlation with the other folds' mean, which is fairer because CV includes fold 0."""
    best: str
    """The name of the run with the best CV score."""
    best_rank_on_fold_0: int
    """That run's rank on fold 0, where 1 is the best."""
    best_on_fold_0: str
    """The name of the run with the best score on fold 0."""
    regret: float
    """The CV score that is lost by picking `best_on_fold_0` instead of `best`."""

    def summary(self) -> dict[str, Any]:
        """Convert the result to plain values.

        Returns:
            A dictionary of the fields, as `--json` prints it.
        """
        return asdict(self)


def scouting(pool: Pool) -> Scouting:
    """Compare the ranking on fold 0 with the ranking on all the folds.

    Args:
        pool: At least three runs that have every fold.

    Returns:
        The rank correlations, and the score lost by trusting fold 0.
    """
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
