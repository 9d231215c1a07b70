"""This module ranks runs by their fold scores, even when some runs lack some folds."""

import numpy as np

from ..scoring.metrics import Metric


def rank(scores: np.ndarray, metric: Metric) -> list[int]:
    """Return the row indices of a (runs, folds) table, best first. NaN marks a missing fold.

    Folds differ in difficulty, so a partial run is compared with others only on the folds that both
    have. It goes after the last run that is at least as good there. Ties keep their order.
    """
    gains, has_fold = metric.oriented(1.0) * scores, ~np.isnan(scores)
    complete = has_fold.all(axis=1)
    means = np.where(complete, gains.mean(axis=1), np.nan)
    order = np.argsort(-means, kind="stable")[: complete.sum()]
    partial = sorted(np.flatnonzero(~complete).tolist(), key=lambda run: -has_fold[run].sum())
    by_fold, has_by_fold = np.ascontiguousarray(gains.T), np.ascontiguousarray(has_fold.T)
    for run in partial:
        run_folds = np.flatnonzero(has_fold[run])
        shares_a_fold = np.logical_or.reduce(has_by_fold[run_folds])[order]
        lead = np.nansum(gains[run, run_folds, None] - by_fold[run_folds], axis=0)[order]
        behind = np.flatnonzero(shares_a_fold & (lead <= 0)).max(initial=-1) + 1
        order = np.insert(order, behind if shares_a_fold.any() else len(order), run)
    return order.tolist()
