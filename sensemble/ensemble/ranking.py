"""Ordering runs by their fold scores, when some runs lack some folds."""

import numpy as np

from ..scoring.metrics import Metric


def rank(scores: np.ndarray, metric: Metric) -> list[int]:
    """The rows of a runs × folds table, best first. NaN marks a fold that a run lacks.

    Folds differ in difficulty, so a partial run is compared with others only on the folds that
    both have: it stands behind the last run that is at least as good there. Ties keep their order.
    """
    gains, has = metric.oriented(1.0) * scores, ~np.isnan(scores)
    complete = has.all(axis=1)
    means = np.where(complete, gains.mean(axis=1), np.nan)
    order = np.argsort(-means, kind="stable")[: complete.sum()]
    partial = sorted(np.flatnonzero(~complete).tolist(), key=lambda run: -has[run].sum())
    by_fold, has_by_fold = np.ascontiguousarray(gains.T), np.ascontiguousarray(has.T)
    for run in partial:
        own = np.flatnonzero(has[run])
        shares = np.logical_or.reduce(has_by_fold[own])[order]
        lead = np.nansum(gains[run, own, None] - by_fold[own], axis=0)[order]
        behind = np.flatnonzero(shares & (lead <= 0)).max(initial=-1) + 1
        order = np.insert(order, behind if shares.any() else len(order), run)
    return order.tolist()
