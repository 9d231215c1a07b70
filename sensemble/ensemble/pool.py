"""A pool holds the runs that a blend may use, aligned with the dataset's rows and classes."""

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
    """A candidate is anything with out-of-fold predictions that may join a blend."""

    @property
    def name(self) -> str:
        """This is the name that reports show."""

    @property
    def family(self) -> str:
        """This is the kind of model, which `per_family` counts."""

    @property
    def fold_scores(self) -> dict[int, float]:
        """This maps each finished fold to its score."""

    def predictions(self) -> Predictions:
        """Return the out-of-fold predictions."""


@dataclass(frozen=True)
class Decisions:
    """This sums up one member's probabilities in three arrays, each of shape (rows,)."""

    decision: np.ndarray
    """The index of the top class."""
    confidence: np.ndarray
    """The probability of the top class."""
    truth: np.ndarray
    """The probability of the true class."""


class Pool:
    """A pool numbers its members in the order given, and reads their predictions on first use."""

    def __init__(self, data: Dataset, candidates: Sequence[Candidate]) -> None:
        self.data, self.candidates = data, list(candidates)
        self.scores = score_table(candidates, len(data.folds))
        self.choices: dict[object, np.ndarray] = {}
        """A cache of the weights chosen from this pool, as cross-fitting asks for many twice."""
        self.mixtures: dict[int, Any] = {}
        """The cache of `mixtures.on_fold`, by fold."""
        self._predictions: dict[int, Predictions] = {}
        self._probabilities: dict[int, np.ndarray] = {}
        self._answers: dict[int, Decisions] = {}
        _allow_open_files(2 * len(candidates) + 256)

    def __len__(self) -> int:
        return len(self.candidates)

    @property
    def names(self) -> list[str]:
        """These are the members' names, in the pool's order."""
        return [candidate.name for candidate in self.candidates]

    def affords(self, members: Iterable[int], limit: Cost) -> bool:
        """Return whether these members fit the limit together. A missing `cost` is infinite."""
        costs = (getattr(self.candidates[member], "cost", UNKNOWN_COST) for member in members)
        return limit == NO_LIMIT or Cost.total(costs).within(limit)

    @cached_property
    def covered(self) -> np.ndarray:
        """This mask of shape (members, rows) says whether each member predicted each row."""
        return self.data.by_row(~np.isnan(self.scores))

    def folds_of(self, members: Sequence[int], folds: Sequence[int]) -> list[int]:
        """Return those of the folds that any of these members predicted."""
        is_predicted = ~np.isnan(self.scores[list(members)]).all(axis=0)
        return [fold for fold in folds if is_predicted[fold]]

    def rows_of(self, members: Sequence[int], folds: Sequence[int]) -> np.ndarray:
        """Return the rows of these folds that any of these members predicted."""
        return self.data.rows_in(self.folds_of(members, folds))

    def shared_rows(self) -> np.ndarray:
        """Return the rows that every member predicted."""
        if not len(rows := np.flatnonzero(self.covered.all(axis=0))):
            raise SensembleError("These runs have no fold in common, so they cannot be compared.")
        return rows

    def predictions(self, member: int) -> Predictions:
        """Return a member's out-of-fold predictions, as they were stored."""
        if member not in self._predictions:
            self._predictions[member] = self.data.with_shared_ids(
                self.candidates[member].predictions()
            )
        return self._predictions[member]

    def probabilities(self, member: int) -> np.ndarray:
        """Return a member's probabilities, (rows, classes), with zeros where not `covered`."""
        if member not in self._probabilities:
            self._probabilities[member] = self._align(member)
        return self._probabilities[member]

    def answers(self, member: int) -> Decisions:
        """Return a member's top class, confidence and true-class probability for every row."""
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
        """Reuse another pool's cache. `members` maps this pool's indices to the other's."""
        cached = other._answers
        self._answers |= {here: cached[there] for here, there in members.items() if there in cached}

    def decisions(self, members: Sequence[int], rows: np.ndarray) -> np.ndarray:
        """Return each member's top class for each row, of shape (members, rows)."""
        return np.stack([self.answers(member).decision[rows] for member in members])

    def mix(self, weights: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return those of `rows` that a weighted member predicted, and their weighted mean."""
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
    """Return the scores, of shape (candidates, folds), with NaN for missing folds."""
    table = np.full((len(candidates), folds), np.nan)
    for row, candidate in zip(table, candidates, strict=True):
        scores = candidate.fold_scores
        row[list(scores)] = list(scores.values())
    return table


def _allow_open_files(count: int) -> None:
    """Raise the limit on open files: each memory map holds one, and macOS allows only 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (min(count, hard) if hard > 0 else count, hard)
            )


_Candidate = TypeVar("_Candidate", bound=Candidate)


def best_first(data: Dataset, runs: Sequence[_Candidate]) -> list[_Candidate]:
    """Sort runs by their fold scores, the best first."""
    return [runs[index] for index in rank(score_table(runs, len(data.folds)), data.metric)]
