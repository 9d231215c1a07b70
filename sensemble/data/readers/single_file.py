"""Reads files that were named one by one: a table in any layout, many clips, or one recording."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from ..source import Source
from . import folder, table_layouts
from .arrays import stacks
from .arrays.axes import Arrays, X
from .formats import read_table, stem
from .long_table import is_long, read_long_table
from .paths.grouping import Recording, short_names
from .paths.inventory import File
from .reading import Reading
from .recording_files import read_files
from .recordings import ID, with_distinct_ids
from .tables.clip_ids import clip_column
from .tables.column_names import named
from .tables.joining import concat_sources, concat_tables
from .tables.table import Table


def recognises(path: Path, reading: Reading) -> bool:
    """Accept any file, so this layout comes last."""
    return True


def read(path: Path, reading: Reading) -> Source:
    """Read one file, in whichever format and layout it has."""
    content = reading.inventory.content(path)
    if isinstance(content, Table):
        return table_layouts.read_any_table(named(content, reading), [path], reading)
    if _holds_clips(content, reading):
        return stacks.read_stack(str(path), content, reading)
    return read_files(str(path), [Recording(stem(path.name), {"": [path]})], None, reading)


def read_several(origin: str, paths: Sequence[Path], reading: Reading) -> Source:
    """Read several files as one source, prefixing ids that occur in more than one."""
    names, first = short_names(paths, reading.hides_labels), reading.inventory.content(paths[0])
    column = None
    if isinstance(first, Table):
        first = named(first, reading)
        is_read_alone = table_layouts.is_read_alone(first, reading) or not (
            is_long(first, reading) or table_layouts.may_be_frames(first, reading)
        )
        column = None if is_read_alone else clip_column(first, reading)
    else:
        is_read_alone = stacks.has_labels(first, reading) or reading.expects_x
    if is_read_alone:
        return concat_sources(origin, [read(path, reading) for path in paths], names)
    if column is None or not isinstance(first, Table):
        files = [File(path, path.name, path.parent) for path in paths]
        return folder.read_unaided(origin, files, reading)

    def table(path: Path) -> Table:
        content = reading.inventory.content(path)
        return named(content, reading) if isinstance(content, Table) else read_table(path)

    joined = concat_tables(origin, chain([first], map(table, paths[1:])))
    joined, is_renamed = with_distinct_ids(joined, column, names, reading)
    if not is_renamed:
        return table_layouts.read_any_table(joined, paths, reading)
    source = read_long_table(joined, replace(reading, keys=replace(reading.keys, id=ID)))
    return replace(source, keys=replace(source.keys, id=column))


def _holds_clips(arrays: Arrays, reading: Reading) -> bool:
    """Return whether a file's arrays have an entry for each clip, and not for each frame."""
    if reading.sensors is not None:
        return (
            reading.expects_x
            or stacks.has_labels(arrays, reading)
            or (X in arrays and len(arrays) > 1)
        )
    is_deep = any(len(values.shape) > 2 for values in arrays.values())
    return is_deep or not (reading.is_continuous or reading.files.columns)
