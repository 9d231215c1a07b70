"""Finds the column that says which clip a long table's row belongs to."""

import re

import numpy as np

from ....core.errors import SensembleError, option
from ...columns import Keys, find_column, plain_name
from ...folds.subjects import (
    NUMBERED,
    could_be_groups,
    group_columns,
    group_kind,
    is_sure_subject,
    letters_of,
)
from ..reading import Reading
from .clocks import certain_time_column, likely_time_columns
from .table import Table

CLIP_NAMES = ("sequence_id", "series_id", "recording_id", "recording", "clip_id", "sample_id", "id")
_LIKELY = re.compile(
    "(?:trial|take|rep|repetition|attempt|clip|sequence|seq|series|segment|window|sample|instance|"
    f"example|recording){NUMBERED}|id"
)
_FEW_PHASES = 3


def clip_column(table: Table, reading: Reading) -> str | None:
    """Return the column of clip ids, if any. For continuous recordings it may be the subject."""
    like, has_legacy_rules = reading.keys.like or Keys(), reading.keys.has_legacy_rules
    usual = [*filter(None, [like.id]), *CLIP_NAMES]
    column = find_column(table.origin, table.columns, reading.keys.id, usual)
    if reading.keys.id is not None or (column is not None and column == like.id):
        return column
    if column is not None and not _counts_rows(table, column, reading):
        return column
    if reading.sensors and not has_legacy_rules:
        likely = [name for name in _spare(table, reading) if is_likely_clip(name)]
        if len(likely := [name for name in likely if _holds_groups(table, name)]) == 1:
            return likely[0]
    groups = group_columns(table.columns, has_legacy_rules) if reading.is_continuous else []
    return next((name for name in groups if is_sure_subject(name) or _is_mark(table, name)), None)


def is_likely_clip(name: str) -> bool:
    """Return whether a column of this name often numbers clips, as `trial` does."""
    return _LIKELY.fullmatch(letters_of(name)) is not None


def names_a_group(id: str, reading: Reading) -> bool:
    """Return whether the column of clip ids also names subjects or sessions, and so is kept."""
    is_group = group_kind(id) in ("person", "session") and reading.is_continuous
    return is_sure_subject(id) or (is_group and not reading.keys.has_legacy_rules)


def require_one_clip(table: Table, reading: Reading) -> None:
    """Refuse a table that is to be predicted as one clip, but looks like several."""
    has_channels = reading.sensors and all(sensor.channels for sensor in reading.sensors)
    if not has_channels or reading.is_continuous or reading.keys.has_legacy_rules:
        return
    spare = _spare(table, reading)
    time = certain_time_column(table.columns) or next(iter(likely_time_columns(spare)), None)
    ticks = np.diff(table.numbers(time)) if time else np.empty(0)
    is_steady = len(ticks) > 0 and 0 < ticks.max() < 2 * ticks.min()
    for column in spare:
        if _holds_groups(table, column):
            names, codes = table.coded(column)
            never_returns = np.count_nonzero(np.diff(codes)) == len(names) - 1
            could_be_phases = is_steady and len(names) <= _FEW_PHASES
            is_named = is_likely_clip(column) or group_kind(column)
            if is_named or (never_returns and not could_be_phases):
                raise SensembleError(
                    f"{table.origin} would be one clip, but its '{column}' has {len(names):,} "
                    f"values. Give this file itself, and name its column of clips with "
                    f"{option('id')}. "
                    f"If it is one recording, drop '{column}'."
                )


def _spare(table: Table, reading: Reading) -> list[str]:
    """List the columns that the training data does not explain."""
    like = reading.keys.like or Keys()
    channels = (channel for sensor in reading.sensors or () for channel in sensor.channels)
    keys = filter(
        None, [like.label, like.time, reading.keys.label, certain_time_column(table.columns)]
    )
    known = set(map(plain_name, [*channels, *keys, *reading.unused]))
    return [column for column in table.columns if plain_name(column) not in known]


def _holds_groups(table: Table, column: str) -> bool:
    """Return whether a column has several values, each in many rows, and is no measurement."""
    if 2 * len(table.columns[column].unique()) > len(table):
        return False
    names = table.coded(column)[0]
    return "" not in names and could_be_groups(names, len(table))


def _is_mark(table: Table, column: str) -> bool:
    """Return whether a column holds groups and, unlike a signal, seldom changes between rows."""
    if not _holds_groups(table, column):
        return False
    return 4 * int(np.count_nonzero(np.diff(table.coded(column)[1]))) <= len(table)


def _counts_rows(table: Table, column: str, reading: Reading) -> bool:
    """Return whether a column with the name of an id only numbers the frames."""
    if reading.windowing is None:
        is_later_file = reading.sensors and not reading.keys.has_legacy_rules
        return (
            bool(is_later_file or reading.spans)
            and len(table.columns[column].unique()) == len(table) > 1
        )
    names, codes = table.coded(column)
    return bool(np.diff(codes).all()) and len(names) * reading.windowing.frames > len(table) > 1
