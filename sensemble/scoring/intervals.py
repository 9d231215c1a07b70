"""How far a score, or a difference of scores, can be trusted.

Variances come from leaving out one subject (or row) at a time. A bootstrap would be too narrow for
the handful of subjects that most studies have.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from .metrics import DecisionMetric, LogLoss, Metric, renumbered

Interval = tuple[float, float]

_Z = NormalDist().inv_cdf(0.975)
_UNSEEN_MISTAKES = 3
"""Rows without a mistake do not rule out this many in as many new rows: the rule of three."""
_LOSS_OF_A_MISTAKE = 1.0
_WIDEST = 3.0
"""In log units. Two subjects would otherwise put a loss's upper end in the thousands."""
_DOUBT = 1e-6
"""Made-up answers hold no zeros, so that a metric may take their logarithm."""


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
    if isinstance(metric, DecisionMetric):  # whose scores lie between 0 and 1
        margin = max(margin, _UNSEEN_MISTAKES / len(labels))
        return Difference(gain, error, (max(gain - margin, -1.0), min(gain + margin, 1.0)))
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
    if isinstance(metric, DecisionMetric):
        size = metric.effective_rows(labels)
        size = min(size, score * (1 - score) / variance) if 0 < score < 1 and variance else size
        return _wilson(score, size * (_Z / t) ** 2)
    margin = t * float(np.sqrt(variance))
    if isinstance(metric, LogLoss):  # positive and skewed, so symmetric only in its logarithm
        ratio = float(np.exp(min(margin / score, _WIDEST))) if score else 1.0
        return score / ratio, score * ratio + _UNSEEN_MISTAKES * _LOSS_OF_A_MISTAKE / len(labels)
    return _within_reach(metric, labels, condensed, margin)


def _within_reach(
    metric: Metric, labels: np.ndarray, probabilities: np.ndarray, margin: float
) -> Interval:
    """For a metric of unknown range, whose ends are found by scoring made-up answers."""
    classes = probabilities.shape[1]
    right = (labels[:, None] == np.arange(classes)) * np.float32(1 - _DOUBT) + _DOUBT / classes
    right = right.astype(np.float32)
    wrong, unlucky = np.roll(right, 1, axis=1), np.array(probabilities)
    few = np.linspace(0, len(labels) - 1, _UNSEEN_MISTAKES).astype(int)
    unlucky[few] = wrong[few]
    score, best, worst, with_mistakes = (
        metric.oriented(metric(labels, answers))
        for answers in (probabilities, right, wrong, unlucky)
    )
    lower = max(min(score - margin, with_mistakes), min(worst, score))
    upper = min(score + margin, max(best, score))
    return (lower, upper) if metric.higher_is_better else (-upper, -lower)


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
    lower, upper = np.clip([centre - margin, centre + margin], [0, proportion], [proportion, 1])
    return float(lower), float(upper)
