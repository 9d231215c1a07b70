"""Finds the clips that were cut from one recording and share some of its frames.

Of two overlapping windows, the later one starts inside the earlier one. So each clip is keyed by a
hash of its "opening", which is its first frames that are too varied to recur by chance, and one
scan of all the frames looks for those keys. Memory grows with the number of clips, while the
frames' hashes are kept on disk.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from tempfile import SpooledTemporaryFile
from typing import NamedTuple
from weakref import finalize

import numpy as np

from ..clips import Clip

_VALUES_AT_ONCE = 2**18
_BITS_OF_AN_OPENING, _MOST_BITS_A_FRAME = 40, 20
_HEAD_SIZES = (0, 16, 128, 1024)
_RUN_LENGTHS = (4, 8, 16, 32)
_MOST_CHANNELS = 8
_FILTER_BITS = 22
_OPENING = np.dtype([("key", "u8"), ("row", "i8"), ("end", "i8"), ("length", "i8")])
"""An opening has a hash, its clip's row, the index of its last frame, and its length."""


class Overlap(NamedTuple):
    """The rows of two clips that share frames."""

    earlier: int
    later: int
    offset: int
    """The frame of the earlier clip at which the later one starts."""


class FrameHashes:
    """Hashes the clips of one split as they are stored, and then finds which of them overlap."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(2**22)  # noqa: SIM115
        finalize(self, self._file.close)
        self._waiting, self._waiting_values = list[Clip](), 0
        self._lengths, self._parts = list[int](), [np.empty(0, _OPENING)]

    def add(self, clip: Clip) -> None:
        """Queue the next clip to be hashed."""
        self._waiting.append(clip)
        self._waiting_values += sum(values.size for values in clip.values())
        if self._waiting_values >= _VALUES_AT_ONCE:
            self._hash_waiting()

    def overlaps(self) -> list[Overlap]:
        """Link each clip to the nearest one that it starts in, which chains a recording."""
        openings = self._openings
        is_first = _differs(openings["key"])
        leaders = openings[is_first][is_first.cumsum() - 1]
        rows = leaders["row"], openings["row"], leaders["end"], openings["end"]
        alike = self._confirmed(self, *(column[~is_first] for column in rows))
        return alike + self._holding(self, openings[is_first], least_offset=1)

    def rows_overlapping(self, other: "FrameHashes") -> list[int]:
        """List the clips here that share frames with some clip of another split."""
        rows = {overlap.earlier for overlap in self._holding(other, other._leaders())}
        keys = self._openings["key"]
        inside = [overlap.later for overlap in other._holding(self, self._leaders())]
        is_inside = np.isin(keys, keys[np.isin(self._openings["row"], inside)])
        return sorted(rows.union(self._openings["row"][is_inside].tolist()))

    @cached_property
    def _openings(self) -> np.ndarray:
        """Return the openings sorted by key, and within a key by how early the clip starts."""
        self._hash_waiting()
        openings = np.concatenate(self._parts)
        return openings[np.lexsort((-openings["end"], openings["key"]))]

    @cached_property
    def _starts(self) -> np.ndarray:
        self._hash_waiting()
        return np.cumsum([0, *self._lengths])

    def _leaders(self) -> np.ndarray:
        return self._openings[_differs(self._openings["key"])]

    def _hash_waiting(self) -> None:
        clips, self._waiting, self._waiting_values = self._waiting, [], 0
        if not clips or not (names := sorted(clips[0])):
            return
        sensors = [np.concatenate([clip[name] for clip in clips]) for name in names]
        frames = np.hstack([values.reshape(len(values), -1) for values in sensors], dtype="f4")
        frames[~np.isfinite(frames)] = 0
        weights = _mixed(np.arange(1, frames.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
        hashes = _mixed(np.einsum("ij,j->i", np.ascontiguousarray(frames).view("u4"), weights))
        lengths = [len(clip[names[0]]) for clip in clips]
        openings = _find_openings(frames, hashes, np.cumsum([0, *lengths]))
        openings["row"] += len(self._lengths)
        self._parts.append(openings)
        self._lengths += lengths
        self._file.write(hashes.tobytes())

    def _read(self, start: int, end: int) -> np.ndarray:
        self._file.seek(8 * start)
        return np.frombuffer(self._file.read(8 * (end - start)), np.uint64)

    def _holding(
        self, owner: "FrameHashes", openings: np.ndarray, least_offset: int = 0
    ) -> list[Overlap]:
        """For each of the owner's openings, find the clip here that holds it the soonest."""
        if not len(openings):
            return []
        keys, lengths = openings["key"].copy(), set(np.unique(openings["length"]).tolist())
        shift, may_be_key = np.uint64(64 - _FILTER_BITS), np.zeros(2**_FILTER_BITS, dtype=bool)
        may_be_key[keys >> shift] = True
        count, nowhere = len(self._starts), np.iinfo(np.int64).max
        best = np.full(len(keys), nowhere)  # a place and a row in one number
        marks = self._starts.searchsorted(np.arange(0, self._starts[-1], _VALUES_AT_ONCE))
        for first, last in pairwise(np.unique([*marks, count - 1]).tolist()):
            starts = self._starts[first : last + 1] - self._starts[first]
            hashes = self._read(self._starts[first], self._starts[last])
            moves = _moves(hashes, starts)
            for length, runs in _runs(hashes[moves], lengths):
                hits = np.flatnonzero(may_be_key[runs >> shift])
                which = keys.searchsorted(runs[hits]).clip(max=len(keys) - 1)
                clips = starts.searchsorted(moves[hits], side="right") - 1
                ends = moves[hits + length - 1]
                places, rows = ends - starts[clips], clips + first
                fits = (keys[which] == runs[hits]) & (ends < starts[clips + 1])
                fits &= places >= openings["end"][which] + least_offset
                fits &= (rows != openings["row"][which]) | (owner is not self)
                np.minimum.at(best, which[fits], (places * count + rows)[fits])
        openings, (places, rows) = openings[best < nowhere], np.divmod(best[best < nowhere], count)
        return self._confirmed(owner, rows, openings["row"], places, openings["end"])

    def _confirmed(self, owner: "FrameHashes", *columns: np.ndarray) -> list[Overlap]:
        """Keep the pairs that agree in the whole opening, and in most frames where they meet."""
        overlaps, here, there = [], self._starts.tolist(), owner._starts.tolist()
        for earlier, later, place, end in zip(*(part.tolist() for part in columns), strict=True):
            start = here[earlier] + place - end
            size = min(here[earlier + 1] - start, there[later + 1] - there[later])
            same = self._read(start, start + size) == owner._read(there[later], there[later] + size)
            if same[: end + 1].all() and 2 * np.count_nonzero(same) > size:
                overlaps.append(Overlap(earlier, later, place - end))
        return overlaps


def _find_openings(frames: np.ndarray, hashes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the openings of the clips that have one. Flat and coarse clips have none."""
    moves = _moves(hashes, starts)
    bounds = moves.searchsorted(starts)
    counts, sizes = np.diff(bounds), np.zeros(len(starts) - 1, dtype=np.int64)
    for tried, size in pairwise(_HEAD_SIZES):  # most clips need only their first few frames
        if len(rows := np.flatnonzero((sizes == 0) & (counts > max(tried, _RUN_LENGTHS[0] - 1)))):
            head = moves[bounds[rows, None] + np.minimum(np.arange(size), counts[rows, None] - 1)]
            is_enough = _bits(frames[head], hashes[head]).cumsum(axis=1) >= _BITS_OF_AN_OPENING
            sizes[rows] = np.where(is_enough[:, -1], is_enough.argmax(axis=1) + 3, 0)
    rows = np.flatnonzero(sizes)
    openings, last = np.zeros(len(rows), _OPENING), bounds[rows] + sizes[rows] - 1
    openings["row"], openings["end"] = rows, moves[last] - starts[rows]
    fitting = np.searchsorted(_RUN_LENGTHS, sizes[rows], side="right") - 1
    openings["length"] = np.take(_RUN_LENGTHS, fitting)
    for length, runs in _runs(hashes[moves], set(np.unique(openings["length"]).tolist())):
        has_it = openings["length"] == length
        openings["key"][has_it] = runs[last[has_it] - length + 1]
    return openings


def _bits(values: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Estimate from below how much each frame tells, given the two before it.

    That is how far it is from their straight line, in the finest step that its clip shows. A frame
    that the clip has had before tells nothing. (clips, frames, channels) -> (clips, frames - 2)
    """
    step = -(-values.shape[2] // _MOST_CHANNELS)
    values = np.add.reduceat(values, np.arange(0, values.shape[2], step), axis=2, dtype=np.float64)
    gaps = np.diff(np.sort(values, axis=1), axis=1)
    rounding = 1e-6 * np.abs(values).max(axis=1, keepdims=True)
    finest = np.where(gaps > rounding, gaps, np.inf).min(axis=1, keepdims=True)
    bits = (np.frexp(1.01 + np.abs(np.diff(values, 2, axis=1)) / finest)[1] - 1).sum(axis=2)
    order = hashes.argsort(axis=1, kind="stable")
    is_new = np.ones(hashes.shape, dtype=bool)
    differs = np.diff(np.take_along_axis(hashes, order, axis=1), axis=1) != 0
    np.put_along_axis(is_new, order[:, 1:], differs, axis=1)
    return np.minimum(bits, _MOST_BITS_A_FRAME) * is_new[:, 2:]


def _moves(hashes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the indices of the frames that start a clip, or differ from the frame before."""
    is_move = _differs(hashes)
    is_move[starts[starts < len(hashes)]] = True
    return np.flatnonzero(is_move)


def _runs(hashes: np.ndarray, lengths: set[int]) -> Iterator[tuple[int, np.ndarray]]:
    """For each of these powers of two, yield a hash of the run that starts at each frame."""
    length = 1
    while length < max(lengths, default=0):
        hashes, length = _mixed(hashes[:-length]) + hashes[length:], 2 * length
        if length in lengths:
            yield length, hashes


def _differs(values: np.ndarray) -> np.ndarray:
    """Return for each value whether it is the first, or differs from the one before."""
    differs = np.ones(len(values), dtype=bool)
    differs[1:] = values[1:] != values[:-1]
    return differs


def _mixed(values: np.ndarray) -> np.ndarray:
    """Scramble 64-bit numbers, so that each bit affects all the others."""
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        values = (values ^ (values >> np.uint64(31))) * np.uint64(factor)
    return values
