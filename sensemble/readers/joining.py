"""Several files as one: tables end to end, and sources one after another."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from os.path import commonpath
from pathlib import Path

import numpy as np
import pyarrow as pa

from sensemble.core.clips import UNKNOWN, Annotation
from sensemble.core.columns import plain_name
from sensemble.core.errors import SensembleError, listing, repeats
from sensemble.core.folds import natural_order
from sensemble.core.hashing import fingerprint
from sensemble.core.sensors import require_same_sensors
from sensemble.core.source import Source
from sensemble.readers.spill import Columns, Spill
from sensemble.readers.table import Table

Cells = str | Sequence[str]
"""One value for every row, or one for each."""


def with_columns(table: Table, more: Mapping[str, Cells]) -> Table:
    def cells(values: Cells) -> pa.ChunkedArray:
        return pa.chunked_array(
            [pa.repeat(values, len(table)) if isinstance(values, str) else values]
        )

    replaced = set(map(plain_name, more))
    own = {
        name: its for name, its in table.columns.loaders.items() if plain_name(name) not in replaced
    }
    return replace(
        table, columns=Columns(own | {name: partial(cells, its) for name, its in more.items()})
    )


def end_to_end(origin: str, tables: Iterable[Table]) -> Table:
    """Columns join by name. Each table can be dropped once it has been read."""
    spill, rows, parts, names = Spill(), 0, list[tuple[int, str]](), dict[str, str]()
    for table in tables:
        own = {plain_name(name): name for name in table.columns}
        names = names or own
        for lacker, others, its in (
            (table.origin, names, own),
            (parts and parts[0][1], own, names),
        ):
            if lacking := [name for key, name in others.items() if key not in its]:
                raise SensembleError(
                    f"{lacker} lacks the columns {listing(lacking)}, which other files have. "
                    "Where a sensor was not worn, keep its columns and leave their cells empty."
                )
        for key, name in own.items():
            for piece in table.columns[name].chunks:
                spill.append(key, piece)
        parts.append((rows, table.origin))
        rows += len(table)
    loaders = {name: partial(spill.load, key) for key, name in names.items()}
    return Table(origin, Columns(loaders), rows, parts)


def one_after_another(origin: str, sources: Sequence[Source], names: Sequence[str]) -> Source:
    first = sources[0]
    for source in sources:
        require_same_sensors(source.sensors, first.sensors, source.origin)
    if any(source.test for source in sources):
        raise SensembleError(f"{origin} hold test clips too. Name those apart, with --test.")

    def by_frame(parts: Sequence[Annotation | None]) -> Annotation:
        values = natural_order(value for its in parts if its for value in its.values)
        codes = []
        for source, its in zip(sources, parts, strict=True):
            if its is None:
                codes.append(np.full(source.lengths().sum(), UNKNOWN))
            else:
                codes.append(np.array([*map(values.index, its.values), UNKNOWN])[its.codes])
        return Annotation(values, np.concatenate(codes))

    def joined(parts: Iterable[Sequence[str] | None]) -> list[str]:
        pairs = zip(sources, parts, strict=True)
        return [value for source, its in pairs for value in its or [""] * len(source.ids)]

    by_plain_name = [
        {plain_name(key): its for key, its in source.columns.items()} for source in sources
    ]
    columns = {plain_name(name): name for source in sources[::-1] for name in source.columns}
    has_labels = any(source.labels for source in sources)
    return replace(
        first,
        origin=origin,
        ids=joined(distinct_ids([source.ids for source in sources], names)),
        clips=lambda: chain.from_iterable(source.clips() for source in sources),
        labels=joined(source.labels for source in sources) if has_labels else None,
        columns={
            name: joined(its.get(key) for its in by_plain_name) for key, name in columns.items()
        },
        frame_labels=by_frame([its.frame_labels for its in sources])
        if first.frame_labels
        else None,
        annotations={
            name: by_frame([its.annotations.get(name) for its in sources])
            for name in first.annotations
        },
        simulated=any(source.simulated for source in sources),
    )


def distinct_ids(ids: Sequence[Sequence[str]], names: Sequence[str]) -> Sequence[Sequence[str]]:
    """Each file's ids, with its name in front if some id occurs in two files."""
    if not repeats(chain.from_iterable(ids)):
        return ids
    return [[its and f"{name}/{its}" for its in own] for name, own in zip(names, ids, strict=True)]


def short_names(paths: Sequence[Path], hides_folders: bool) -> list[str]:
    """Each file's stem or, where those repeat, its path from the folder that holds them all.

    A digest can stand for its folder, which may be named after its class.
    """
    whole = [path.absolute() for path in paths]
    if twice := repeats(str(path.resolve()) for path in paths):
        raise SensembleError(f"{listing(twice)} is named twice.")
    if not repeats(path.stem for path in whole):
        return [path.stem for path in whole]
    relative = [path.relative_to(commonpath(whole)) for path in whole]
    if hides_folders:
        return [f"{path.stem}~{fingerprint(path.as_posix())[:8]}" for path in relative]
    bare = [path.with_suffix("").as_posix() for path in relative]
    return [path.as_posix() for path in relative] if repeats(bare) else bare
