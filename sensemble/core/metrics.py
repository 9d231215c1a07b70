"""Metrics, and the one place that knows whether more is better."""

from abc import ABC, abstractmethod

import numpy as np

from sensemble.core.errors import SensembleError, unknown


class Metric(ABC):
    """Labels are column numbers, and probabilities are rows × classes."""

    name: str
    higher_is_better = True

    @abstractmethod
    def __call__(self, labels: np.ndarray, probabilities: np.ndarray) -> float: ...

    @abstractmethod
    def leaving_out(
        self, labels: np.ndarray, probabilities: np.ndarray, units: np.ndarray | None
    ) -> np.ndarray:
        """The score without each unit in turn. Units are numbered from 0; None means each row."""

    def oriented(self, score: float) -> float:
        """A score, or a difference of scores, signed so that more is better."""
        return score if self.higher_is_better else -score

    def merits(self, scores: np.ndarray) -> np.ndarray:
        """Positive weights in proportion to the scores, or to the inverse of a loss."""
        gains, tiny = self.oriented(1.0) * scores, 1e-9
        return gains.clip(min=tiny) if (gains > 0).any() else 1 / (-gains).clip(min=tiny)


class DecisionMetric(Metric):
    """A function of three counts for each class: its hits, its true rows and its predicted rows.

    Counts add up over rows, so leaving out a subject is a subtraction.
    """

    def __call__(self, labels: np.ndarray, probabilities: np.ndarray) -> float:
        return self.of_decisions(labels, probabilities.argmax(axis=1), probabilities.shape[1])

    def of_decisions(self, labels: np.ndarray, decisions: np.ndarray, classes: int) -> float:
        everything = np.zeros(len(labels), dtype=np.int64)
        return float(self._score(self._count(labels, decisions, classes, everything))[0])

    def leaving_out(
        self, labels: np.ndarray, probabilities: np.ndarray, units: np.ndarray | None
    ) -> np.ndarray:
        decisions, classes = probabilities.argmax(axis=1), probabilities.shape[1]
        if units is not None:
            counts = self._count(labels, decisions, classes, units)
            return self._score(counts.sum(axis=0) - counts)
        # Rows with the same label and decision are alike, so each such pair is left out once.
        pairs, pair_of_row = np.unique(labels * classes + decisions, return_inverse=True)
        total = self._count(labels, decisions, classes, np.zeros_like(pair_of_row))
        one_row = self._count(pairs // classes, pairs % classes, classes, np.arange(len(pairs)))
        return self._score(total - one_row)[pair_of_row]

    @abstractmethod
    def _score(self, counts: np.ndarray) -> np.ndarray:
        """One score for each unit of `counts`."""

    def _count(
        self, labels: np.ndarray, decisions: np.ndarray, classes: int, units: np.ndarray
    ) -> np.ndarray:
        """units × (hits, true rows, predicted rows) × classes."""
        true_cell, predicted_cell = units * classes + labels, units * classes + decisions
        counts = [
            np.bincount(cell, minlength=(units.max() + 1) * classes).reshape(-1, classes)
            for cell in (true_cell[decisions == labels], true_cell, predicted_cell)
        ]
        return np.stack(counts, axis=1)


class Accuracy(DecisionMetric):
    name = "accuracy"

    def of_decisions(self, labels: np.ndarray, decisions: np.ndarray, classes: int) -> float:
        return np.count_nonzero(labels == decisions) / len(labels)

    def _score(self, counts: np.ndarray) -> np.ndarray:
        return counts[:, 0].sum(axis=1) / counts[:, 1].sum(axis=1)


class BalancedAccuracy(DecisionMetric):
    name = "balanced_accuracy"

    def _score(self, counts: np.ndarray) -> np.ndarray:
        return _mean_ratio(counts[:, 0], counts[:, 1])


class MacroF1(DecisionMetric):
    name = "macro_f1"

    def _score(self, counts: np.ndarray) -> np.ndarray:
        return _macro_f1(counts)


class GroupedF1(DecisionMetric):
    """The mean of two F1 scores, given class groups of which the first holds the targets.

    One is binary: a target or not. The other is macro, over the targets and the merged groups.
    """

    name = "grouped_f1"

    def __init__(self, group_of_class: np.ndarray) -> None:
        self._group_of_class = group_of_class

    def _count(
        self, labels: np.ndarray, decisions: np.ndarray, classes: int, units: np.ndarray
    ) -> np.ndarray:
        """The counts of the merged classes, and last those of all the targets as one."""
        # A class that only a test file has is no target.
        group = np.pad(
            self._group_of_class, (0, classes - len(self._group_of_class)), constant_values=1
        )
        merged = np.where(group == 0, np.arange(classes), classes + group - 1)
        is_target = (group == 0).astype(np.int64)
        fine = super()._count(merged[labels], merged[decisions], merged.max() + 1, units)
        binary = super()._count(is_target[labels], is_target[decisions], 2, units)
        return np.concatenate([fine, binary[..., 1:]], axis=2)

    def _score(self, counts: np.ndarray) -> np.ndarray:
        return (_macro_f1(counts[..., :-1]) + _macro_f1(counts[..., -1:])) / 2


class LogLoss(Metric):
    name = "log_loss"
    higher_is_better = False

    def __call__(self, labels: np.ndarray, probabilities: np.ndarray) -> float:
        return float(self.surprise(probabilities[np.arange(len(labels)), labels]).mean())

    def leaving_out(
        self, labels: np.ndarray, probabilities: np.ndarray, units: np.ndarray | None
    ) -> np.ndarray:
        rows = np.arange(len(labels))
        losses, units = self.surprise(probabilities[rows, labels]), rows if units is None else units
        return (losses.sum() - np.bincount(units, losses)) / (len(rows) - np.bincount(units))

    @staticmethod
    def surprise(truth: np.ndarray) -> np.ndarray:
        """The loss for each probability of the true class."""
        return -np.log(np.maximum(truth.astype(np.float64), np.finfo(np.float32).eps))


METRICS: dict[str, Metric] = {
    metric.name: metric for metric in (Accuracy(), BalancedAccuracy(), MacroF1(), LogLoss())
}


def metric_named(name: str, group_of_class: np.ndarray | None) -> Metric:
    if name in METRICS:
        return METRICS[name]
    if name != GroupedF1.name:
        raise SensembleError(unknown("metric", name, [*METRICS, GroupedF1.name]))
    if group_of_class is None:
        raise SensembleError(f"{name} needs class groups. Declare them in a file for --schema.")
    return GroupedF1(group_of_class)


def _macro_f1(counts: np.ndarray) -> np.ndarray:
    return _mean_ratio(2 * counts[:, 0], counts[:, 1] + counts[:, 2])


def _mean_ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Over the classes for which it is defined."""
    return (above / below.clip(min=1)).sum(axis=1) / (below > 0).sum(axis=1).clip(min=1)
