"""Which class each out-of-fold clip was taken for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sensemble.data.dataset import Dataset
from sensemble.scoring.predictions import Predictions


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
        self._probabilities = probabilities

    @cached_property
    def counts(self) -> np.ndarray:
        """True classes × those that they were taken for."""
        classes = len(self._data.classes)
        cells = self.labels * classes + self.decisions
        return np.bincount(cells, minlength=classes**2).reshape(classes, classes)

    def accuracy_by_class(self) -> dict[str, float]:
        """The worst first."""
        return self._accuracy_by(self._data.classes, self.labels)

    def accuracy_by_subject(self) -> dict[str, float]:
        """The worst first. It is empty where the data names no subjects."""
        subjects = self._data.subjects_of(self.rows)
        return {} if subjects is None else self._accuracy_by(self._data.subject_names, subjects)

    def commonest(self) -> list[tuple[str, str, int]]:
        """Each class, another that it was taken for, and how often; the commonest first."""
        names, errors = self._data.classes, self._errors(self.labels, self.decisions)
        return [(names[label], names[other], count) for label, other, count in errors]

    def pairs(self) -> list[list[int]]:
        """Pairs of classes that are taken for each other, in either direction; commonest first."""
        both = self.labels, self.decisions
        return [[*pair] for *pair, _ in self._errors(np.minimum(*both), np.maximum(*both))]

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
        found = found[(-self._probabilities[found, decided]).argsort(kind="stable")]
        confidences = self._probabilities[found, decided]
        return [
            Example(
                str(data.ids[row]),
                None if data.groups is None else str(data.groups[row]),
                float(confidence),
            )
            for row, confidence in zip(self.rows[found], confidences, strict=True)
        ]

    def _accuracy_by(self, names: Sequence[str], numbers: np.ndarray) -> dict[str, float]:
        """`numbers` has each row's position among the names."""
        rows, hits = np.bincount(numbers), np.bincount(numbers, self.labels == self.decisions)
        present = np.flatnonzero(rows).tolist()
        ranked = sorted((float(hits[at] / rows[at]), names[at]) for at in present)
        return {name: accuracy for accuracy, name in ranked}

    def _errors(self, first: np.ndarray, second: np.ndarray) -> list[list[int]]:
        """Each pair of different classes that occurs, and how often; the commonest first."""
        classes = len(self._data.classes)
        cells, counts = np.unique((first * classes + second)[first != second], return_counts=True)
        order = (-counts).argsort(kind="stable")
        return np.column_stack([*np.divmod(cells, classes), counts])[order].tolist()
