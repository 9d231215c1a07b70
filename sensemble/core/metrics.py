"""Metrics, each a function of counts that add up over rows.

Scoring without one subject is then a subtraction, which makes the jackknife cheap.
"""

from abc import ABC, abstractmethod

import numpy as np

from sensemble.core.errors import SensembleError, unknown


class Metric(ABC):
    name: str
    higher_is_better = True
    is_proportion = False

    def __call__(self, labels: np.ndarray, probabilities: np.ndarray) -> float:
        """The score of rows × classes probabilities against class numbers."""
        everything = np.zeros(len(labels), dtype=np.int64)
        return float(self._score(self._tally(labels, probabilities, everything))[0])

    def leaving_out(
        self, labels: np.ndarray, probabilities: np.ndarray, units: np.ndarray
    ) -> np.ndarray:
        """The score without each unit in turn. `units` numbers each row's unit from 0."""
        tallies = self._tally(labels, probabilities, units)
        return self._score(tallies.sum(axis=0) - tallies)

    def oriented(self, score: float) -> float:
        """A score, or a difference of scores, signed so that more is better."""
        return score if self.higher_is_better else -score

    def merit(self, score: float) -> float:
        """A weight, never negative, that grows as the score gets better."""
        return max(score, 0.0) if self.higher_is_better else float(np.exp(-score))

    @abstractmethod
    def _tally(
        self, labels: np.ndarray, probabilities: np.ndarray, units: np.ndarray
    ) -> np.ndarray:
        """Additive counts, one entry along the first axis for each unit."""

    @abstractmethod
    def _score(self, tallies: np.ndarray) -> np.ndarray:
        """One score for each entry along the first axis."""


class _RowMean(Metric):
    @abstractmethod
    def _per_row(self, labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray: ...

    def _tally(
        self, labels: np.ndarray, probabilities: np.ndarray, units: np.ndarray
    ) -> np.ndarray:
        totals = np.bincount(units, self._per_row(labels, probabilities))
        return np.stack([totals, np.bincount(units)], axis=1)

    def _score(self, tallies: np.ndarray) -> np.ndarray:
        return tallies[:, 0] / tallies[:, 1]


class Accuracy(_RowMean):
    name = "accuracy"
    is_proportion = True

    def _per_row(self, labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        return probabilities.argmax(axis=1) == labels


class LogLoss(_RowMean):
    name = "log_loss"
    higher_is_better = False

    def _per_row(self, labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        truth = probabilities[np.arange(len(labels)), labels].astype(np.float64)
        return -np.log(np.maximum(truth, np.finfo(np.float32).eps))


class _ClassMean(Metric):
    """Tallies are units × (hits, true rows, predicted rows) × classes."""

    def _tally(
        self, labels: np.ndarray, probabilities: np.ndarray, units: np.ndarray
    ) -> np.ndarray:
        predicted, classes = probabilities.argmax(axis=1), probabilities.shape[1]
        cells = (units.max() + 1) * classes
        true_cell, predicted_cell = units * classes + labels, units * classes + predicted
        counts = [
            np.bincount(cell, minlength=cells).reshape(-1, classes)
            for cell in (true_cell[predicted == labels], true_cell, predicted_cell)
        ]
        return np.stack(counts, axis=1)

    @staticmethod
    def _mean_ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
        return (above / np.maximum(below, 1)).sum(axis=1) / (below > 0).sum(axis=1)


class BalancedAccuracy(_ClassMean):
    name = "balanced_accuracy"

    def _score(self, tallies: np.ndarray) -> np.ndarray:
        return self._mean_ratio(tallies[:, 0], tallies[:, 1])


class MacroF1(_ClassMean):
    name = "macro_f1"

    def _score(self, tallies: np.ndarray) -> np.ndarray:
        return self._mean_ratio(2 * tallies[:, 0], tallies[:, 1] + tallies[:, 2])


METRICS: dict[str, Metric] = {
    metric.name: metric for metric in (Accuracy(), BalancedAccuracy(), MacroF1(), LogLoss())
}


def metric_named(name: str) -> Metric:
    if name not in METRICS:
        raise SensembleError(unknown("metric", name, METRICS))
    return METRICS[name]
