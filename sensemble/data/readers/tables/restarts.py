"""Tells apart the clips of a long table whose ids start again, as they may for each subject."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ....core.errors import SensembleError, option
from ....core.hashing import fingerprint
from ...columns import Keys, find_column, holds_fractions
from ...folds.subjects import group_columns, group_kind, is_sure_subject
from ...spelling import commonest_spellings, group_name
from ..reading import Reading
from . import clocks
from .clip_ids import is_likely_clip
from .joining import with_columns
from .table import Table

CLIP = "whole clip id"
"""The column that is added where the table's ids alone do not tell its clips apart."""


def with_unique_clip_ids(table: Table, keys: Keys, reading: Reading) -> tuple[Table, Keys]:
    """If ids start again, add a column of unique ids such as `s1/7`, and set `keys.within`."""
    if keys.legacy_rules:
        return table, keys
    ids, clip_of = table.coded(str(keys.id))
    if "" in ids:  # which is refused with its place later
        return table, keys
    named = _present(table, (reading.keys.like or Keys()).within)
    takes = filter(is_likely_clip, table.columns)
    candidates = [*group_columns(table.columns), *named, *_present(table, reading.facts)]
    within, prefixes = [], [""] * len(ids)
    for column in dict.fromkeys([*candidates, keys.label, *takes]):
        if column is None or column in (keys.id, keys.time):
            continue
        is_group = column != keys.label and (column in named or bool(group_kind(column)))
        if 2 * len(table.columns[column].unique()) > len(table):
            continue  # a signal
        values, codes = table.coded(column)
        if "" in values or not _varies(codes, clip_of) or holds_fractions(values):
            continue
        if is_group and (usual := commonest_spellings(table.text(column), group_name)):
            table = with_columns(table, {column: [usual.get(name, name) for name in values]}, codes)
            values, codes = table.coded(column)
        pairs, part_of = np.unique(clip_of * len(values) + codes, return_inverse=True)
        is_sure = is_group and (column in named or is_sure_subject(column))
        if _starts_again(table, keys, clip_of, part_of, is_group, is_sure):
            clips, which = (part.tolist() for part in np.divmod(pairs, len(values)))
            ids, prefixes = [ids[clip] for clip in clips], [prefixes[clip] for clip in clips]
            for number, value in enumerate(values[code] for code in which):
                if column == keys.label and reading.hides_labels:
                    ids[number] += f"~{fingerprint(value, prefixes[number], ids[number])[:8]}"
                else:
                    prefixes[number] += f"{value}/"
            clip_of = part_of
            within.append(column)
    if keys.time is None and not reading.is_continuous:
        _refuse_unexplained(table, str(keys.id), clip_of, reading)
    if not within:
        return table, keys
    whole = [prefix + id for prefix, id in zip(prefixes, ids, strict=True)]
    return with_columns(table, {CLIP: whole}, clip_of), replace(keys, within=tuple(within))


def _starts_again(
    table: Table,
    keys: Keys,
    clip_of: np.ndarray,
    part_of: np.ndarray,
    is_group: bool,
    is_sure: bool,
) -> bool:
    """Return whether a column cuts the clips into real clips, and not into phases or typos."""
    sizes = np.bincount(part_of)
    if len(sizes) == clip_of.max() + 1 or (sizes == 1).sum() > len(sizes) // 100:
        return False
    is_clip_change, is_part_change = np.diff(clip_of) != 0, np.diff(part_of) != 0
    is_inside = is_part_change & ~is_clip_change
    are_stretches = is_part_change.sum() + 1 == len(sizes)
    if are_stretches and not is_inside.any():  # the id comes back after other clips
        return True
    runs_on = False
    if keys.time is not None:
        times = clocks.parse_times(table, keys.time, clip_of)
        if _repeated(times, clip_of) > max(2 * _repeated(times, part_of), 1):
            return True
        ticks = np.diff(times)
        usual = np.median(ticks[~is_part_change])
        runs_on = bool(((ticks[is_inside] > 0) & (ticks[is_inside] < 2 * usual)).all())
    is_common = len(sizes) >= 1.5 * (clip_of.max() + 1)
    return bool(is_group and are_stretches and is_common and (is_sure or not runs_on))


def _refuse_unexplained(table: Table, id: str, clip_of: np.ndarray, reading: Reading) -> None:
    """Refuse ids that come back in a table without time, as their clips would merge unnoticed."""
    is_change = np.diff(clip_of) != 0
    stretches = int(is_change.sum()) + 1
    if stretches < 1.5 * (clip_of.max() + 1) or 4 * stretches > len(table):
        return
    start = f"{table.origin}: the values of '{id}' come back"
    for column in (reading.keys.like or Keys()).within:
        if find_column("", table.columns, None, [column]) is None:
            raise SensembleError(
                f"{start}, and it lacks the '{column}' that told the training clips apart. Add "
                f"that column, or number all the clips in one and name it with {option('id')}."
            )
    for column in table.columns:
        if len(table.columns[column].unique()) <= stretches:
            codes = table.coded(column)[1]
            if _varies(codes, clip_of) and not np.diff(codes)[~is_change].any():
                raise SensembleError(
                    f"{start} with another '{column}'. If those are other clips, name '{column}' "
                    f"with {option('group')}, or number all the clips in one column and "
                    f"name it with {option('id')}. "
                    f"If not, name the column that orders the frames with {option('time')}."
                )


def _present(table: Table, names: Iterable[str]) -> list[str]:
    return list(filter(None, (find_column("", table.columns, None, [name]) for name in names)))


def _varies(codes: np.ndarray, clip_of: np.ndarray) -> bool:
    some_code = np.zeros(clip_of.max() + 1, dtype=codes.dtype)
    some_code[clip_of] = codes
    return not np.array_equal(some_code[clip_of], codes)


def _repeated(times: np.ndarray, clip_of: np.ndarray) -> int:
    """Count the frames whose clip has had their time before."""
    order = np.lexsort((times, clip_of))
    return int(((np.diff(times[order]) == 0) & (np.diff(clip_of[order]) == 0)).sum())
