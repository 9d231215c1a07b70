"""Telling what kind of table a file is, or several files together."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from ..source import Source
from . import asl, cmi, recordings
from .label_table import read_labels, without_repeated_headers
from .long_table import is_long, read_long_table
from .reading import Reading
from .tables.clip_ids import clip_column, names_a_group
from .tables.joining import (
    end_to_end,
    one_after_another,
    part_of_row,
    short_names,
    with_columns,
)
from .tables.table import Table
from .tables.table_files import read_table


def read_any_table(table: Table, paths: Sequence[Path], reading: Reading) -> Source:
    """`paths` are the files that it came from, if any."""
    folder, name = (paths[0].parent, paths[0].stem) if paths else (Path(), "0")
    if paths and asl.is_asl_index(table):
        return asl.read_asl_index(table, folder, reading)
    if asl.is_asl_clip(table):
        return asl.read_asl_clip(table, name)
    if cmi.is_cmi(table):
        return cmi.read_cmi(table, paths, reading)
    if paths and recordings.file_column(table):  # what is posted to a server must open no file
        return recordings.read_index(table, folder, reading)
    if not is_long(table, reading):
        return read_labels(without_repeated_headers(table, reading.keys), reading.keys)
    if reading.takes_one_recording and clip_column(table, reading) is None:
        return recordings.read_recordings(table.origin, [table], [name], None, {}, reading)
    return read_long_table(table, reading)


def read_several_tables(origin: str, paths: Sequence[Path], reading: Reading) -> Source:
    names, first = short_names(paths, reading.hides_labels), read_table(paths[0])
    is_special = asl.is_asl_index(first) or asl.is_asl_clip(first) or recordings.file_column(first)
    column = clip_column(first, reading)
    if is_special or not is_long(first, reading):
        sources = [read_any_table(read_table(path), [path], reading) for path in paths]
        return one_after_another(origin, sources, names)
    tables = chain([first], map(read_table, paths[1:]))
    if column is None:
        return recordings.read_recordings(origin, tables, names, None, {}, reading)
    joined = end_to_end(origin, tables)
    values, codes = joined.coded(column)
    pairs, pair_of_row = np.unique(part_of_row(joined) * len(values) + codes, return_inverse=True)
    if len(pairs) > len(values):  # some id is in two files
        ids = [
            values[code] and f"{names[file]}/{values[code]}"
            for file, code in zip(*np.divmod(pairs, len(values)), strict=True)
        ]
        if names_a_group(column, reading):  # who is the same person in both
            told = replace(reading, keys=replace(reading.keys, id=recordings.ID))
            source = read_long_table(with_columns(joined, {recordings.ID: ids}, pair_of_row), told)
            return replace(source, keys=replace(source.keys, id=column))
        joined = with_columns(joined, {column: ids}, pair_of_row)
    return read_any_table(joined, paths, reading)
