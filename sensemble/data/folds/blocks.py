"""Draws folds that are blocks of time, for classes that have only one recording."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.ordering import encode
from ..quality.overlaps import Overlap
from .fold import GAP


@dataclass(frozen=True)
class ClipSpans:
    """Each clip's first and last frame, with the recordings laid end to end in order of name."""

    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, recordings: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> "ClipSpans":
        """Build a timeline from each clip's recording number, first frame in it, and length."""
        starts, lengths = starts - starts.min(), np.maximum(lengths, 1)
        starts = starts + recordings * (starts + lengths).max()
        return cls(starts, starts + lengths)

    @classmethod
    def from_overlaps(
        cls, ids: Sequence[str], lengths: np.ndarray, overlaps: Sequence[Overlap]
    ) -> "ClipSpans":
        """Chain overlapping clips into recordings. Other clips are placed in order of id."""
        neighbours = defaultdict(list)
        for earlier, later, offset in overlaps:
            neighbours[earlier].append((later, offset))
            neighbours[later].append((earlier, -offset))
        recordings, starts = np.full(len(ids), -1), np.zeros(len(ids), dtype=np.int64)
        for number, first in enumerate(encode(ids).argsort().tolist()):
            waiting = [(first, 0)]
            while waiting:
                row, start = waiting.pop()
                if recordings[row] < 0:
                    recordings[row], starts[row] = number, start
                    waiting += [(other, start + offset) for other, offset in neighbours[row]]
        return cls.of(recordings, starts, lengths)

    def __getitem__(self, rows: np.ndarray) -> "ClipSpans":
        return ClipSpans(self.starts[rows], self.ends[rows])


def blocks_of_time(
    timeline: ClipSpans, labels: np.ndarray, groups: np.ndarray, count: int
) -> np.ndarray:
    """Return each clip's fold, or GAP where it would share frames with another fold.

    Either each group or each class is cut into blocks, whichever puts more classes in each fold.
    """

    def merit(folds: np.ndarray) -> tuple[int, int]:
        is_scored = folds != GAP
        return len(np.unique((labels * count + folds)[is_scored])), int(is_scored.sum())

    order = np.lexsort((labels, timeline.ends, timeline.starts))
    plans = (_cut(timeline, order, parts, count) for parts in (groups, labels))
    return max((_with_gaps(timeline, order, folds) for folds in plans), key=merit)


def _cut(timeline: ClipSpans, order: np.ndarray, parts: np.ndarray, count: int) -> np.ndarray:
    """Cut each part into blocks that are equally long once the gaps are taken out."""
    folds, order = np.empty(len(order), dtype=np.int64), order[parts[order].argsort(kind="stable")]
    for rows in np.split(order, np.flatnonzero(np.diff(parts[order])) + 1):
        places = np.arange(len(rows))
        overlapped = timeline.starts[rows].searchsorted(timeline.ends[rows]) - places - 1
        gap = int(np.ceil(np.median(overlapped)))
        blocks = min(count, (len(rows) + gap) // (1 + gap))
        folds[rows] = (places + gap) * blocks // (len(rows) + gap)
    return folds


def _with_gaps(timeline: ClipSpans, order: np.ndarray, folds: np.ndarray) -> np.ndarray:
    current, reach = GAP, 0
    columns = (order, folds[order], timeline.starts[order], timeline.ends[order])
    for row, fold, start, end in zip(*(column.tolist() for column in columns), strict=True):
        if fold == current or start >= reach:
            current, reach = fold, max(reach, end)
        else:
            folds[row] = GAP
    return folds
