"""Computes 95% confidence intervals for a score, and for the difference between two scores.

Variances come from the jackknife, which leaves out one subject (or row) at a time. A bootstrap
would be too narrow for the handful of subjects that most studies have.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from .metrics import DecisionMetric, LogLoss, Metric, renumbered

Interval = tuple[float, float]

_Z = NormalDist().inv_cdf(0.975)
_UNSEEN_MISTAKES = 3
"""The rule of three: no mistake in n rows still allows an error rate of 3 / n."""
_LOSS_OF_A_MISTAKE = 1.0
_MAX_LOG_MARGIN = 3.0
"""Without this cap, two subjects would put the upper end of a loss in the thousands."""
_SMOOTHING = 1e-6
"""This keeps zeros out of synthetic probabilities, so that a metric may take their logarithm."""


@dataclass(frozen=True)
class Difference:
    """The difference between two models' scores on the same rows, with its uncertainty."""

    gain: float
    """How much better the first model scored than the second; negative when it is worse."""
    standard_error: float
    interval: Interval
    """The 95% confidence interval of the gain."""

    @property
    def is_noise(self) -> bool:
        """Return whether the interval includes zero."""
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
    """Average `paired_difference` over pairs of seeds, adding the variance between the seeds."""
    pairs = [
        (metric.condensed(labels, first), metric.condensed(labels, second))
        for first, second in zip(firsts, seconds, strict=True)
    ]
    gains = np.array([metric.oriented(metric(labels, a) - metric(labels, b)) for a, b in pairs])

    def jackknife(units: np.ndarray | None) -> np.ndarray:
        scores = [[metric.jackknife(labels, rows, units) for rows in pair] for pair in pairs]
        return np.mean([first - second for first, second in scores], axis=0)

    variance, freedom = _over_units(jackknife, groups)
    if len(gains) > 1 and (seed_variance := float(gains.var(ddof=1)) / len(gains)):
        total = variance + seed_variance  # with Welch-Satterthwaite degrees of freedom
        variance, freedom = (
            total,
            total**2 / (variance**2 / freedom + seed_variance**2 / (len(gains) - 1)),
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
    """Return the score's 95% interval, or None if there is only one subject or one row."""
    units = _units(groups)
    if len(labels) < 2 or (units is not None and units.max() == 0):
        return None
    condensed = metric.condensed(labels, probabilities)
    score, jackknife_scores = (
        metric(labels, condensed),
        metric.jackknife(labels, condensed, units),
    )
    variance, t = _variance(jackknife_scores), _t(len(jackknife_scores) - 1)
    if isinstance(metric, DecisionMetric):
        size = metric.effective_rows(labels)
        size = min(size, score * (1 - score) / variance) if 0 < score < 1 and variance else size
        return _wilson(score, size * (_Z / t) ** 2)
    margin = t * float(np.sqrt(variance))
    if isinstance(metric, LogLoss):  # positive and skewed, so symmetric only in its logarithm
        ratio = float(np.exp(min(margin / score, _MAX_LOG_MARGIN))) if score else 1.0
        return score / ratio, score * ratio + _UNSEEN_MISTAKES * _LOSS_OF_A_MISTAKE / len(labels)
    return _clipped_to_range(metric, labels, condensed, margin)


def _clipped_to_range(
    metric: Metric, labels: np.ndarray, probabilities: np.ndarray, margin: float
) -> Interval:
    """Build the interval of a metric whose range is unknown.

    The range is found by scoring predictions that are all right, and predictions that are all
    wrong.
    """
    classes = probabilities.shape[1]
    right = (labels[:, None] == np.arange(classes)) * np.float32(
        1 - _SMOOTHING
    ) + _SMOOTHING / classes
    right = right.astype(np.float32)
    wrong, unlucky = np.roll(right, 1, axis=1), np.array(probabilities)
    few = np.linspace(0, len(labels) - 1, _UNSEEN_MISTAKES).astype(int)
    unlucky[few] = wrong[few]
    score, best, worst, with_mistakes = (
        metric.oriented(metric(labels, candidate))
        for candidate in (probabilities, right, wrong, unlucky)
    )
    lower = max(min(score - margin, with_mistakes), min(worst, score))
    upper = min(score + margin, max(best, score))
    return (lower, upper) if metric.higher_is_better else (-upper, -lower)


def _over_units(
    jackknife: Callable[[np.ndarray | None], np.ndarray], groups: np.ndarray | None
) -> tuple[float, float]:
    """Return the jackknife's variance and degrees of freedom, over subjects or else over rows."""
    scores = jackknife(None)
    variance = _variance(scores)
    if (units := _units(groups)) is not None and units.max() > 0:
        scores = jackknife(units)
        variance = max(variance, _variance(scores))  # a few subjects can agree by luck
    return variance, len(scores) - 1


def _units(groups: np.ndarray | None) -> np.ndarray | None:
    return None if groups is None else renumbered(groups)[1]


def _variance(jackknife_scores: np.ndarray) -> float:
    return float((len(jackknife_scores) - 1) * jackknife_scores.var())


def _t(freedom: float) -> float:
    from scipy.special import stdtrit  # imported late, because it is slow to import

    return float(stdtrit(freedom, 0.975))


def _wilson(proportion: float, size: float) -> Interval:
    pull = _Z**2 / size
    centre = (proportion + pull / 2) / (1 + pull)
    margin = float(np.sqrt(pull * proportion * (1 - proportion) + pull**2 / 4)) / (1 + pull)
    lower, upper = np.clip([centre - margin, centre + margin], [0, proportion], [proportion, 1])
    return float(lower), float(upper)
