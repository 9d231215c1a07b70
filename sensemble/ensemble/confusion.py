"""Which class each out-of-fold clip was taken for."""

from dataclasses import dataclass

import numpy as np

from sensemble.core.dataset import Dataset
from sensemble.core.predictions import Predictions


@dataclass(frozen=True)
class Example:
    id: str
    subject: str | None
    confidence: float


class Confusion:
    def __init__(self, data: Dataset, oof: Predictions) -> None:
        probabilities = oof.in_class_order(data.classes)
        self._data, self.rows = data, data.rows(oof)
        self.labels, self.decisions = data.labels[self.rows], probabilities.argmax(axis=1)
        self._confidences = probabilities[np.arange(len(oof)), self.decisions]
        self.counts = np.zeros((len(data.classes),) * 2, dtype=np.int64)
        """True classes × those that they were taken for."""
        np.add.at(self.counts, (self.labels, self.decisions), 1)
        self._errors = self.counts - np.diag(self.counts.diagonal())

    def accuracy_by(self, names: np.ndarray | None) -> dict[str, float]:
        """For each value of one of the dataset's columns, the worst first."""
        if names is None:
            return {}
        values, which = np.unique(names[self.rows], return_inverse=True)
        accuracy = np.bincount(which, self.labels == self.decisions) / np.bincount(which)
        return {str(values[at]): float(accuracy[at]) for at in accuracy.argsort(kind="stable")}

    def commonest(self) -> list[tuple[str, str, int]]:
        """Each class, another that it was taken for, and how often; the commonest first."""
        names, errors = self._data.classes, self._errors
        cells = sorted(np.argwhere(errors).tolist(), key=lambda cell: -errors[*cell])
        return [(names[label], names[other], int(errors[label, other])) for label, other in cells]

    def pairs(self) -> list[list[int]]:
        """Pairs of classes that are taken for each other, in either direction; commonest first."""
        both_ways = np.triu(self._errors + self._errors.T)
        return sorted(np.argwhere(both_ways).tolist(), key=lambda pair: -both_ways[*pair])

    def most_confused(self, count: int) -> list[int]:
        """Classes from the pairs that are confused the most, with each beside its partner."""
        order: list[int] = []
        for pair in self.pairs():
            new = [label for label in pair if label not in order]
            if len(order) + len(new) <= count:
                partners = [order.index(label) + 1 for label in pair if label in order]
                at = min(partners, default=len(order))
                order[at:at] = new
        return order

    def examples(self, label: str, taken_for: str) -> list[Example]:
        """The clips of one class that were taken for another, or for their own; surest first."""
        data = self._data
        true, decided = data.classes.index(label), data.classes.index(taken_for)
        found = np.flatnonzero((self.labels == true) & (self.decisions == decided))
        found = found[(-self._confidences[found]).argsort(kind="stable")]
        return [
            Example(
                str(data.ids[row]),
                None if data.groups is None else str(data.groups[row]),
                float(confidence),
            )
            for row, confidence in zip(self.rows[found], self._confidences[found], strict=True)
        ]
