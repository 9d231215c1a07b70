"""Finds new clips that share a stretch with known ones, even after rounding or a change of unit.

The new clips are cut into short tiles, and every stretch of that length in the known clips votes
for the tile that it most resembles. The pairs of clips with the most votes are compared in full.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..clips import Clips
from .copies import is_copy, side_by_side
from .overlaps import FrameHashes, Overlap
from .rescaled import comparable

_TILE, _CHANNELS, _SKETCH_SIZE = 16, 3, 10
_FARTHEST, _CANDIDATES = 0.15, 3
_CLIPS_TO_CHOOSE_CHANNELS, _FRAMES_AT_ONCE = 50, 2**15


def overlapping(new: Clips, known: Clips, rows: np.ndarray) -> np.ndarray:
    """List those of these new rows that share frames with some known clip, exactly or nearly."""
    new_hashes, known_hashes = FrameHashes(), FrameHashes()
    for hashes, clips in ((new_hashes, new), (known_hashes, known)):
        for row in range(len(clips)):
            hashes.add(comparable(clips[row]))
    exact = np.intersect1d(rows, new_hashes.rows_overlapping(known_hashes))
    near = [overlap.later for overlap in near_overlaps(new, known, np.setdiff1d(rows, exact))]
    return np.union1d(exact, near).astype(np.int64)


def near_overlaps(new: Clips, known: Clips, rows: np.ndarray) -> Iterator[Overlap]:
    """Yield (known row, new row, offset). The offset is negative if the new clip starts first."""
    from scipy.spatial import KDTree

    if not len(rows := rows[new.lengths[rows] >= _TILE]):
        return
    channels = _liveliest_channels(new, rows)
    tiles = [
        np.concatenate(part) for part in zip(*_sketches(new, rows, channels, _TILE), strict=True)
    ]
    if not len(tiles[0]):
        return
    tree, votes = (
        KDTree(tiles[0]),
        defaultdict[int, dict[tuple[int, int], float]](lambda: defaultdict(float)),
    )
    for sketches, owners, starts in _sketches(known, np.arange(len(known)), channels, 1):
        distances, nearest = tree.query(sketches, distance_upper_bound=_FARTHEST)
        is_near = np.isfinite(distances)
        nearest = nearest[is_near]
        columns = tiles[1][nearest], owners[is_near], starts[is_near] - tiles[2][nearest]
        for row, other, offset, distance in zip(
            *(column.tolist() for column in columns), distances[is_near], strict=True
        ):
            votes[row][other, offset] += 1 - distance / _FARTHEST
    for row, tally in sorted(votes.items()):
        for other, offset in sorted(tally, key=tally.__getitem__, reverse=True)[:_CANDIDATES]:
            start, end = max(offset, 0), min(known.lengths[other], offset + new.lengths[row])
            here = {
                name: values[start - offset : end - offset] for name, values in new[row].items()
            }
            if is_copy(here, {name: values[start:end] for name, values in known[other].items()}):
                yield Overlap(other, row, offset)


def _liveliest_channels(clips: Clips, rows: np.ndarray) -> np.ndarray:
    """Choose the channels that change most often, since rounding has harmed those least."""
    sample = rows[:: -(-len(rows) // _CLIPS_TO_CHOOSE_CHANNELS)].tolist()
    steps = (np.abs(np.diff(side_by_side(clips[row]), axis=0)) for row in sample)
    changes = np.sum([(step > 0).sum(axis=0) for step in steps], axis=0)
    return (-changes).argsort(kind="stable")[:_CHANNELS]


def _sketches(
    clips: Clips, rows: np.ndarray, channels: np.ndarray, stride: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield batches of stretches that are not flat: their sketches, rows and first frames."""
    size = len(channels) * (_TILE - 1)
    projection = np.linalg.qr(np.random.default_rng(0).normal(size=(size, _SKETCH_SIZE)))[0]
    projection *= np.sqrt((_TILE - 1) / _SKETCH_SIZE)  # which gives a sketch a length of about 1
    rows = rows[clips.lengths[rows] >= _TILE]
    batches = clips.lengths[rows].cumsum() // _FRAMES_AT_ONCE
    for batch in np.split(rows, np.flatnonzero(np.diff(batches)) + 1) if len(rows) else ():
        steps = (np.diff(side_by_side(clips[row])[:, channels], axis=0) for row in batch.tolist())
        parts = [sliding_window_view(step, _TILE - 1, axis=0)[::stride] for step in steps]
        stretches = np.nan_to_num(np.concatenate(parts))  # (stretches, channels, steps)
        norms = np.linalg.norm(stretches, axis=2, keepdims=True)
        sketches = (stretches / norms.clip(min=1e-30)).reshape(-1, size) @ projection
        owners = np.repeat(batch, list(map(len, parts)))
        starts = np.concatenate([stride * np.arange(len(part)) for part in parts])
        is_lively = norms.any(axis=(1, 2))
        yield sketches[is_lively], owners[is_lively], starts[is_lively]
