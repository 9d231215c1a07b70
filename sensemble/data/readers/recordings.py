"""Reads many tables, each a recording or a long table, as one source."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...core import limits
from ...core.errors import SensembleError, listing, option
from ..columns import Keys
from ..source import Source
from ..spelling import respelled
from . import wide_table
from .long_table import label_column, read_long_table
from .reading import Reading
from .tables.clip_ids import clip_column, names_a_group, require_one_clip
from .tables.joining import concat_tables, part_of_row, with_columns, without_columns
from .tables.sensor_rows import with_sensors_joined
from .tables.table import Table

ID = "recording id"


def read_recordings(
    origin: str,
    tables: Iterable[Table],
    ids: Sequence[str],
    labels: Sequence[str] | None,
    facts: Mapping[str, Sequence[str]],
    reading: Reading,
) -> Source:
    """Read the tables as one long table, so that each column's role is judged on all of them."""
    limits.CLIPS.check(len(ids), origin)
    label = reading.keys.label or (reading.keys.like or Keys()).label or "label"
    added_columns = {**facts, ID: ids}
    if labels is not None:
        added_columns.setdefault(label, labels)

    def signals() -> Iterator[Table]:
        for number, table in enumerate(tables):
            if labels is not None:
                _require_same_label(table, added_columns[label][number])
            table = with_sensors_joined(without_columns(table, added_columns), reading)
            if reading.sensors and clip_column(table, reading) is None:
                require_one_clip(table, reading)
            yield table

    joined = concat_tables(origin, signals())
    column = _clips_within_files(joined, reading)
    joined = with_columns(joined, added_columns, file_of := part_of_row(joined))
    keys = replace(reading.keys, label=reading.keys.label if labels is None else label)
    reading = replace(reading, keys=keys, facts=[*reading.facts, *facts])
    if wide_table.is_stated(joined):
        starts = np.array([start for start, _ in joined.parts])[file_of]
        rows = [f"{ids[file]}/{row - starts[row]}" for row, file in enumerate(file_of)]
        joined = with_columns(
            joined, {ID: rows if len(rows) > len(ids) else ids}, np.arange(len(rows))
        )
        by_id = replace(reading, keys=replace(keys, id=ID))
        source = wide_table.read_wide_table(joined, wide_table.channels_of(joined, by_id), by_id)
    elif column is None:
        source = read_long_table(joined, replace(reading, keys=replace(keys, id=ID)), True)
    else:
        joined, is_renamed = with_distinct_ids(without_columns(joined, [ID]), column, ids, reading)
        source = read_long_table(
            joined, replace(reading, keys=replace(keys, id=ID if is_renamed else column))
        )
    return replace(source, keys=replace(source.keys, id=column))


def with_distinct_ids(
    joined: Table, column: str, names: Sequence[str], reading: Reading
) -> tuple[Table, bool]:
    """Put each file's name before its ids, if some id is in two files.

    A subject in two files is still one person, so such ids go into a new column, `ID`. The second
    result says whether they did.
    """
    values, codes = joined.coded(column)
    pairs, pair_of_row = np.unique(part_of_row(joined) * len(values) + codes, return_inverse=True)
    if len(pairs) == len(values):
        return joined, False
    ids = [
        values[code] and f"{names[file]}/{values[code]}"
        for file, code in zip(*np.divmod(pairs, len(values)), strict=True)
    ]
    is_group = names_a_group(column, reading)
    return with_columns(joined, {ID if is_group else column: ids}, pair_of_row), is_group


def _clips_within_files(joined: Table, reading: Reading) -> str | None:
    """Return the column of clip ids, if it shows that the files hold several clips each."""
    if reading.keys.has_legacy_rules:
        return None
    try:
        column = clip_column(joined, reading)
    except SensembleError:  # the column that was named may be an index's
        return None
    if column is None or 2 * len(joined.columns[column].unique()) > len(joined):
        return None
    values, codes = joined.coded(column)
    clips = len(np.unique(part_of_row(joined) * len(values) + codes))
    changes = np.count_nonzero(np.diff(codes))
    is_plain = reading.keys.id is not None or 2 * changes <= len(joined)
    return column if is_plain and "" not in values and len(joined.parts) < clips else None


def _require_same_label(table: Table, label: str) -> None:
    column = label_column(table, Keys())
    if column and (others := set(respelled(table.coded(column)[0], [label])) - {label, ""}):
        raise SensembleError(
            f"{table.origin} is filed as '{label}', but its '{column}' says "
            f"{listing(sorted(others))}. To go by that column, add {option('label', column)}."
        )
