"""Reads a table, choosing a reader by the columns that it has."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.errors import SensembleError, option
from ..source import Source
from . import asl, cmi, index_table
from .formats import stem
from .label_table import read_labels, without_repeated_headers
from .long_table import is_long, read_long_table
from .reading import Reading
from .recordings import read_recordings
from .tables import clocks, takes
from .tables.clip_ids import clip_column
from .tables.sensor_names import infer_sensors
from .tables.sensor_rows import with_sensors_joined
from .tables.table import Table
from .wide_table import channels_of, is_stated, read_wide_table


class TableLayout(NamedTuple):
    """A kind of table that is recognised by its columns."""

    recognises: Callable[[Table], bool]
    read: Callable[[Table, Sequence[Path], Reading], Source]
    """Takes the table, the files that it came from (if any), and the user's options."""
    opens_files: bool = False
    """Such a layout is never used for a table in memory, which may have been posted to a server."""
    can_be_concatenated: bool = False
    """Whether several such files are joined into one table before they are read."""


LAYOUTS = (
    TableLayout(asl.is_asl_index, asl.read_asl_index, opens_files=True),
    TableLayout(asl.is_asl_clip, asl.read_asl_clip),
    TableLayout(cmi.is_cmi, cmi.read_cmi, can_be_concatenated=True),
    TableLayout(index_table.is_index, index_table.read_index, opens_files=True),
)
"""These are tried in order. Any other table has one row for each frame, or for each sample."""


def read_any_table(table: Table, paths: Sequence[Path], reading: Reading) -> Source:
    """Read a table in whichever layout it has. `paths` are the files that it came from, if any."""
    for layout in LAYOUTS:
        if (paths or not layout.opens_files) and layout.recognises(table):
            return layout.read(table, paths, reading)
    table = with_sensors_joined(table, reading)
    has_frames = is_long(table, reading)
    if (is_stated(table) or not has_frames or reading.sensors) and (
        channels := channels_of(table, reading)
    ):
        return read_wide_table(table, channels, reading)
    if has_frames and clip_column(table, reading):
        return read_long_table(table, reading)
    if (has_frames and reading.takes_one_recording) or _has_takes(table, reading):
        name = stem(paths[0].name) if paths else "0"
        return read_recordings(table.origin, [table], [name], None, {}, reading)
    if has_frames:
        return read_long_table(table, reading)  # which says what it lacks
    if table.is_numbered:
        raise SensembleError(
            f"{table.origin} has no header, and {len(table):,} rows of {len(table.columns)} "
            f"columns. If a row is a clip, name its label and one frame's channels in their order, "
            f"as in {option('columns', 'label,x,y')}. If a row is a frame, name all the columns "
            f"or only the labels ({option('label', _likeliest_label(table))}), and add "
            f"{option('window')}."
        )
    source = read_labels(without_repeated_headers(table, reading.keys), reading.keys)
    if reading.sensors is None and may_be_frames(table, reading):
        note = (
            "No column was read as a signal, so nothing can be trained. If a row is a frame, name "
            f"the column of clips with {option('id')}, or cut clips with {option('window')}. If a "
            f"row is a clip, name its label and one frame's channels with {option('columns')}."
        )
        return replace(source, notes=[note])
    return source


def is_read_alone(table: Table, reading: Reading) -> bool:
    """Return whether several files like this one are each a dataset, and no parts of a table."""
    is_special = any(
        layout.recognises(table) for layout in LAYOUTS if not layout.can_be_concatenated
    )
    return is_special or (not is_long(table, reading) and bool(channels_of(table, reading)))


def may_be_frames(table: Table, reading: Reading) -> bool:
    """Return whether a table without ids for its rows has columns that are named like signals."""
    has_ids = reading.keys.find(table.origin, table.columns).id is not None
    return not (has_ids or reading.keys.has_legacy_rules) and bool(infer_sensors(table.columns))


def _likeliest_label(table: Table) -> str:
    """Return the first column of text, or else the one near an edge with the fewest values."""
    columns = [*table.columns]
    near_an_edge = dict.fromkeys([*columns[::-1][:3], *columns[:3]])
    counts = {name: len(table.columns[name].unique()) for name in near_an_edge}
    texts = (name for name in counts if 2 * len(table.parsed(name)[1]) > len(table))
    return next(texts, min(counts, key=lambda name: (counts[name] < 2, counts[name])))


def _has_takes(table: Table, reading: Reading) -> bool:
    """Return whether empty lines or a clock that starts again divide the rows into clips."""
    if not may_be_frames(table, reading):
        return False
    one_clip = np.zeros(len(table), np.int64)
    time = clocks.clock_of_recording(table, reading)
    times = None if time is None else clocks.parse_times(table, time, one_clip)
    has_restarts = times is not None and len(takes.restarts(times, one_clip)) > 0
    return has_restarts or takes.are_takes(takes.pauses(table, times), one_clip)
