"""Metrics, and the one place that knows whether more is better."""

from abc import ABC, abstractmethod

import numpy as np

from ..core.errors import SensembleError, option, unknown

_COUNTS_AT_ONCE = 2**20


class Metric(ABC):
    """Labels are column numbers. Probabilities are rows × classes, or else `condensed`."""

    name: str
    higher_is_better = True

    @abstractmethod
    def __call__(self, labels: np.ndarray, probabilities: np.ndarray) -> float: ...

    @abstractmethod
    def leaving_out(
        self, labels: np.ndarray, probabilities: np.ndarray, units: np.ndarray | None
    ) -> np.ndarray:
        """The score without each unit in turn. Units are numbered from 0; None means each row."""

    def condensed(self, labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """What the metric reads of each row, which it scores like the probabilities."""
        return probabilities

    def oriented(self, score: float) -> float:
        """A score, or a difference of scores, signed so that more is better."""
        return score if self.higher_is_better else -score

    def merits(self, scores: np.ndarray) -> np.ndarray:
        """Positive weights in proportion to the scores, or to the inverse of a loss."""
        gains, tiny = self.oriented(1.0) * scores, 1e-9
        return gains.clip(min=tiny) if (gains > 0).any() else 1 / (-gains).clip(min=tiny)


class SummedMetric(Metric):
    """A function of totals that add up over rows, so that folds can be scored apart and joined."""

    @abstractmethod
    def totals(self, labels: np.ndarray, condensed: np.ndarray, classes: int) -> np.ndarray: ...

    @abstractmethod
    def of_totals(self, totals: np.ndarray) -> np.ndarray:
        """One score for each of several totals."""


class DecisionMetric(SummedMetric):
    """A function of three counts for each class: its hits, its true rows and its predicted rows.

    Counts add up over rows, so leaving out a subject is a subtraction.
    """

    def __call__(self, labels: np.ndarray, probabilities: np.ndarray) -> float:
        decisions = self.condensed(labels, probabilities)
        return self.of_decisions(labels, decisions, _classes(labels, decisions))

    def effective_rows(self, labels: np.ndarray) -> float:
        """How many rows a plain share would need to be as precise. Rare classes lower it."""
        counts = np.bincount(labels)
        counts = counts[counts > 0]
        return float(len(counts) ** 2 / (1 / counts).sum())

    def of_decisions(self, labels: np.ndarray, decisions: np.ndarray, classes: int) -> float:
        return float(self.of_totals(self.totals(labels, decisions, classes)[None])[0])

    def condensed(self, labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Each row's likeliest class."""
        return probabilities if probabilities.ndim == 1 else probabilities.argmax(axis=1)

    def totals(self, labels: np.ndarray, condensed: np.ndarray, classes: int) -> np.ndarray:
        if classes**2 > len(labels):
            return self._count(labels, condensed, classes)[0]
        pair_type = np.min_scalar_type(classes**2)
        repeats = np.bincount(labels.astype(pair_type) * classes + condensed.astype(pair_type))
        label, decision = np.divmod(np.arange(len(repeats)), classes)
        return self._count(label, decision, classes, repeats=repeats)[0]

    def leaving_out(
        self, labels: np.ndarray, probabilities: np.ndarray, units: np.ndarray | None
    ) -> np.ndarray:
        decisions = self.condensed(labels, probabilities)
        classes = _classes(labels, decisions)
        if units is not None:
            counts = self._count(labels, decisions, classes, units)
            return self.of_totals(counts.sum(axis=0) - counts)
        # Rows with the same label and decision are alike, so each such pair is left out once.
        pairs, pair_of_row = renumbered(labels * classes + decisions)
        total = self._count(*np.divmod(pairs, classes), classes, repeats=np.bincount(pair_of_row))
        scores = []
        for some in np.array_split(pairs, len(pairs) * classes // _COUNTS_AT_ONCE + 1):
            one_row = self._count(*np.divmod(some, classes), classes, np.arange(len(some)))
            scores.append(self.of_totals(total - one_row))
        return np.concatenate(scores)[pair_of_row]

    def _count(
        self,
        labels: np.ndarray,
        decisions: np.ndarray,
        classes: int,
        units: np.ndarray | int = 0,
        repeats: np.ndarray | None = None,
    ) -> np.ndarray:
        """units × (hits, true rows, predicted rows) × classes. A row can stand for `repeats`."""
        size, first = (int(np.max(units)) + 1) * classes, np.multiply(units, classes)
        by_truth = np.bincount(2 * (first + labels) + (decisions == labels), repeats, 2 * size)
        hits, predicted = by_truth[1::2], np.bincount(first + decisions, repeats, size)
        counts = (hits, hits + by_truth[::2], predicted)
        return np.stack([count.reshape(-1, classes) for count in counts], axis=1)


class Accuracy(DecisionMetric):
    name = "accuracy"

    def effective_rows(self, labels: np.ndarray) -> float:
        return len(labels)

    def totals(self, labels: np.ndarray, condensed: np.ndarray, classes: int) -> np.ndarray:
        return np.array([np.count_nonzero(labels == condensed), len(labels)])

    def of_totals(self, totals: np.ndarray) -> np.ndarray:
        return totals[:, 0] / totals[:, 1]

    def leaving_out(
        self, labels: np.ndarray, probabilities: np.ndarray, units: np.ndarray | None
    ) -> np.ndarray:
        return _means_without(self.condensed(labels, probabilities) == labels, units)


class BalancedAccuracy(DecisionMetric):
    name = "balanced_accuracy"

    def of_totals(self, totals: np.ndarray) -> np.ndarray:
        return _mean_ratio(totals[:, 0], totals[:, 1])


class MacroF1(DecisionMetric):
    name = "macro_f1"

    def of_totals(self, totals: np.ndarray) -> np.ndarray:
        return _macro_f1(totals)


class GroupedF1(DecisionMetric):
    """The mean of two F1 scores, given class groups of which the first holds the targets.

    One is binary: a target or not. The other is macro, over the targets and the merged groups.
    """

    name = "grouped_f1"

    def __init__(self, group_of_class: np.ndarray) -> None:
        self._group_of_class = group_of_class

    def _count(
        self,
        labels: np.ndarray,
        decisions: np.ndarray,
        classes: int,
        units: np.ndarray | int = 0,
        repeats: np.ndarray | None = None,
    ) -> np.ndarray:
        """The counts of the merged classes, and last those of all the targets as one."""
        # A class that only a test file has is no target.
        strangers = max(classes - len(self._group_of_class), 0)
        group = np.concatenate([self._group_of_class, np.ones(strangers, dtype=np.int64)])
        merged = np.where(group == 0, np.arange(len(group)), len(group) + group - 1)
        is_target = (group == 0).astype(np.int64)
        fine = super()._count(merged[labels], merged[decisions], merged.max() + 1, units, repeats)
        binary = super()._count(is_target[labels], is_target[decisions], 2, units, repeats)
        return np.concatenate([fine, binary[..., 1:]], axis=2)

    def of_totals(self, totals: np.ndarray) -> np.ndarray:
        return (_macro_f1(totals[..., :-1]) + _macro_f1(totals[..., -1:])) / 2


class LogLoss(SummedMetric):
    name = "log_loss"
    higher_is_better = False

    def __call__(self, labels: np.ndarray, probabilities: np.ndarray) -> float:
        return float(self.surprise(self.condensed(labels, probabilities)).mean())

    def condensed(self, labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """The probability of each row's true class."""
        is_condensed = probabilities.ndim == 1
        return probabilities if is_condensed else probabilities[np.arange(len(labels)), labels]

    def totals(self, labels: np.ndarray, condensed: np.ndarray, classes: int) -> np.ndarray:
        return np.array([self.surprise(condensed).sum(), len(labels)])

    def of_totals(self, totals: np.ndarray) -> np.ndarray:
        return totals[:, 0] / totals[:, 1]

    def leaving_out(
        self, labels: np.ndarray, probabilities: np.ndarray, units: np.ndarray | None
    ) -> np.ndarray:
        return _means_without(self.surprise(self.condensed(labels, probabilities)), units)

    @staticmethod
    def surprise(truth: np.ndarray) -> np.ndarray:
        """The loss for each probability of the true class."""
        losses = np.maximum(truth, np.finfo(np.float32).eps, dtype=np.float64)
        return np.negative(np.log(losses, out=losses), out=losses)


METRICS: dict[str, Metric] = {
    metric.name: metric for metric in (Accuracy(), BalancedAccuracy(), MacroF1(), LogLoss())
}


def metric_named(name: str, group_of_class: np.ndarray | None) -> Metric:
    if name in METRICS:
        return METRICS[name]
    if name != GroupedF1.name:
        raise SensembleError(unknown("metric", name, [*METRICS, GroupedF1.name]))
    if group_of_class is None:
        raise SensembleError(
            f"{name} needs class groups. Declare them in a file for {option('schema')}."
        )
    return GroupedF1(group_of_class)


def baseline(metric: Metric, labels: np.ndarray, classes: int) -> float:
    """The score of always guessing the commonest class, or each class by its share."""
    shares = np.bincount(labels, minlength=classes) / len(labels)
    if isinstance(metric, DecisionMetric):
        return metric(labels, np.full(len(labels), shares.argmax()))
    return metric(labels, np.broadcast_to(shares.astype(np.float32), (len(labels), classes)))


def renumbered(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in order, and each one's position. Small numbers need no sorting."""
    if codes.dtype.kind != "i" or not 0 <= codes.min() <= codes.max() <= 8 * len(codes):
        return np.unique(codes, return_inverse=True)
    is_present = np.bincount(codes) > 0
    return np.flatnonzero(is_present), (is_present.cumsum() - 1)[codes]


def _classes(labels: np.ndarray, decisions: np.ndarray) -> int:
    """How many classes occur, at most. Those that do not occur change no score."""
    return int(max(labels.max(initial=0), decisions.max(initial=0))) + 1


def _means_without(values: np.ndarray, units: np.ndarray | None) -> np.ndarray:
    if units is None:
        return (values.sum() - values) / (len(values) - 1)
    return (values.sum() - np.bincount(units, values)) / (len(values) - np.bincount(units))


def _macro_f1(counts: np.ndarray) -> np.ndarray:
    return _mean_ratio(2 * counts[:, 0], counts[:, 1] + counts[:, 2])


def _mean_ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Over the classes for which it is defined."""
    return (above / below.clip(min=1)).sum(axis=1) / (below > 0).sum(axis=1).clip(min=1)
