"""This module scores many weighted means (mixtures) of the same members at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..scoring.metrics import DecisionMetric, LogLoss, SummedMetric
from .pool import Pool

_CELLS_A_CHUNK, _CELLS_AT_ONCE = 2**15, 2**17  # so that a product stays in the processor's cache
_MOST_MEMBERS, _FEWEST_ROWS = 32, 50_000
_MOST_CELLS = 2**29  # members × rows × classes, because part of them is copied into memory


@dataclass(frozen=True)
class _Chunk:
    """A chunk holds contested rows that have the same number of contenders."""

    span: slice
    priorities: np.ndarray
    """(contenders, rows): the class count minus the class index, so the first class wins a tie."""
    values: np.ndarray
    """(contenders, members, rows): each member's probability of each contender."""


class Mixtures:
    """This scores weighted means of some of a pool's members on some rows.

    `weightings` has shape (mixtures, members), and each mixture must weight a member that predicted
    each row. A row is contested if the members disagree on its top class, and its contenders are
    the classes that some mixture could rank first.
    """

    def __init__(self, pool: Pool, members: list[int], rows: np.ndarray) -> None:
        self._pool, self._members, self._rows = pool, members, rows
        self._labels, self._classes = pool.data.labels[rows], len(pool.data.classes)
        self._class_type = np.min_scalar_type(self._classes)
        self._totals: dict[bytes, np.ndarray] = {}

    def decisions(self, weightings: np.ndarray) -> np.ndarray:
        """Return each mixture's top class for each row, of shape (mixtures, rows)."""
        decisions = np.tile(self._votes[0].astype(self._class_type), (len(weightings), 1))
        decisions[:, self._contenders[0]] = self._contested_decisions(weightings)
        return decisions

    def condensed(self, weights: np.ndarray) -> np.ndarray:
        """Return one mixture's probabilities, reduced to what the dataset's metric needs."""
        pool, metric = self._pool, self._pool.data.metric
        if isinstance(metric, DecisionMetric):
            return self.decisions(weights[None])[0]
        if isinstance(metric, LogLoss):
            truths, covered = self._truths
            return weights @ truths / (weights @ covered)
        pool_weights = np.zeros(len(pool))
        pool_weights[self._members] = weights
        return pool.mix(pool_weights, self._rows)[1]

    def scores(self, weightings: np.ndarray, decisions: np.ndarray | None = None) -> np.ndarray:
        """Return each mixture's score. Passing their `decisions` saves computing them again."""
        metric = self._pool.data.metric
        if decisions is not None and isinstance(metric, DecisionMetric):
            return np.array([metric(self._labels, row) for row in decisions])
        if isinstance(metric, SummedMetric):
            return metric.of_totals(self.totals(weightings))
        return np.array([metric(self._labels, self.condensed(weights)) for weights in weightings])

    def totals(self, weightings: np.ndarray) -> np.ndarray:
        """Return each mixture's `SummedMetric.totals`, and cache them."""
        keys = [(weights / weights.sum()).tobytes() for weights in weightings]
        if new := [number for number, key in enumerate(keys) if key not in self._totals]:
            for number, totals in zip(new, self._new_totals(weightings[new]), strict=True):
                self._totals[keys[number]] = totals
        return np.array([self._totals[key] for key in keys])

    def _new_totals(self, weightings: np.ndarray) -> Iterator[np.ndarray]:
        metric = self._pool.data.metric
        assert isinstance(metric, SummedMetric)
        if not isinstance(metric, DecisionMetric):
            return (metric.totals(self._labels, self.condensed(row), 0) for row in weightings)
        labels, unanimous = self._contested_labels, self._unanimous_totals
        return (
            unanimous + metric.totals(labels, decisions, self._classes)
            for decisions in self._contested_decisions(weightings)
        )

    def _contested_decisions(self, weightings: np.ndarray) -> np.ndarray:
        (rows, chunks), weightings = self._contenders, weightings.astype(np.float32)
        winners = np.empty((len(weightings), len(rows)), dtype=self._class_type)
        for chunk in chunks:
            step = max(1, _CELLS_AT_ONCE // chunk.priorities.size)
            for start in range(0, len(weightings), step):
                # (mixtures, members) @ (contenders, members, rows) -> (contenders, mixtures, rows)
                mixed = weightings[start : start + step] @ chunk.values
                # Several times as fast as `argmax`, which goes a row at a time.
                is_top = (mixed == mixed.max(axis=0)).view(np.uint8)
                priorities = is_top * chunk.priorities[:, None]
                winners[start : start + step, chunk.span] = priorities.max(axis=0)
        return self._classes - winners

    @cached_property
    def _votes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's top class by the first member, and whether any member disagrees."""
        decisions = self._pool.decisions(self._members, self._rows)
        return decisions[0].copy(), (decisions != decisions[0]).any(axis=0)

    @cached_property
    def _contested_labels(self) -> np.ndarray:
        return self._labels[self._contenders[0]].astype(self._class_type)

    @cached_property
    def _unanimous_totals(self) -> np.ndarray:
        metric, (decisions, is_contested) = self._pool.data.metric, self._votes
        assert isinstance(metric, DecisionMetric)
        return metric.totals(self._labels[~is_contested], decisions[~is_contested], self._classes)

    @cached_property
    def _truths(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the true class's probability and whether there is one, both (members, rows)."""
        pool, rows = self._pool, self._rows
        truths = np.stack(
            [pool.answers(member).truth[rows] for member in self._members], dtype=float
        )
        covered = pool.covered[self._members].take(rows, axis=1)
        return truths, (covered[:, :1] if (covered == covered[:, :1]).all() else covered) * 1.0

    @cached_property
    def _contenders(self) -> tuple[np.ndarray, list[_Chunk]]:
        """Return the positions of the contested rows, and those rows in chunks.

        A class can win a row only if some member rates it at least as high as the top class of the
        plain mean. That usually leaves a handful of classes.
        """
        contested = np.flatnonzero(self._votes[1])
        rows, classes = self._rows[contested], self._classes
        tables = [self._pool.probabilities(member) for member in self._members]
        can_win, step = np.zeros((len(rows), classes), dtype=bool), _CELLS_AT_ONCE // classes + 1
        for start in range(0, len(rows), step):
            block_rows = rows[start : start + step]
            blocks = [table.take(block_rows, axis=0) for table in tables]
            favourite = np.arange(len(block_rows)) * classes + np.argmax(sum(blocks), axis=1)
            for block, member in zip(blocks, self._members, strict=True):
                threshold = np.where(
                    self._pool.covered[member, block_rows], block.take(favourite), np.inf
                )
                can_win[start : start + step] |= block >= threshold[:, None]

        widths = np.einsum("ij->i", can_win.view(np.uint8), dtype=self._class_type)
        order, chunks, start = widths.argsort(kind="stable"), [], 0
        for width, end in enumerate(np.bincount(widths).cumsum().tolist()):
            while start < end:
                span = slice(start, start := min(start + _CELLS_A_CHUNK // width + 1, end))
                flat = np.flatnonzero(can_win.take(order[span], axis=0)).reshape(-1, width).T
                contenders = np.ascontiguousarray(flat) - np.arange(flat.shape[1]) * classes
                cells = rows[order[span]] * classes + contenders
                values = np.stack([table.take(cells) for table in tables], axis=1)
                chunks.append(_Chunk(span, (classes - contenders).astype(self._class_type), values))
        return contested[order], chunks


def is_tall(pool: Pool) -> bool:
    """Whether the pool has many rows and few members, so that cross-fitting should go by fold.

    Choices on different folds then try mostly the same weightings, and each is scored only once.
    """
    data = pool.data
    return (
        isinstance(data.metric, SummedMetric)
        and len(data) >= _FEWEST_ROWS
        and len(pool) <= min(_MOST_MEMBERS, _MOST_CELLS // (len(data) * len(data.classes)))
    )


def on_fold(pool: Pool, fold: int) -> Mixtures:
    """Return the cached `Mixtures` of all the pool's members on one fold."""
    if fold not in pool.mixtures:
        pool.mixtures[fold] = Mixtures(pool, list(range(len(pool))), pool.data.folds[fold].valid)
    return pool.mixtures[fold]
