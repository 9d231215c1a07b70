"""Scoring many weightings of the same members at once."""

import numpy as np

from sensemble.core.metrics import DecisionMetric, LogLoss
from sensemble.ensemble.pool import Pool

_CELLS_AT_ONCE = 2**20


class Mixtures:
    """Weightings are mixtures × members. Each must have a member that predicted each row."""

    def __init__(self, pool: Pool, members: list[int], rows: np.ndarray) -> None:
        self._pool, self._members, self._rows = pool, members, rows
        self._labels = pool.data.labels[rows]
        decisions = pool.decisions(members, rows)
        self._first = decisions[0]
        self._contested = np.flatnonzero((decisions != decisions[0]).any(axis=0))
        self._chunks: list[tuple[np.ndarray, np.ndarray, np.ndarray]] | None = None

    def decisions(self, weightings: np.ndarray) -> np.ndarray:
        """mixtures × rows. Where all the members agree, so does every mixture of them."""
        weightings = weightings.astype(np.float32)
        decisions = np.tile(self._first, (len(weightings), 1))
        for rows, classes, values in self._contenders():
            batch = max(1, _CELLS_AT_ONCE // classes.size)
            for start in range(0, len(weightings), batch):
                mixed = (weightings[start : start + batch] @ values).reshape(-1, *classes.shape)
                winners = classes[np.arange(len(rows)), mixed.argmax(axis=2)]
                decisions[start : start + batch, rows] = winners
        return decisions

    def scores(self, weightings: np.ndarray, decisions: np.ndarray | None = None) -> np.ndarray:
        """One for each mixture. Pass their `decisions` if you have them already."""
        pool, metric, members, rows = self._pool, self._pool.data.metric, self._members, self._rows
        if isinstance(metric, DecisionMetric):
            decisions = self.decisions(weightings) if decisions is None else decisions
            classes = len(pool.data.classes)
            return np.array([metric.of_decisions(self._labels, row, classes) for row in decisions])
        if isinstance(metric, LogLoss):
            truth = np.stack([pool.answers(member).truth[rows] for member in members])
            covered = pool.covered[members][:, rows].astype(np.float32)
            return np.array([metric.surprise(w @ truth / (w @ covered)).mean() for w in weightings])
        weights = np.zeros((len(weightings), len(pool)))
        weights[:, members] = weightings
        return np.array([metric(self._labels, pool.mix(row, rows)[1]) for row in weights])

    def _contenders(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Contested rows in chunks: their positions, the classes that can win, and members × cells.

        A class can win a row only if some member rates it at least as high as the row's favourite.
        That usually leaves a handful of classes.
        """
        if self._chunks is None:
            rows = self._rows[self._contested]
            tables = [self._pool.probabilities(member) for member in self._members]
            favourite = sum(table[rows] for table in tables).argmax(axis=1)  # type: ignore[union-attr]
            can_win = np.zeros((len(rows), tables[0].shape[1]), dtype=bool)
            for table, member in zip(tables, self._members, strict=True):
                voted = self._pool.covered[member, rows, None]
                can_win |= voted & (table[rows] >= table[rows, favourite][:, None])
            self._chunks, by_width = [], can_win.sum(axis=1).argsort()
            for start in range(0, len(rows), 256):
                chunk = by_width[start : start + 256]
                width = can_win[chunk[-1]].sum()
                classes = (~can_win[chunk]).argsort(axis=1, kind="stable")[:, :width]
                values = np.stack([table[rows[chunk, None], classes].ravel() for table in tables])
                self._chunks.append((self._contested[chunk], classes, values))
        return self._chunks
