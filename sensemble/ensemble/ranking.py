"""Ordering runs by their fold scores, when some runs lack some folds."""

import numpy as np

from sensemble.core.metrics import Metric


def rank(scores: np.ndarray, metric: Metric) -> list[int]:
    """The rows of a runs × folds table, best first. NaN marks a fold that a run lacks.

    Folds differ in difficulty, so a partial run is compared with others only on the folds that
    both have: it stands behind the last run that is at least as good there. Ties keep their order.
    """
    gains, has = metric.oriented(1.0) * scores, ~np.isnan(scores)
    complete = has.all(axis=1)
    order = sorted(np.flatnonzero(complete).tolist(), key=lambda run: -gains[run].mean())
    for run in sorted(np.flatnonzero(~complete).tolist(), key=lambda run: -has[run].sum()):
        shared = has[order] & has[run]
        lead = np.nansum(gains[run] - gains[order], axis=1)
        not_beaten = np.flatnonzero(shared.any(axis=1) & (lead <= 0))
        behind = not_beaten.max(initial=-1) + 1 if shared.any() else len(order)
        order.insert(int(behind), run)
    return order
