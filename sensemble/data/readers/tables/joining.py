"""Concatenates the tables, or the sources, of several files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa

from ....core.errors import SensembleError, counted, listing, option, repeats
from ....core.ordering import natural_order
from ...clips import UNKNOWN, Annotation
from ...columns import plain_name
from ...sensors import require_same_sensors
from ...source import Source
from .column_store import Columns, ColumnStore
from .table import Table

_CELLS_AT_ONCE = 2**21


def without_columns(table: Table, names: Iterable[str]) -> Table:
    """Drop the columns of these names, whatever their case or spacing."""
    dropped = set(map(plain_name, names))
    kept = [name for name in table.columns if plain_name(name) not in dropped]
    return replace(table, columns=Columns(kept, table.columns.load))


def with_columns(table: Table, more: Mapping[str, Sequence[str]], codes: np.ndarray) -> Table:
    """Add or replace columns. The new column `name` holds `more[name][codes[row]]` in each row."""
    kept = without_columns(table, more).columns

    def cells(name: str) -> pa.Array | pa.ChunkedArray:
        return (
            pa.chunked_array([more[name]], pa.string()).take(codes) if name in more else kept[name]
        )

    def load(names: Sequence[str]) -> pa.Table:
        return pa.table(list(map(cells, names)), names=names)

    return replace(table, columns=Columns([*kept, *more], load))


def part_of_row(table: Table) -> np.ndarray:
    """Return, for each row of a concatenated table, the index of the table that it came from."""
    starts = [start for start, _ in table.parts]
    return np.repeat(np.arange(len(starts)), np.diff([*starts, len(table)]))


def concat_tables(origin: str, tables: Iterable[Table]) -> Table:
    """Concatenate tables, matching columns by name and holding few of them in memory at once."""
    store, rows, parts, first = ColumnStore(), 0, list[tuple[int, str]](), dict[str, str]()
    after_empty_lines, is_numbered = [], False
    for table in tables:
        names = {plain_name(name): name for name in table.columns}
        first, is_numbered = first or names, is_numbered or table.is_numbered
        parts.append((rows, table.origin))
        if names.keys() != first.keys():
            _refuse_other_columns({parts[0][1]: first, table.origin: names}, is_numbered)
        keys, step = list(first), max(_CELLS_AT_ONCE // len(table), 1)
        for start in range(0, len(keys), step):
            some = keys[start : start + step]
            columns = table.columns.load([names[key] for key in some])
            store.append(columns.rename_columns([first[key] for key in some]))
        after_empty_lines.append(rows + table.after_empty_lines)
        rows += len(table)
    columns = Columns(first.values(), store.load)
    return Table(origin, columns, rows, parts, np.concatenate(after_empty_lines), is_numbered)


def _refuse_other_columns(files: dict[str, dict[str, str]], is_numbered: bool) -> None:
    """Say how the columns of two files differ. Each file maps its plain names to its own."""
    (one, first), (other, second) = files.items()
    if is_numbered:
        advice = f"Name the columns of the files without a header with {option('columns')}."
        if len(first) != len(second):
            advice = f"Pick out the files that belong together with {option('pattern')}."
        raise SensembleError(
            f"{one} has {counted(len(first), 'column')} ({listing(first.values(), most=3)}), and "
            f"{other} has {len(second)} ({listing(second.values(), most=3)}). {advice}"
        )
    for lacker, needed, present in ((other, first, second), (one, second, first)):
        if lacking := [name for key, name in needed.items() if key not in present]:
            raise SensembleError(
                f"{lacker} lacks the columns {listing(lacking)}, which other files have. "
                "Where a sensor was not worn, keep its columns and leave their cells empty. "
                f"If each sensor has its own files, say so with {{sensor}} in {option('pattern')}."
            )


def concat_sources(origin: str, sources: Sequence[Source], names: Sequence[str]) -> Source:
    """Concatenate sources that have the same sensors. `names` prefix their ids if those clash."""
    first = sources[0]
    for source in sources:
        require_same_sensors(source.sensors, first.sensors, source.origin)
    if any(source.test for source in sources):
        raise SensembleError(
            f"{origin} hold test clips too. Name those apart, with {option('test')}."
        )

    def by_frame(parts: Sequence[Annotation | None]) -> Annotation:
        values = natural_order(
            value for annotation in parts if annotation for value in annotation.values
        )
        codes = []
        for source, annotation in zip(sources, parts, strict=True):
            if annotation is None:
                codes.append(np.full(source.lengths().sum(), UNKNOWN))
            else:
                codes.append(annotation.codes_in(values))
        return Annotation(values, np.concatenate(codes))

    def joined(parts: Iterable[Sequence[str] | None]) -> list[str]:
        pairs = zip(sources, parts, strict=True)
        return [value for source, values in pairs for value in values or [""] * len(source.ids)]

    by_plain_name = [
        {plain_name(key): values for key, values in source.columns.items()} for source in sources
    ]
    columns = {plain_name(name): name for source in sources[::-1] for name in source.columns}
    has_labels = any(source.labels for source in sources)
    clocks = [source.clock for source in sources if source.clock]
    is_timed = len(clocks) == len(sources) and len({clock.unit for clock in clocks}) == 1
    return replace(
        first,
        clock=replace(clocks[0], ticks=np.concatenate([clock.ticks for clock in clocks]))
        if is_timed
        else None,
        origin=origin,
        ids=joined(distinct_ids([source.ids for source in sources], names)),
        clips=lambda: chain.from_iterable(source.clips() for source in sources),
        labels=joined(source.labels for source in sources) if has_labels else None,
        columns={
            name: joined(by_name.get(key) for by_name in by_plain_name)
            for key, name in columns.items()
        },
        frame_labels=by_frame([source.frame_labels for source in sources])
        if first.frame_labels
        else None,
        annotations={
            name: by_frame([source.annotations.get(name) for source in sources])
            for name in first.annotations
        },
        files=joined(source.files or [source.origin] * len(source.ids) for source in sources),
        simulated=any(source.simulated for source in sources),
        notes=list(dict.fromkeys(note for source in sources for note in source.notes)),
    )


def distinct_ids(ids: Sequence[Sequence[str]], names: Sequence[str]) -> Sequence[Sequence[str]]:
    """Return each file's ids, with the file's name in front if some id occurs in two files."""
    if not repeats(chain.from_iterable(ids)):
        return ids
    return [
        [id and f"{name}/{id}" for id in file_ids]
        for name, file_ids in zip(names, ids, strict=True)
    ]
