"""Greedy forward selection: keep adding whichever member improves the mean the most."""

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
    """How often each of `members` is taken, with replacement, up to the step that scored best."""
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
    """Positions in `members` in the order taken, and the oriented score after each step.

    Ties go to a member that is already in, then to the earlier one.
    """
    # Every step must be scored on the same rows: those of the member that predicted the most.
    coverage = ~np.isnan(pool.scores[members][:, folds])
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
    """What a blend gains from each member that it lacks, at the weight of its average member."""
    metric, inside = pool.data.metric, np.flatnonzero(weights).tolist()
    running = _running_sum(pool, list(range(len(pool))), rows)
    for member in inside:
        running.add(member, float(weights[member] / weights[inside].mean()))
    before = metric(pool.data.labels[rows], pool.mix(weights, rows)[1])
    outside = np.flatnonzero(weights == 0).tolist()
    return {member: metric.oriented(running.score_with(member) - before) for member in outside}


class _FoldTotals:
    """For a tall pool. Scores are joined from each fold's totals, which other paths share."""

    def __init__(self, pool: Pool, members: list[int], folds: Sequence[int]) -> None:
        assert isinstance(pool.data.metric, SummedMetric)
        self._metric, self._folds = pool.data.metric, [on_fold(pool, fold) for fold in folds]
        self._steps, self._weights = np.eye(len(pool))[members], np.zeros(len(pool))

    def scores_with(self, choices: list[int]) -> list[float]:
        weightings = self._weights + self._steps[choices]
        totals = np.sum([mixtures.totals(weightings) for mixtures in self._folds], axis=0)
        return self._metric.of_totals(totals).tolist()

    def add(self, choice: int) -> None:
        self._weights += self._steps[choice]


class _RunningSum(ABC):
    """For any other pool. It holds the sum of the members so far, and copies none of the rest."""

    def scores_with(self, choices: list[int]) -> list[float]:
        return list(map(self.score_with, choices))

    @abstractmethod
    def score_with(self, choice: int) -> float:
        """The score if this member were added."""

    @abstractmethod
    def add(self, choice: int, weight: float = 1.0) -> None: ...


def _running_sum(pool: Pool, members: list[int], rows: np.ndarray) -> _RunningSum:
    kind = _Decisions if isinstance(pool.data.metric, DecisionMetric) else _Probabilities
    return kind(pool, members, rows)


class _Probabilities(_RunningSum):
    """For metrics that read probabilities. Log loss needs only those of the true classes."""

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
            values = pool.answers(member).truth[self._rows, None]
        else:
            values = pool.probabilities(member).take(self._rows, axis=0)
        votes = pool.covered[member, self._rows, None]
        return self._total + weight * values, self._mass + weight * votes


class _Decisions(_RunningSum):
    """For metrics that read only the likeliest class. Exact, though it looks at few rows.

    A member can change a row's leader only if it favours another class over the leader by at least
    the leader's lead. Its confidence bounds that, so most rows are ruled out without being read.
    """

    def __init__(self, pool: Pool, members: list[int], rows: np.ndarray) -> None:
        assert isinstance(pool.data.metric, DecisionMetric)
        self._metric, self._classes = pool.data.metric, len(pool.data.classes)
        decisions = pool.decisions(members, rows)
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
        total = weight * self._tables[choice].take(self._rows, axis=0)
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
        suspects = (self._decisions[choice] != self._leader) & (confidence >= self._lead)
        # To accuracy all wrong answers are alike, so a row whose truth cannot win needs no look.
        only_hits = isinstance(self._metric, Accuracy)
        if only_hits:
            suspects &= self._truths[choice] >= self._truth_behind
        rows = np.flatnonzero(suspects)
        for_leader = table[self._rows[rows], self._leader[rows]]
        can_change = confidence[rows] - for_leader >= self._lead[rows]
        if only_hits:
            can_change &= self._truths[choice][rows] - for_leader >= self._truth_behind[rows]
        rows = rows[can_change]

        summed = table.take(self._rows[rows], axis=0)
        summed += self._total.take(rows, axis=0)
        decisions = self._leader.copy()
        decisions[rows] = summed.argmax(axis=1)
        return decisions
