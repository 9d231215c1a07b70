"""The built-in metrics, each of which knows whether a higher score is better.

To add a metric:

1. Write a class here with a `name`. If the metric depends only on each class's true positives, true
   count and predicted count, and lies between 0 and 1, subclass `DecisionMetric` and write
   `of_totals`, as `MacroF1` does. Otherwise subclass `Metric`, and write `__call__` and
   `jackknife`. For a loss, set `higher_is_better = False`.
2. Add an instance to `METRICS`, which makes its name valid wherever a metric is chosen.
3. Add an independent implementation to `REFERENCES` in tests/scoring/test_metrics.py.

Users need not edit this file: they pass a function as `metric` (see `custom_metric.py`).
"""

from abc import ABC, abstractmethod

import numpy as np

from ..core.errors import SensembleError, option, unknown

_COUNTS_AT_ONCE = 2**20


class Metric(ABC):
    """A score for predicted probabilities, given the true labels.

    `labels` holds class indices and has shape (rows,). `probabilities` has shape (rows, classes),
    or is the result of `condensed`.
    """

    name: str
    higher_is_better = True

    @abstractmethod
    def __call__(self, labels: np.ndarray, probabilities: np.ndarray) -> float:
        """Return the score over all the rows."""

    @abstractmethod
    def jackknife(
        self, labels: np.ndarray, probabilities: np.ndarray, units: np.ndarray | None
    ) -> np.ndarray:
        """Return the jackknife scores, which leave out each unit in turn, with shape (units,).

        `units` gives each row's unit, such as its subject, numbered from 0. If it is None, each row
        is a unit.
        """

    def condensed(self, labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Reduce each row to what the metric needs. The result can be scored in their place."""
        return probabilities

    def oriented(self, score: float) -> float:
        """Flip the sign of a loss, or of a difference of losses, so that higher is better."""
        return score if self.higher_is_better else -score

    def merits(self, scores: np.ndarray) -> np.ndarray:
        """Return positive weights in proportion to the scores, or to the inverse of a loss."""
        gains, tiny = self.oriented(1.0) * scores, 1e-9
        return gains.clip(min=tiny) if (gains > 0).any() else 1 / (-gains).clip(min=tiny)


class SummedMetric(Metric):
    """A metric computed from totals over rows, so that the totals of folds can be added up."""

    @abstractmethod
    def totals(self, labels: np.ndarray, condensed: np.ndarray, classes: int) -> np.ndarray:
        """Return the totals of these rows, in an array whose shape does not depend on the rows."""

    @abstractmethod
    def of_totals(self, totals: np.ndarray) -> np.ndarray:
        """Compute a score from each of N stacked totals: (N, ...) -> (N,)."""


class DecisionMetric(SummedMetric):
    """A metric between 0 and 1 that depends only on each row's most probable class.

    Its totals have shape (3, classes): the true positives, true count and predicted count of each
    class. They add up over rows, so leaving out a subject is a subtraction.
    """

    def __call__(self, labels: np.ndarray, probabilities: np.ndarray) -> float:
        decisions = self.condensed(labels, probabilities)
        return self.of_decisions(labels, decisions, _classes(labels, decisions))

    def effective_rows(self, labels: np.ndarray) -> float:
        """Return how many rows would make plain accuracy as precise. Rare classes lower this."""
        counts = np.bincount(labels)
        counts = counts[counts > 0]
        return float(len(counts) ** 2 / (1 / counts).sum())

    def of_decisions(self, labels: np.ndarray, decisions: np.ndarray, classes: int) -> float:
        """Score predicted class indices, which have shape (rows,)."""
        return float(self.of_totals(self.totals(labels, decisions, classes)[None])[0])

    def condensed(self, labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Return each row's most probable class: (rows, classes) -> (rows,)."""
        return probabilities if probabilities.ndim == 1 else probabilities.argmax(axis=1)

    def totals(self, labels: np.ndarray, condensed: np.ndarray, classes: int) -> np.ndarray:
        if classes**2 > len(labels):
            return self._count(labels, condensed, classes)[0]
        pair_type = np.min_scalar_type(classes**2)
        repeats = np.bincount(labels.astype(pair_type) * classes + condensed.astype(pair_type))
        label, decision = np.divmod(np.arange(len(repeats)), classes)
        return self._count(label, decision, classes, repeats=repeats)[0]

    def jackknife(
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
        """Compute the totals of each unit, (units, 3, classes). Each row counts `repeats` times."""
        size, first = (int(np.max(units)) + 1) * classes, np.multiply(units, classes)
        by_truth = np.bincount(2 * (first + labels) + (decisions == labels), repeats, 2 * size)
        hits, predicted = by_truth[1::2], np.bincount(first + decisions, repeats, size)
        counts = (hits, hits + by_truth[::2], predicted)
        return np.stack([count.reshape(-1, classes) for count in counts], axis=1)


class Accuracy(DecisionMetric):
    """Accuracy is the share of rows that are classified correctly."""

    name = "accuracy"

    def effective_rows(self, labels: np.ndarray) -> float:
        return len(labels)

    def totals(self, labels: np.ndarray, condensed: np.ndarray, classes: int) -> np.ndarray:
        return np.array([np.count_nonzero(labels == condensed), len(labels)])

    def of_totals(self, totals: np.ndarray) -> np.ndarray:
        return totals[:, 0] / totals[:, 1]

    def jackknife(
        self, labels: np.ndarray, probabilities: np.ndarray, units: np.ndarray | None
    ) -> np.ndarray:
        return _means_without(self.condensed(labels, probabilities) == labels, units)


class BalancedAccuracy(DecisionMetric):
    """Balanced accuracy is the mean recall of the classes that occur in the labels."""

    name = "balanced_accuracy"

    def of_totals(self, totals: np.ndarray) -> np.ndarray:
        return _mean_ratio(totals[:, 0], totals[:, 1])


class MacroF1(DecisionMetric):
    """Macro F1 is the mean F1 score of the classes that occur in the labels or the predictions."""

    name = "macro_f1"

    def of_totals(self, totals: np.ndarray) -> np.ndarray:
        return _macro_f1(totals)


class GroupedF1(DecisionMetric):
    """Grouped F1 is the mean of a binary and a macro F1 score, as in the CMI 2025 competition.

    The first class group holds the target classes. The binary score is for target against
    non-target. The macro score is over the target classes and each other group as one class.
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
        """Count the merged classes, and append one column for all the targets together."""
        # A class that only a test file has is no target.
        unseen = max(classes - len(self._group_of_class), 0)
        group = np.concatenate([self._group_of_class, np.ones(unseen, dtype=np.int64)])
        merged = np.where(group == 0, np.arange(len(group)), len(group) + group - 1)
        is_target = (group == 0).astype(np.int64)
        fine = super()._count(merged[labels], merged[decisions], merged.max() + 1, units, repeats)
        binary = super()._count(is_target[labels], is_target[decisions], 2, units, repeats)
        return np.concatenate([fine, binary[..., 1:]], axis=2)

    def of_totals(self, totals: np.ndarray) -> np.ndarray:
        return (_macro_f1(totals[..., :-1]) + _macro_f1(totals[..., -1:])) / 2


class LogLoss(SummedMetric):
    """Log loss is the mean negative log probability of the true class."""

    name = "log_loss"
    higher_is_better = False

    def __call__(self, labels: np.ndarray, probabilities: np.ndarray) -> float:
        return float(self.surprise(self.condensed(labels, probabilities)).mean())

    def condensed(self, labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Return the probability of each row's true class: (rows, classes) -> (rows,)."""
        is_condensed = probabilities.ndim == 1
        return probabilities if is_condensed else probabilities[np.arange(len(labels)), labels]

    def totals(self, labels: np.ndarray, condensed: np.ndarray, classes: int) -> np.ndarray:
        return np.array([self.surprise(condensed).sum(), len(labels)])

    def of_totals(self, totals: np.ndarray) -> np.ndarray:
        return totals[:, 0] / totals[:, 1]

    def jackknife(
        self, labels: np.ndarray, probabilities: np.ndarray, units: np.ndarray | None
    ) -> np.ndarray:
        return _means_without(self.surprise(self.condensed(labels, probabilities)), units)

    @staticmethod
    def surprise(truth: np.ndarray) -> np.ndarray:
        """Return the negative logarithm of each probability, clipped so that it stays finite."""
        losses = np.maximum(truth, np.finfo(np.float32).eps, dtype=np.float64)
        return np.negative(np.log(losses, out=losses), out=losses)


METRICS: dict[str, Metric] = {
    metric.name: metric for metric in (Accuracy(), BalancedAccuracy(), MacroF1(), LogLoss())
}
"""The registry of metrics by name. `GroupedF1` is not here, as it needs a dataset's classes."""


def metric_named(name: str, group_of_class: np.ndarray | None) -> Metric:
    """Look up a built-in metric. Only `grouped_f1` needs `group_of_class`."""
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
    """Return the score of always predicting the commonest class, or the classes' frequencies."""
    shares = np.bincount(labels, minlength=classes) / len(labels)
    if isinstance(metric, DecisionMetric):
        return metric(labels, np.full(len(labels), shares.argmax()))
    return metric(labels, np.broadcast_to(shares.astype(np.float32), (len(labels), classes)))


def renumbered(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Do what `np.unique(codes, return_inverse=True)` does, without sorting small integers."""
    if codes.dtype.kind != "i" or not 0 <= codes.min() <= codes.max() <= 8 * len(codes):
        return np.unique(codes, return_inverse=True)
    is_present = np.bincount(codes) > 0
    return np.flatnonzero(is_present), (is_present.cumsum() - 1)[codes]


def _classes(labels: np.ndarray, decisions: np.ndarray) -> int:
    """Return an upper bound on the number of classes. Classes that never occur change no score."""
    return int(max(labels.max(initial=0), decisions.max(initial=0))) + 1


def _means_without(values: np.ndarray, units: np.ndarray | None) -> np.ndarray:
    if units is None:
        return (values.sum() - values) / (len(values) - 1)
    return (values.sum() - np.bincount(units, values)) / (len(values) - np.bincount(units))


def _macro_f1(counts: np.ndarray) -> np.ndarray:
    return _mean_ratio(2 * counts[:, 0], counts[:, 1] + counts[:, 2])


def _mean_ratio(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Average a ratio over the classes for which it is defined: (N, classes) -> (N,)."""
    return (numerators / denominators.clip(min=1)).sum(axis=1) / (denominators > 0).sum(
        axis=1
    ).clip(min=1)
