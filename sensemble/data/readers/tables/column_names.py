"""Gives a table the column names that the user stated, or that stand for a row of frames."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ....core.errors import SensembleError, counted, listing, option
from ...columns import ID_NAMES, LABEL_NAMES, holds_fractions, plain_name
from ...folds.subjects import group_kind
from ..reading import Reading
from .column_store import Columns
from .table import Table, from_numpy

_FEWEST_REPEATS = 4
"""With fewer frames in a row than this, too few names are more likely a slip."""
_AS_NUMPY_WRITES = re.compile(r"-?\d\.\d{5,}e[-+]\d+")
_LONG_LINE = 16
FRAME_MARK = " @"
"""Stands between a channel's name and its frame, as in `x @0`, where a row holds a whole clip."""


def named(table: Table, reading: Reading) -> Table:
    """Apply the option `columns`.

    If a row has room for them several times, the names of the channels repeat for each frame.
    """
    names, width = list(reading.files.columns), len(table.columns)
    table = _with_plain_numbers(table) if table.is_numbered else table
    if not names:
        _refuse_one_line(table, reading)
        return table
    present = set(map(plain_name, table.columns))
    is_later_file = reading.sensors is not None
    if not table.is_numbered and (
        present >= {plain_name(name) for name in names if not _is_key(name, reading)}
    ):
        return table
    options = [names]
    if is_later_file:  # which may come without its labels
        options.append([name for name in names if not _is_label(name, reading)])
    for choice in options:
        if (full := _for_width(choice, width, reading)) and _could_be_labels(table, full, reading):
            return _as_frames(_renamed(table, full), choice, reading)
    if is_later_file and not table.is_numbered:
        return table
    raise SensembleError(
        f"{table.origin} has {counted(width, 'column')}, and {option('columns')} names "
        f"{len(names)}: {listing(names, most=12)}. Name them all, or if a row is a whole clip, "
        "name the label and the channels of one frame."
    )


def _for_width(names: list[str], width: int, reading: Reading) -> list[str] | None:
    if len(names) == width:
        return names
    places = [at for at, name in enumerate(names) if not _is_key(name, reading)]
    if not places:
        return None
    before, after = names[: places[0]], names[places[-1] + 1 :]
    channels = names[places[0] : places[-1] + 1]
    frames, rest = divmod(width - len(before) - len(after), len(channels))
    if rest or frames < _FEWEST_REPEATS or len(channels) != len(places):
        return None
    repeated = (f"{name}{FRAME_MARK}{frame}" for frame in range(frames) for name in channels)
    return [*before, *repeated, *after]


def _as_frames(table: Table, names: list[str], reading: Reading) -> Table:
    """Turn a file that is one line of frames, and nothing else, into a row for each frame."""
    if len(table) > 1 or len(names) == len(table.columns):
        return table
    if any(_is_key(name, reading) for name in names):
        return table
    cells = np.array([column[0].as_py() for column in table.columns.load([*table.columns])])
    return from_numpy(table.origin, names, list(cells.reshape(-1, len(names)).T))


def _is_key(name: str, reading: Reading) -> bool:
    keys, like = reading.keys, reading.keys.like
    asked = filter(None, [keys.id, like and like.id, *reading.facts])
    is_usual = plain_name(name) in (*ID_NAMES, *map(plain_name, asked)) or group_kind(name)
    return bool(is_usual) or _is_label(name, reading)


def _is_label(name: str, reading: Reading) -> bool:
    asked = filter(None, [reading.keys.label, reading.keys.like and reading.keys.like.label])
    return plain_name(name) in (*LABEL_NAMES, *map(plain_name, asked))


def _could_be_labels(table: Table, names: list[str], reading: Reading) -> bool:
    """Return False if a later file has measurements where the training files had their labels."""
    pairs = zip(table.columns, names, strict=True)
    return reading.sensors is None or not any(
        _is_label(name, reading) and holds_fractions(table.coded(column)[0])
        for column, name in pairs
    )


def _renamed(table: Table, names: list[str]) -> Table:
    old_name, load = dict(zip(names, table.columns, strict=True)), table.columns.load
    columns = Columns(names, lambda new: load([old_name[name] for name in new]).rename_columns(new))
    return replace(table, columns=columns, is_numbered=False)


def _with_plain_numbers(table: Table) -> Table:
    """Read `1.000000e+00`, as NumPy and MATLAB write a label, as the number 1."""
    load = table.columns.load
    if not _AS_NUMPY_WRITES.fullmatch(str(table.columns[[*table.columns][-1]][0]).strip()):
        return table

    def as_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray:
        try:
            return column.cast(pa.float64())
        except pa.ArrowInvalid:
            return column

    def load_numbers(names: Sequence[str]) -> pa.Table:
        return pa.table(list(map(as_numbers, load(names).columns)), names=names)

    return replace(table, columns=Columns(table.columns, load_numbers))


def _refuse_one_line(table: Table, reading: Reading) -> None:
    width = len(table.columns)
    if table.is_numbered and len(table) == 1 and width >= _LONG_LINE and reading.sensors is None:
        raise SensembleError(
            f"{table.origin} is one line of {width:,} numbers. Name the values of one frame, as in "
            f"{option('columns', 'x,y,z')}, and the line is read as frame after frame."
        )
