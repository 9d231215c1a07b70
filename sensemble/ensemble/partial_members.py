"""Holds the weights of members that lack folds to what their few rows support."""

from collections.abc import Sequence

import numpy as np

from ..scoring.intervals import paired_difference
from .pool import Pool


def restrained(pool: Pool, weights: np.ndarray, folds: Sequence[int]) -> np.ndarray:
    """Lower the weight of each member that has fewer folds than the fullest members have.

    Its weight was chosen on its own folds alone, but applies to every new clip. So it is held to
    the heaviest full member's, and scaled by its share of their folds. A member that clearly
    beats the full members' blend on `folds` keeps its weight.
    """
    counts = (~np.isnan(pool.scores)).sum(axis=1) * (weights > 0)
    of_fullest, lowered = weights * (counts == counts.max()), weights.copy()
    for member in np.flatnonzero((counts > 0) & (counts < counts.max())).tolist():
        if not _clearly_beats(pool, member, of_fullest, folds):
            lowered[member] = min(weights[member], of_fullest.max()) * counts[member] / counts.max()
    return lowered


def _clearly_beats(pool: Pool, member: int, weights: np.ndarray, folds: Sequence[int]) -> bool:
    """Return whether a member leads a blend by more than a standard error, on the rows of both."""
    own = pool.folds_of([member], folds)
    if not (shared := pool.folds_of(np.flatnonzero(weights).tolist(), own)):
        return False
    data, (rows, blend) = pool.data, pool.mix(weights, pool.data.rows_in(shared))
    difference = paired_difference(
        data.metric, data.labels[rows], pool.probabilities(member)[rows], blend, data.units_of(rows)
    )
    return difference.gain > difference.standard_error
