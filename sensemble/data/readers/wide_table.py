"""Reads a wide table, which has one row for each clip and columns such as `x0, y0, x1, y1`."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from ...core.errors import SensembleError, option
from ..columns import plain_name
from ..source import Source
from .arrays.axes import roughness
from .arrays.by_channel import sensors_and_clips
from .label_table import read_labels
from .reading import Reading
from .tables.column_names import FRAME_MARK
from .tables.joining import without_columns
from .tables.table import Table

_WITH_FRAME = re.compile(r"(?P<before>.*?)[_ .-]?(?P<frame>\d+)(?P<after>\D*)")
_FEWEST_FRAMES, _LONG_RUN, _ROWS_COMPARED = 6, 8, 2000

Channels = dict[str, list[str]]
"""Maps each channel to its columns, in the order of the frames."""


def is_stated(table: Table) -> bool:
    """Return whether the option `columns` made each row a clip."""
    return any(FRAME_MARK in column for column in table.columns)


def channels_of(table: Table, reading: Reading) -> Channels:
    """Find the channels if each row is a clip. The result is empty if rows are something else."""
    stated, keys = is_stated(table), reading.keys.find(table.origin, table.columns)
    frames = defaultdict[str, dict[int, str]](dict)
    for column in table.columns:
        if stated and FRAME_MARK in column:
            name, _, frame = column.rpartition(FRAME_MARK)
            frames[name][int(frame)] = column
        elif not stated and column != keys.label and (parts := _WITH_FRAME.fullmatch(column)):
            name = (parts["before"] + parts["after"]).strip("_ .-") or "values"
            frames[name][int(parts["frame"])] = column
    longest = max(map(len, frames.values()), default=0)
    channels = {
        name: [columns[frame] for frame in sorted(columns)]
        for name, columns in frames.items()
        if len(columns) == longest
    }
    if stated or not channels:
        return channels
    if reading.sensors is not None:
        needed = {plain_name(name) for sensor in reading.sensors for name in sensor.channels}
        is_lone = len(channels) == 1 and [sensor.shape for sensor in reading.sensors] == [(1,)]
        has_all = needed <= set(map(plain_name, channels)) if needed else is_lone
        return channels if has_all and longest > 1 else {}
    is_possible = longest >= _FEWEST_FRAMES and keys.label and not reading.keys.has_legacy_rules
    if not is_possible or reading.is_continuous or reading.keys.time:
        return {}
    if not _rows_are_clips(table, channels, keys.id, str(keys.label)):
        return {}
    if short := [name for name in frames if longest / 2 < len(frames[name]) < longest]:
        raise SensembleError(
            f"{table.origin} has {longest} columns for '{next(iter(channels))}', and "
            f"{len(frames[short[0]])} for '{short[0]}'. Give every channel a column for each frame."
        )
    return channels


def read_wide_table(table: Table, channels: Channels, reading: Reading) -> Source:
    """Read the channels' columns as frames, and the others as the id, the label and metadata."""
    facts = without_columns(table, (column for columns in channels.values() for column in columns))
    source = read_labels(facts, reading.keys)
    values = {name: _matrix(table, columns) for name, columns in channels.items()}
    sensors, clips = sensors_and_clips(table.origin, values, reading)
    first, *_, last = next(iter(channels.values()))
    note = (
        f"Read each row as a clip, with the frames '{first}' to '{last}'. If each row is a frame "
        f"of a long recording, cut that into clips with {option('window')}."
    )
    is_guess = reading.sensors is None and not is_stated(table)
    return replace(source, sensors=sensors, clips=clips, notes=[note] * is_guess)


def _matrix(table: Table, columns: list[str]) -> np.ndarray:
    values = np.empty((len(table), len(columns)), np.float32, order="F")
    for frame, column in enumerate(columns):
        values[:, frame], text = table.parsed(column)
        if len(text):
            file, row = table.place(int(text[0]))
            raise SensembleError(
                f"{file} has the text '{table.columns[column][text[0]]}' in the numeric column "
                f"'{column}' ({row}). Empty the cell or mend it."
            )
    return values


def _rows_are_clips(table: Table, channels: Channels, id: str | None, label: str) -> bool:
    """Tell clips from the frames of a recording, whose label seldom changes from row to row."""
    columns = next(iter(channels.values()))
    numbers, text = table.parsed(columns[0])
    are_numbers = np.count_nonzero(~np.isnan(numbers)) > len(text)
    if not are_numbers or (id and len(table.columns[id].unique()) < len(table)):
        return False
    runs = 1 + np.count_nonzero(np.diff(table.coded(label)[1]))
    if len(table) < _LONG_RUN * runs:
        return True
    values = _matrix(table, columns[:200])[:_ROWS_COMPARED]
    return roughness(values, 1) < 0.8 * roughness(values, 0)
