"""The runs that a blend may draw on, lined up with the dataset's rows and classes."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np

from ..core.errors import SensembleError
from ..data.dataset import Dataset
from ..scoring.predictions import Predictions, weighted_mean
from .costs import NO_LIMIT, UNKNOWN_COST, Cost
from .ranking import rank


class Candidate(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def family(self) -> str: ...

    @property
    def fold_scores(self) -> dict[int, float]: ...

    def predictions(self) -> Predictions: ...


@dataclass(frozen=True)
class Decisions:
    """One member's probabilities, boiled down to three numbers a row."""

    decision: np.ndarray
    confidence: np.ndarray
    """The probability of the decision."""
    truth: np.ndarray
    """The probability of the true class."""


class Pool:
    """Members are numbered in the order given. Their probabilities are read on first use."""

    def __init__(self, data: Dataset, candidates: Sequence[Candidate]) -> None:
        self.data, self.candidates = data, list(candidates)
        self.scores = score_table(candidates, len(data.folds))
        self.choices: dict[object, np.ndarray] = {}
        """Weights that were chosen from this pool. Cross-fitting asks for many of them twice."""
        self.mixtures: dict[int, Any] = {}
        """Those of `mixtures.on_fold`, by fold."""
        self._predictions: dict[int, Predictions] = {}
        self._probabilities: dict[int, np.ndarray] = {}
        self._answers: dict[int, Decisions] = {}
        _allow_open_files(2 * len(candidates) + 256)

    def __len__(self) -> int:
        return len(self.candidates)

    @property
    def names(self) -> list[str]:
        return [candidate.name for candidate in self.candidates]

    def affords(self, members: Iterable[int], limit: Cost) -> bool:
        """A candidate says what it costs in a `cost`, if it knows."""
        costs = (getattr(self.candidates[member], "cost", UNKNOWN_COST) for member in members)
        return limit == NO_LIMIT or Cost.total(costs).within(limit)

    @cached_property
    def covered(self) -> np.ndarray:
        """members × rows: whether the member predicted the row."""
        return self.data.by_row(~np.isnan(self.scores))

    def folds_of(self, members: Sequence[int], folds: Sequence[int]) -> list[int]:
        """Those of these folds that any of these members predicted."""
        is_predicted = ~np.isnan(self.scores[list(members)]).all(axis=0)
        return [fold for fold in folds if is_predicted[fold]]

    def rows_of(self, members: Sequence[int], folds: Sequence[int]) -> np.ndarray:
        """The rows of these folds that any of these members predicted."""
        return self.data.rows_in(self.folds_of(members, folds))

    def shared_rows(self) -> np.ndarray:
        """The rows that every member predicted."""
        if not len(rows := np.flatnonzero(self.covered.all(axis=0))):
            raise SensembleError("These runs have no fold in common, so they cannot be compared.")
        return rows

    def predictions(self, member: int) -> Predictions:
        if member not in self._predictions:
            self._predictions[member] = self.data.with_shared_ids(
                self.candidates[member].predictions()
            )
        return self._predictions[member]

    def probabilities(self, member: int) -> np.ndarray:
        """The dataset's rows × classes. Rows that are not `covered` hold zeros."""
        if member not in self._probabilities:
            self._probabilities[member] = self._align(member)
        return self._probabilities[member]

    def answers(self, member: int) -> Decisions:
        if member not in self._answers:
            values = self.probabilities(member)
            starts = np.arange(0, values.size, values.shape[1])
            decision = values.argmax(axis=1)
            self._answers[member] = Decisions(
                decision.astype(np.int32),
                values.take(starts + decision),
                values.take(starts + self.data.labels),
            )
        return self._answers[member]

    def take_over(self, other: "Pool", members: Mapping[int, int]) -> None:
        """Keep what another pool has read. `members` maps this pool's numbers to that one's."""
        known = other._answers
        self._answers |= {own: known[its] for own, its in members.items() if its in known}

    def decisions(self, members: Sequence[int], rows: np.ndarray) -> np.ndarray:
        """members × rows."""
        return np.stack([self.answers(member).decision[rows] for member in members])

    def mix(self, weights: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of `rows` that a weighted member predicted, and their mean over such members."""
        members = np.flatnonzero(weights).tolist()
        by_fold = sum(weights[member] * ~np.isnan(self.scores[member]) for member in members)
        mass = self.data.by_row(np.asarray(by_fold), rows)
        rows, mass = rows[mass > 0], mass[mass > 0]
        tables = list(map(self.probabilities, members))
        return rows, weighted_mean(tables, weights[members], rows, mass)

    def _align(self, member: int) -> np.ndarray:
        candidate, predictions = self.candidates[member], self.predictions(member)
        if predictions.fingerprint != self.data.fingerprint:
            raise SensembleError(
                f"'{candidate.name}' was made on other data or folds than '{self.data.name}'."
            )
        values = predictions.in_class_order(self.data.classes)
        if predictions.ids is self.data.ids:
            return np.ascontiguousarray(values)  # still memory-mapped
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


def _allow_open_files(count: int) -> None:
    """Each mapped member holds a file open, and macOS allows 256 unless asked for more."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (min(count, hard) if hard > 0 else count, hard)
            )


_Candidate = TypeVar("_Candidate", bound=Candidate)


def best_first(data: Dataset, runs: Sequence[_Candidate]) -> list[_Candidate]:
    return [runs[index] for index in rank(score_table(runs, len(data.folds)), data.metric)]
