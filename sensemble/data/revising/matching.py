"""Tells which clips of a file the parent already has, and finds free ids for the others."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.errors import SensembleError, listing
from ...scoring.predictions import positions
from ..clips import Clips
from ..dataset import Dataset
from ..quality.copies import NO_ROW, is_copy, most_similar, originals
from ..source import Source

_FEWEST_EDITED = 3
"""Fewer clips than this may resemble the parent's clips of the same ids by chance."""


@dataclass(frozen=True)
class Matching:
    """How a file's clips relate to the parent's. Each array has a parent's row or NO_ROW."""

    same: np.ndarray
    """The old clip that each clip is."""
    copied: np.ndarray
    """The old clip whose values each clip repeats, even if it is added as a clip of its own."""


def match(source: Source, clips: Clips, parent: Dataset) -> Matching:
    """Match by id and values. A file that repeats most old clips is matched by values alone."""
    by_id, is_numbered = positions(clips.ids, parent.ids), has_row_numbers(source)
    if not parent.clips.sensors:
        if is_numbered:
            raise SensembleError(
                f"{source.origin} has neither ids nor sensors, so its rows cannot be told from "
                f"those of '{parent.name}'. Add a column 'id', and give new rows ids of their own."
            )
        return Matching(by_id, np.full(len(clips), NO_ROW))
    old = parent.clips
    copied, same = originals(clips, old), np.full(len(clips), NO_ROW)
    repeated = {old.digests[row] for row in copied[copied != NO_ROW]}
    is_whole = 2 * sum(digest in repeated for digest in old.digests) > len(old)
    for row in np.flatnonzero((by_id != NO_ROW) & (is_whole or not is_numbered)).tolist():
        if by_id[row] == copied[row] or is_copy(clips[row], old[by_id[row]]):
            same[row] = by_id[row]
    if is_whole:
        _match_renumbered(same, copied, clips, old)

    clashes = np.flatnonzero((same == NO_ROW) & (by_id != NO_ROW) & ~np.isin(by_id, same))
    clashes = clashes[copied[clashes] == NO_ROW]
    edited = clashes[most_similar(clips, clashes, old)[:, 0] == by_id[clashes]]
    if is_whole and not is_numbered and 2 * np.count_nonzero(same == by_id) > len(old):
        edited = clashes  # the file keeps the parent's ids, so these are no new clips
    if len(edited) >= (1 if is_whole else max(_FEWEST_EDITED, len(clashes) / 2)):
        raise SensembleError(
            f"{source.origin} has other values than '{parent.name}' for the clips "
            f"{listing(clips.ids[edited])}. A child keeps its parent's clips as they are. If these "
            "are new clips, give them ids of their own. If they replace the old ones, add the file "
            "as a dataset without a parent."
        )
    return Matching(same, copied)


def has_row_numbers(source: Source) -> bool:
    """Return whether the ids only count the clips, because the file names none."""
    return source.keys.id is None and all(clip == str(row) for row, clip in enumerate(source.ids))


def free_ids(ids: Sequence[str], are_row_numbers: bool, parent: Dataset, name: str) -> list[str]:
    """Give new clips ids that no old clip has: by counting on, or with `name` in front."""
    taken = set(parent.ids.tolist())
    if are_row_numbers:
        first = 1 + max((int(clip) for clip in taken if clip.isdecimal()), default=-1)
        return [str(first + row) for row in range(len(ids))]
    while not taken.isdisjoint(ids):
        ids = [f"{name}/{clip}" for clip in ids]
    return list(ids)


def _match_renumbered(same: np.ndarray, copied: np.ndarray, clips: Clips, old: Clips) -> None:
    """Let each old clip that no id matched be one of its copies, an exact one if possible."""
    waiting = defaultdict(list)
    for row in np.setdiff1d(np.arange(len(old)), same)[::-1].tolist():
        waiting[old.digests[row]].append(row)
    rows = np.flatnonzero((same == NO_ROW) & (copied != NO_ROW)).tolist()
    for row in sorted(rows, key=lambda row: clips.digests[row] != old.digests[copied[row]]):
        if unclaimed := waiting[old.digests[copied[row]]]:
            same[row] = unclaimed.pop()
