"""Greedy forward selection keeps adding whichever member improves the mean the most."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from ..scoring.metrics import Accuracy, DecisionMetric, LogLoss, SummedMetric
from .costs import NO_LIMIT, Cost
from .mixtures import is_tall, on_fold
from .pool import Pool

STEPS = 25
_ROUNDING = 1e-4  # far above float32's error in a sum of probabilities


def greedy_weights(
    pool: Pool, members: list[int], folds: Sequence[int], steps: int = STEPS, limit: Cost = NO_LIMIT
) -> np.ndarray:
    """Count how often each member is picked, with replacement, up to the best-scoring step."""
    taken, gains = greedy_path(pool, members, folds, steps, replace=True, limit=limit)
    return np.bincount(taken[: int(np.argmax(gains)) + 1], minlength=len(members))


def greedy_path(
    pool: Pool,
    members: list[int],
    folds: Sequence[int],
    steps: int,
    replace: bool,
    limit: Cost = NO_LIMIT,
) -> tuple[list[int], list[float]]:
    """Return the positions in `members` in the order picked, and the score after each step.

    Scores are signed so that higher is better. Ties go to a member that was already picked, and
    then to the earlier one.
    """
    # Every step must be scored on the same rows: those of the member that predicted the most.
    coverage = ~np.isnan(pool.scores[members][:, folds])  # (members, folds)
    widest = coverage[np.argmax(coverage @ [len(pool.data.folds[fold].valid) for fold in folds])]
    choices = np.flatnonzero((coverage == widest).all(axis=1)).tolist()
    folds = np.array(folds)[widest].tolist()
    running = (
        _FoldTotals(pool, members, folds)
        if is_tall(pool)
        else _running_sum(pool, members, pool.data.rows_in(folds))
    )

    taken: list[int] = []
    gains = []
    for _ in range(steps):
        trial = list(map(pool.data.metric.oriented, running.scores_with(choices)))
        taken.append(choices[int(np.argmax(trial))])
        gains.append(max(trial))
        running.add(taken[-1])
        others = [choice for choice in range(len(members)) if choice not in taken]
        if limit != NO_LIMIT:
            inside = {members[choice] for choice in taken}
            others = [
                choice for choice in others if pool.affords({*inside, members[choice]}, limit)
            ]
        choices = sorted(set(taken)) + others if replace else others
    return taken, gains


def gains_of_adding(pool: Pool, weights: np.ndarray, rows: np.ndarray) -> dict[int, float]:
    """Measure the gain from adding each unused member, at the blend's average weight."""
    metric, inside = pool.data.metric, np.flatnonzero(weights).tolist()
    running = _running_sum(pool, list(range(len(pool))), rows)
    for member in inside:
        running.add(member, float(weights[member] / weights[inside].mean()))
    before = metric(pool.data.labels[rows], pool.mix(weights, rows)[1])
    outside = np.flatnonzero(weights == 0).tolist()
    return {member: metric.oriented(running.score_with(member) - before) for member in outside}


class _FoldTotals:
    """This scores a pool that `is_tall` by summing per-fold totals, which the pool caches."""

    def __init__(self, pool: Pool, members: list[int], folds: Sequence[int]) -> None:
        assert isinstance(pool.data.metric, SummedMetric)
        self._metric, self._folds = pool.data.metric, [on_fold(pool, fold) for fold in folds]
        self._steps, self._weights = np.eye(len(pool))[members], np.zeros(len(pool))

    def scores_with(self, choices: list[int]) -> list[float]:
        weightings = self._weights + self._steps[choices]  # (choices, members)
        totals = np.sum([mixtures.totals(weightings) for mixtures in self._folds], axis=0)
        return self._metric.of_totals(totals).tolist()

    def add(self, choice: int) -> None:
        self._weights += self._steps[choice]


class _RunningSum(ABC):
    """This scores any other pool from a running sum, without copying the members' arrays."""

    def scores_with(self, choices: list[int]) -> list[float]:
        return list(map(self.score_with, choices))

    @abstractmethod
    def score_with(self, choice: int) -> float:
        """Return the score that the blend would have with this member added."""

    @abstractmethod
    def add(self, choice: int, weight: float = 1.0) -> None: ...


def _running_sum(pool: Pool, members: list[int], rows: np.ndarray) -> _RunningSum:
    kind = _Decisions if isinstance(pool.data.metric, DecisionMetric) else _Probabilities
    return kind(pool, members, rows)


class _Probabilities(_RunningSum):
    """This running sum serves metrics of probabilities. Log loss needs only the true class's."""

    def __init__(self, pool: Pool, members: list[int], rows: np.ndarray) -> None:
        self._pool, self._members, self._rows = pool, members, rows
        self._metric, self._labels = pool.data.metric, pool.data.labels[rows]
        self._total, self._mass = np.zeros(()), np.zeros(())

    def score_with(self, choice: int) -> float:
        mean = np.divide(*self._sums_with(choice))
        if isinstance(self._metric, LogLoss):
            return float(self._metric.surprise(mean).mean())
        return self._metric(self._labels, mean)

    def add(self, choice: int, weight: float = 1.0) -> None:
        self._total, self._mass = self._sums_with(choice, weight)

    def _sums_with(self, choice: int, weight: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        pool, member = self._pool, self._members[choice]
        if isinstance(self._metric, LogLoss):
            values = pool.answers(member).truth[self._rows, None]  # (rows, 1)
        else:
            values = pool.probabilities(member).take(self._rows, axis=0)  # (rows, classes)
        covered = pool.covered[member, self._rows, None]
        return self._total + weight * values, self._mass + weight * covered


class _Decisions(_RunningSum):
    """This running sum serves metrics of the top class. It is exact, but reads few rows.

    A member can change a row's top class (its leader) only if it prefers another class by at least
    the leader's margin. The member's confidence bounds that preference, which rules out most rows.
    """

    def __init__(self, pool: Pool, members: list[int], rows: np.ndarray) -> None:
        assert isinstance(pool.data.metric, DecisionMetric)
        self._metric, self._classes = pool.data.metric, len(pool.data.classes)
        decisions = pool.decisions(members, rows)  # (members, rows)
        contested = (decisions != decisions[0]).any(axis=0)
        self._labels = pool.data.labels[np.concatenate([rows[contested], rows[~contested]])]
        self._unanimous = decisions[0, ~contested]
        self._rows = rows[contested]
        self._tables = [pool.probabilities(member) for member in members]
        self._decisions = np.ascontiguousarray(decisions[:, contested])
        self._confidences = [pool.answers(member).confidence[self._rows] for member in members]
        self._truths = [pool.answers(member).truth[self._rows] for member in members]
        self._total: np.ndarray | None = None

    def score_with(self, choice: int) -> float:
        decisions = np.concatenate([self._decisions_with(choice), self._unanimous])
        return self._metric.of_decisions(self._labels, decisions, self._classes)

    def add(self, choice: int, weight: float = 1.0) -> None:
        total = weight * self._tables[choice].take(self._rows, axis=0)  # (rows, classes)
        self._total = total = (
            total if self._total is None else np.add(total, self._total, out=total)
        )
        row = np.arange(len(total))
        self._leader = total.argmax(axis=1).astype(np.int32)
        top = total[row, self._leader]
        total[row, self._leader] = -np.inf
        self._lead = top - total[row, total.argmax(axis=1)] - _ROUNDING
        total[row, self._leader] = top
        self._truth_behind = top - total[row, self._labels[row]] - _ROUNDING

    def _decisions_with(self, choice: int) -> np.ndarray:
        if self._total is None:
            return self._decisions[choice]
        table, confidence = self._tables[choice], self._confidences[choice]
        may_change = (self._decisions[choice] != self._leader) & (confidence >= self._lead)
        # Accuracy treats all wrong classes alike, so skip rows whose true class cannot win.
        is_accuracy = isinstance(self._metric, Accuracy)
        if is_accuracy:
            may_change &= self._truths[choice] >= self._truth_behind
        rows = np.flatnonzero(may_change)
        for_leader = table[self._rows[rows], self._leader[rows]]
        can_change = confidence[rows] - for_leader >= self._lead[rows]
        if is_accuracy:
            can_change &= self._truths[choice][rows] - for_leader >= self._truth_behind[rows]
        rows = rows[can_change]

        summed = table.take(self._rows[rows], axis=0)
        summed += self._total.take(rows, axis=0)
        decisions = self._leader.copy()
        decisions[rows] = summed.argmax(axis=1)
        return decisions
