"""How far a score, or a difference of scores, can be trusted."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from sensemble.core.metrics import Metric

_Z = float(ndtri(0.975))


@dataclass(frozen=True)
class Difference:
    gain: float
    """How much better the first model scored than the second; negative when it is worse."""
    standard_error: float


def paired_difference(
    metric: Metric, labels: np.ndarray, first: np.ndarray, second: np.ndarray
) -> Difference:
    """Compare two models' probabilities for the same rows."""
    gain = metric.oriented(metric(labels, first) - metric(labels, second))
    if len(labels) < 2:
        return Difference(gain, np.inf)
    rows = np.arange(len(labels))
    without = metric.leaving_out(labels, first, rows) - metric.leaving_out(labels, second, rows)
    return Difference(gain, float(np.sqrt(_jackknife_variance(without))))


def score_interval(
    metric: Metric, labels: np.ndarray, probabilities: np.ndarray, groups: np.ndarray | None
) -> tuple[float, float] | None:
    """A 95% interval from leaving out one group (or row) at a time; None if there is only one.

    A bootstrap would be too narrow for the handful of subjects that most studies have.
    """
    units = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    if units.max() == 0:
        return None
    score = metric(labels, probabilities)
    variance = _jackknife_variance(metric.leaving_out(labels, probabilities, units))
    t = float(stdtrit(units.max(), 0.975))
    if metric.is_proportion:
        size = min(len(labels), score * (1 - score) / variance) if variance else len(labels)
        return _wilson(score, size * (_Z / t) ** 2)
    margin = t * float(np.sqrt(variance))
    return score - margin, score + margin


def _jackknife_variance(without: np.ndarray) -> float:
    return float((len(without) - 1) * without.var())


def _wilson(proportion: float, size: float) -> tuple[float, float]:
    pull = _Z**2 / size
    centre = (proportion + pull / 2) / (1 + pull)
    margin = float(np.sqrt(pull * proportion * (1 - proportion) + pull**2 / 4)) / (1 + pull)
    return max(centre - margin, 0.0), min(centre + margin, 1.0)
