"""Gathers the predictions of single folds into one set, in the order of the dataset's rows."""

import numpy as np

from ..scoring.predictions import Predictions
from .dataset import Dataset


class OutOfFold:
    """Accumulates out-of-fold predictions. It joins by row number, which is faster than by id."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._probabilities = np.zeros((len(data), len(data.classes)), dtype=np.float32)
        self._is_predicted = np.zeros(len(data), dtype=bool)
        self.folds = set[int]()
        """The folds whose models made the predictions so far."""

    def add(self, rows: np.ndarray, part: Predictions) -> None:
        """Record the predictions for these rows of the dataset."""
        self._probabilities[rows] = part.in_class_order(self._data.classes)
        self._is_predicted[rows] = True
        self.folds.update(part.folds)

    def score(self) -> float:
        """Score the rows that are predicted so far, with the dataset's metric."""
        return self._data.metric(*map(self._predicted, (self._data.labels, self._probabilities)))

    def predictions(self) -> Predictions:
        """Return the predictions so far, without the rows that have none."""
        data, folds = self._data, tuple(sorted(self.folds))
        ids, probabilities = map(self._predicted, (data.ids, self._probabilities))
        return Predictions(ids, data.classes, probabilities, data.fingerprint, folds)

    def _predicted(self, values: np.ndarray) -> np.ndarray:
        return values if self._is_predicted.all() else values.compress(self._is_predicted, axis=0)
