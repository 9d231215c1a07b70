"""The runs that a blend may draw on, lined up with the dataset's rows and classes."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from sensemble.core.dataset import Dataset
from sensemble.core.errors import SensembleError
from sensemble.core.predictions import Predictions


class Candidate(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def fold_scores(self) -> dict[int, float]: ...

    def predictions(self) -> Predictions: ...


class Pool:
    """Members are numbered in the order given. Their probabilities are read on first use."""

    def __init__(self, data: Dataset, candidates: Sequence[Candidate]) -> None:
        self.data, self.candidates = data, list(candidates)
        self.scores = score_table(candidates, len(data.folds))
        self._probabilities: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.candidates)

    def covered(self, member: int) -> np.ndarray:
        """Which of the dataset's rows the member predicted."""
        return ~np.isnan(self.scores[member])[self.data.fold_of]

    def probabilities(self, member: int) -> np.ndarray:
        """The dataset's rows × classes. Rows that are not `covered` hold zeros."""
        if member not in self._probabilities:
            self._probabilities[member] = self._align(self.candidates[member])
        return self._probabilities[member]

    def mix(self, weights: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of `rows` that a weighted member predicted, and their mean over such members."""
        total, mass = np.zeros((len(rows), len(self.data.classes))), np.zeros(len(rows))
        for member in np.flatnonzero(weights).tolist():
            total += weights[member] * self.probabilities(member)[rows]
            mass += weights[member] * self.covered(member)[rows]
        predicted = mass > 0
        return rows[predicted], (total[predicted] / mass[predicted, None]).astype(np.float32)

    def _align(self, candidate: Candidate) -> np.ndarray:
        predictions = candidate.predictions()
        if predictions.fingerprint != self.data.fingerprint:
            raise SensembleError(
                f"'{candidate.name}' was made on other data or folds than '{self.data.name}'."
            )
        values = predictions.in_class_order(self.data.classes)
        if np.array_equal(predictions.ids, self.data.ids):
            return values  # still memory-mapped
        aligned = np.zeros((len(self.data), len(self.data.classes)), dtype=np.float32)
        aligned[self.data.rows(predictions)] = values
        return aligned


def score_table(candidates: Sequence[Candidate], folds: int) -> np.ndarray:
    """candidates × folds, with NaN for the folds that a candidate lacks."""
    table = np.full((len(candidates), folds), np.nan)
    for row, candidate in zip(table, candidates, strict=True):
        scores = candidate.fold_scores
        row[list(scores)] = list(scores.values())
    return table
