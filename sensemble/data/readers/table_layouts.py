"""Reads CSV and Parquet tables, choosing a reader by the columns that they have."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..source import Source
from . import asl, cmi, recordings
from .label_table import read_labels, without_repeated_headers
from .long_table import is_long, read_long_table
from .reading import Reading
from .tables.clip_ids import clip_column, names_a_group
from .tables.joining import (
    concat_sources,
    concat_tables,
    part_of_row,
    short_names,
    with_columns,
)
from .tables.table import Table
from .tables.table_files import SUFFIXES, read_table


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
    TableLayout(recordings.is_index, recordings.read_index, opens_files=True),
)
"""These are tried in order. Any other table has one row for each frame, or for each sample."""


def recognises(path: Path) -> bool:
    """Return whether `path` is named like a CSV or Parquet file."""
    return path.is_file() and path.suffix.lower() in SUFFIXES


def read(path: Path, reading: Reading) -> Source:
    """Read one table file, in whichever layout it has."""
    return read_any_table(read_table(path), [path], reading)


def read_any_table(table: Table, paths: Sequence[Path], reading: Reading) -> Source:
    """Read a table in whichever layout it has. `paths` are the files that it came from, if any."""
    for layout in LAYOUTS:
        if (paths or not layout.opens_files) and layout.recognises(table):
            return layout.read(table, paths, reading)
    if not is_long(table, reading):
        return read_labels(without_repeated_headers(table, reading.keys), reading.keys)
    if reading.takes_one_recording and clip_column(table, reading) is None:
        name = paths[0].stem if paths else "0"
        return recordings.read_recordings(table.origin, [table], [name], None, {}, reading)
    return read_long_table(table, reading)


def read_several_tables(origin: str, paths: Sequence[Path], reading: Reading) -> Source:
    """Read several table files as one source, prefixing ids that occur in more than one."""
    names, first = short_names(paths, reading.hides_labels), read_table(paths[0])
    is_read_alone = any(
        layout.recognises(first) for layout in LAYOUTS if not layout.can_be_concatenated
    )
    column = clip_column(first, reading)
    if is_read_alone or not is_long(first, reading):
        sources = [read(path, reading) for path in paths]
        return concat_sources(origin, sources, names)
    tables = chain([first], map(read_table, paths[1:]))
    if column is None:
        return recordings.read_recordings(origin, tables, names, None, {}, reading)
    joined = concat_tables(origin, tables)
    values, codes = joined.coded(column)
    pairs, pair_of_row = np.unique(part_of_row(joined) * len(values) + codes, return_inverse=True)
    if len(pairs) > len(values):  # some id is in two files
        ids = [
            values[code] and f"{names[file]}/{values[code]}"
            for file, code in zip(*np.divmod(pairs, len(values)), strict=True)
        ]
        if names_a_group(column, reading):  # a subject in two files is still one person
            with_keys = replace(reading, keys=replace(reading.keys, id=recordings.ID))
            source = read_long_table(
                with_columns(joined, {recordings.ID: ids}, pair_of_row), with_keys
            )
            return replace(source, keys=replace(source.keys, id=column))
        joined = with_columns(joined, {column: ids}, pair_of_row)
    return read_any_table(joined, paths, reading)
