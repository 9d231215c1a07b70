"""This module counts which class each out-of-fold clip was predicted as."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sensemble.data.dataset import Dataset
from sensemble.scoring.predictions import Predictions


@dataclass(frozen=True)
class Example:
    """An example is one clip from a cell of the confusion matrix."""

    id: str
    """The clip's id."""
    subject: str | None
    """The clip's subject, or None if the data has no subjects."""
    confidence: float
    """The probability of the predicted class."""


class Confusion:
    """This is the confusion matrix of a model's out-of-fold predictions.

    Args:
        data: The dataset that holds the labels.
        oof: The out-of-fold predictions.
    """

    def __init__(self, data: Dataset, oof: Predictions) -> None:
        probabilities = oof.in_class_order(data.classes)
        self._data, self.rows = data, data.rows(oof)
        self.labels, self.decisions = data.labels[self.rows], probabilities.argmax(axis=1)
        self._probabilities = probabilities

    @cached_property
    def counts(self) -> np.ndarray:
        """The counts have shape (true classes, predicted classes)."""
        classes = len(self._data.classes)
        cells = self.labels * classes + self.decisions
        return np.bincount(cells, minlength=classes**2).reshape(classes, classes)

    def accuracy_by_class(self) -> dict[str, float]:
        """Compute the accuracy on each class.

        Returns:
            The accuracy by class name, worst first.
        """
        return self._accuracy_by(self._data.classes, self.labels)

    def accuracy_by_subject(self) -> dict[str, float]:
        """Compute the accuracy on each subject.

        Returns:
            The accuracy by subject, worst first. It is empty if the data has no subjects.
        """
        subjects = self._data.subjects_of(self.rows)
        return {} if subjects is None else self._accuracy_by(self._data.subject_names, subjects)

    def commonest(self) -> list[tuple[str, str, int]]:
        """List the mistakes, the commonest first.

        Returns:
            Tuples of the true class, the predicted class and the count.
        """
        names, errors = self._data.classes, self._errors(self.labels, self.decisions)
        return [(names[label], names[other], count) for label, other, count in errors]

    def pairs(self) -> list[list[int]]:
        """List the pairs of classes that are confused in either direction.

        Returns:
            Pairs of class indices, the most often confused first.
        """
        both = self.labels, self.decisions
        return [[*pair] for *pair, _ in self._errors(np.minimum(*both), np.maximum(*both))]

    def most_confused(self, count: int) -> list[int]:
        """Pick the most confused classes, to draw a smaller matrix.

        Args:
            count: The most classes to pick.

        Returns:
            Class indices, ordered so that confused classes are next to each other.
        """
        order: list[int] = []
        for pair in self.pairs():
            new = [label for label in pair if label not in order]
            if len(order) + len(new) <= count:
                partners = [order.index(label) + 1 for label in pair if label in order]
                at = min(partners, default=len(order))
                order[at:at] = new
        return order

    def examples(self, label: str, taken_for: str) -> list[Example]:
        """List the clips in one cell of the matrix.

        Args:
            label: The name of the true class.
            taken_for: The name of the predicted class, which may be the same.

        Returns:
            The clips, the most confident first.
        """
        data = self._data
        true, predicted = data.classes.index(label), data.classes.index(taken_for)
        matches = np.flatnonzero((self.labels == true) & (self.decisions == predicted))
        matches = matches[(-self._probabilities[matches, predicted]).argsort(kind="stable")]
        confidences = self._probabilities[matches, predicted]
        return [
            Example(
                str(data.ids[row]),
                None if data.groups is None else str(data.groups[row]),
                float(confidence),
            )
            for row, confidence in zip(self.rows[matches], confidences, strict=True)
        ]

    def _accuracy_by(self, names: Sequence[str], numbers: np.ndarray) -> dict[str, float]:
        """Compute the accuracy by name. `numbers` has each row's index in `names`."""
        rows, hits = np.bincount(numbers), np.bincount(numbers, self.labels == self.decisions)
        present = np.flatnonzero(rows).tolist()
        ranked = sorted((float(hits[at] / rows[at]), names[at]) for at in present)
        return {name: accuracy for accuracy, name in ranked}

    def _errors(self, first: np.ndarray, second: np.ndarray) -> list[list[int]]:
        """List each pair of different classes that occurs with its count, commonest first."""
        classes = len(self._data.classes)
        cells, counts = np.unique((first * classes + second)[first != second], return_counts=True)
        order = (-counts).argsort(kind="stable")
        return np.column_stack([*np.divmod(cells, classes), counts])[order].tolist()
