"""Gives folds to clips that join a dataset, and leaves the old clips where they are."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...core.ordering import encode
from ..quality.overlaps import Overlap
from ..windows import recording_names, window_starts
from .blocks import ClipSpans
from .fold import GAP, merged_by_duplicates
from .splitter import Ties
from .stratifying import evenest_fold

UNPLACED = -3
"""The fold number of a new clip, until it gets a real one."""


def extended_folds(
    folds: np.ndarray,
    ids: Sequence[str],
    labels: Sequence[str],
    groups: Sequence[str] | None,
    ties: Ties,
    lengths: np.ndarray,
    wished: np.ndarray,
) -> np.ndarray:
    """Replace each UNPLACED in `folds`, so that no group and no frame newly spans two folds.

    A clip goes where its group is, or else where the clips that it shares frames with are, or else
    to its `wished` fold. The rest are dealt. A clip that would join two folds gets GAP.
    """
    is_new, home = folds == UNPLACED, _homes(folds, groups or [""] * len(ids))
    # A recording that was cut into blocks has no single fold, so its new clips are dealt as one.
    is_bound = np.array([bool(groups and len(home[groups[row]]) < 2) for row in range(len(ids))])
    names = [
        f"group {groups[row]}" if groups and (is_bound[row] or is_new[row]) else f"clip {clip}"
        for row, clip in enumerate(ids)
    ]
    units = merged_by_duplicates(names, ties.sets) if ties.sets else names
    choices = [(_homes(folds, names), names), (_homes(folds, units), units)]
    choices.append((_homes(wished, units), units))
    placed = folds.copy()
    for row in np.flatnonzero(is_new).tolist():
        options = (min(homes[keys[row]]) for homes, keys in choices if homes[keys[row]])
        placed[row] = next(options, UNPLACED)
    _deal(placed, encode(labels), encode(units))
    if ties.sets:
        pairs = [Overlap(first, row, 0) for first, *rest in ties.duplicates for row in rest]
        spans = ClipSpans.from_overlaps(ids, lengths, [*ties.overlaps, *pairs])
        _separate(placed, is_new, is_bound, spans, encode(merged_by_duplicates(ids, ties.sets)))
    return placed


def overlaps_of_pieces(ids: Sequence[str], lengths: np.ndarray) -> list[Overlap]:
    """Link the windows or spans whose ids, such as `r1@8`, show that they share frames."""
    starts, recordings = window_starts(ids), encode(recording_names(ids))
    spans, overlaps = ClipSpans.of(recordings, starts, lengths), []
    furthest, *rest = spans.starts.argsort(kind="stable").tolist()
    for row in rest:
        if spans.starts[row] < spans.ends[furthest]:
            overlaps.append(Overlap(furthest, row, int(starts[row] - starts[furthest])))
        furthest = row if spans.ends[row] > spans.ends[furthest] else furthest
    return overlaps


def _homes(folds: np.ndarray, names: Sequence[str]) -> dict[str, set[int]]:
    """Map each name to the folds that its clips are in."""
    homes = defaultdict(set)
    for name, fold in zip(names, folds.tolist(), strict=True):
        if fold not in (GAP, UNPLACED):
            homes[name].add(fold)
    return homes


def _deal(folds: np.ndarray, labels: np.ndarray, units: np.ndarray) -> None:
    """Give each unplaced unit, largest first, the fold that keeps the classes most even."""
    sizes, is_scored = np.bincount(labels), folds >= 0
    held = np.zeros((folds.max() + 1, len(sizes)))
    np.add.at(held, (folds[is_scored], labels[is_scored]), 1)
    rows_of = defaultdict(list)
    for row in np.flatnonzero(folds == UNPLACED).tolist():
        rows_of[units[row]].append(row)
    for unit in sorted(rows_of, key=lambda unit: (-len(rows_of[unit]), unit)):
        added = np.bincount(labels[rows_of[unit]], minlength=len(sizes))
        folds[rows_of[unit]] = fold = evenest_fold(held, added, sizes)
        held[fold] += added


def _separate(
    folds: np.ndarray,
    is_new: np.ndarray,
    is_bound: np.ndarray,
    spans: ClipSpans,
    chains: np.ndarray,
) -> None:
    """Move each new clip that shares frames with another fold: into it, or else out of all."""
    homes = _homes(folds, chains.tolist())
    for chain in (chain for chain in np.unique(chains[is_new]).tolist() if len(homes[chain]) > 1):
        rows = np.flatnonzero(chains == chain)
        rows = rows[spans.starts[rows].argsort(kind="stable")]
        starts, ends, is_settled = spans.starts[rows], spans.ends[rows], ~is_new[rows]
        for place in np.flatnonzero(is_new[rows]):
            meets = is_settled & (starts < ends[place]) & (ends > starts[place])
            near = set(folds[rows[meets]].tolist()) - {GAP}
            if is_bound[row := rows[place]] or not near:
                near.add(int(folds[row]))
            folds[row], is_settled[place] = near.pop() if len(near) == 1 else GAP, True
