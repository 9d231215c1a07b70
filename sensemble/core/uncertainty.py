"""How far a score, or a difference of scores, can be trusted.

Variances come from leaving out one subject (or row) at a time. A bootstrap would be too narrow for
the handful of subjects that most studies have.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from sensemble.core.metrics import Accuracy, Metric, renumbered

Interval = tuple[float, float]

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Difference:
    gain: float
    """How much better the first model scored than the second; negative when it is worse."""
    standard_error: float
    interval: Interval
    """95%, around the gain."""

    @property
    def is_noise(self) -> bool:
        return self.interval[0] <= 0 <= self.interval[1]


def paired_difference(
    metric: Metric,
    labels: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    groups: np.ndarray | None = None,
) -> Difference:
    """Compare two models' probabilities for the same rows, over subjects if there are several."""
    if len(labels) < 2:
        gain = metric.oriented(metric(labels, first) - metric(labels, second))
        return Difference(gain, np.inf, (-np.inf, np.inf))
    return seeded_difference(metric, labels, [first], [second], groups)


def seeded_difference(
    metric: Metric,
    labels: np.ndarray,
    firsts: Sequence[np.ndarray],
    seconds: Sequence[np.ndarray],
    groups: np.ndarray | None = None,
) -> Difference:
    """The mean `paired_difference` over pairs of seeds, with the seeds' own scatter added."""
    pairs = [
        (metric.condensed(labels, first), metric.condensed(labels, second))
        for first, second in zip(firsts, seconds, strict=True)
    ]
    gains = np.array([metric.oriented(metric(labels, a) - metric(labels, b)) for a, b in pairs])

    def jackknife(units: np.ndarray | None) -> np.ndarray:
        scores = [[metric.leaving_out(labels, its, units) for its in pair] for pair in pairs]
        return np.mean([first - second for first, second in scores], axis=0)

    variance, freedom = _over_units(jackknife, groups)
    if len(gains) > 1 and (scatter := float(gains.var(ddof=1)) / len(gains)):
        total = variance + scatter  # whose degrees of freedom are Welch and Satterthwaite's
        variance, freedom = (
            total,
            total**2 / (variance**2 / freedom + scatter**2 / (len(gains) - 1)),
        )
    gain, error = float(gains.mean()), float(np.sqrt(variance))
    margin = _t(freedom) * error
    return Difference(gain, error, (gain - margin, gain + margin))


def score_interval(
    metric: Metric, labels: np.ndarray, probabilities: np.ndarray, groups: np.ndarray | None
) -> Interval | None:
    """A 95% interval, or None for a single subject, who says nothing of how people differ."""
    units = _units(groups)
    if len(labels) < 2 or (units is not None and units.max() == 0):
        return None
    condensed = metric.condensed(labels, probabilities)
    score, without = metric(labels, condensed), metric.leaving_out(labels, condensed, units)
    variance, t = _variance(without), _t(len(without) - 1)
    if isinstance(metric, Accuracy):
        size = min(len(labels), score * (1 - score) / variance) if variance else len(labels)
        return _wilson(score, size * (_Z / t) ** 2)
    margin = t * float(np.sqrt(variance))
    return score - margin, score + margin


def _over_units(
    jackknife: Callable[[np.ndarray | None], np.ndarray], groups: np.ndarray | None
) -> tuple[float, float]:
    """A variance and its degrees of freedom: over subjects if there are several, else over rows."""
    without = jackknife(None)
    variance = _variance(without)
    if (units := _units(groups)) is not None and units.max() > 0:
        without = jackknife(units)
        variance = max(variance, _variance(without))  # a few subjects can agree by luck
    return variance, len(without) - 1


def _units(groups: np.ndarray | None) -> np.ndarray | None:
    return None if groups is None else renumbered(groups)[1]


def _variance(without: np.ndarray) -> float:
    return float((len(without) - 1) * without.var())


def _t(freedom: float) -> float:
    from scipy.special import stdtrit  # which most commands need not wait for

    return float(stdtrit(freedom, 0.975))


def _wilson(proportion: float, size: float) -> Interval:
    pull = _Z**2 / size
    centre = (proportion + pull / 2) / (1 + pull)
    margin = float(np.sqrt(pull * proportion * (1 - proportion) + pull**2 / 4)) / (1 + pull)
    return max(centre - margin, 0.0), min(centre + margin, 1.0)
