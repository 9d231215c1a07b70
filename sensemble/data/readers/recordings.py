"""Reads one table for each recording, from folders named after classes or from an index table."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...core import limits
from ...core.errors import SensembleError, listing, option
from ...core.ordering import natural_order
from ..columns import Keys, find_column
from ..source import Source
from ..spelling import respelled
from .label_table import read_labels, without_repeated_headers
from .long_table import label_column, read_long_table
from .reading import Reading
from .tables.clip_ids import require_one_clip
from .tables.joining import (
    concat_tables,
    part_of_row,
    short_names,
    with_columns,
    without_columns,
)
from .tables.table import Table
from .tables.table_files import SUFFIXES, read_table

_FILE_COLUMNS = ("path", "file", "filename", "file_name", "filepath", "file_path")
_INDEX_NAMES = ("index", "labels", "metadata", "meta", "recordings", "manifest")
ID = "recording id"


def tables_in(folder: Path) -> list[Path]:
    """List the table files at any depth, skipping hidden ones, and .txt files if others exist."""
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and not any(part.startswith((".", "__", "~$")) for part in file.relative_to(folder).parts)
    ]
    files = [file for file in files if file.suffix.lower() != ".txt"] or files
    return list(map(Path, natural_order(map(str, files))))


def file_column(table: Table) -> str | None:
    """Return the column that names a table file in each row, if there is one."""
    column = find_column(table.origin, table.columns, None, _FILE_COLUMNS)
    if column is None or 2 * len(names := table.coded(column)[0]) <= len(table):
        return None
    return column if any(name.lower().endswith(SUFFIXES) for name in names) else None


def recognises(path: Path) -> bool:
    """Accept any folder, so this format comes after the other formats of folders."""
    return path.is_dir()


def read(path: Path, reading: Reading) -> Source:
    """Read a folder by its index table if it has one, and otherwise by its subfolders."""
    if not (files := tables_in(path)):
        raise SensembleError(
            f"Found no clips in {path}. Name a file in it. A folder needs one CSV a recording, "
            "a train.csv, train.parquet or train.npz, or the SignEval layout: "
            "train/<label>_<NAME>/SAMPLE_<id>/SAMPLE_<id>_RTM1.npy, RTM2 and RTM3."
        )
    return _read_folder(path, files, reading)


def _read_folder(folder: Path, files: list[Path], reading: Reading) -> Source:
    on_top = [file for file in files if file.parent == folder]
    for file in on_top:
        could_be_index = file.stem.lower() in _INDEX_NAMES or len(on_top) < min(3, len(files))
        if could_be_index and file_column(table := read_table(file)):
            return read_index(table, [file], reading)
    depths = {len(file.relative_to(folder).parts): file for file in files}
    if len(depths) > 1 or max(depths) > 2:
        raise SensembleError(
            f"{folder} needs one subfolder a class, or an index table with the columns 'file' and "
            f"'label'. Without that, it is unclear what these are: {listing(depths.values())}."
        )
    asked = reading.keys.label or (reading.keys.like or Keys()).label
    in_files = asked and find_column("", read_table(files[0]).columns, None, [asked])
    labels = None if on_top or in_files else [file.parent.name for file in files]
    ids = short_names(files, reading.hides_labels)
    if reading.hides_labels and labels:  # or the order of the clips would reveal their classes
        ids, files, labels = map(
            list, zip(*sorted(zip(ids, files, labels, strict=True)), strict=True)
        )
    return read_recordings(str(folder), map(read_table, files), ids, labels, {}, reading)


def is_index(table: Table) -> bool:
    """Return whether each row of the table names the file of a recording."""
    return file_column(table) is not None


def read_index(table: Table, paths: Sequence[Path], reading: Reading) -> Source:
    """Read the recordings that an index table lists, relative to the index file, `paths[0]`."""
    folder, column = paths[0].parent, str(file_column(table))
    asked = reading.keys
    table = without_repeated_headers(table, asked)
    in_files = asked.label and not find_column(table.origin, table.columns, None, [asked.label])
    index = read_labels(table, replace(asked, label=None) if in_files else asked)
    names = index.require_filled(f"'{column}'", table.text(column))
    files = [folder / name.replace("\\", "/") for name in names]
    if not files[0].exists():  # then the index names them without their folder
        present = tables_in(folder)
        by_name = Counter(file.name for file in present)
        only = {file.name: file for file in present if by_name[file.name] == 1}
        files = [only.get(name, file) for name, file in zip(names, files, strict=True)]
    for row, file in enumerate(files):
        if not file.is_file():
            raise SensembleError(
                f"{table.origin} names '{file}' in data row {row + 1}, and there is no such file."
            )
    ids = short_names(files, reading.hides_labels)
    facts = {name: values for name, values in index.columns.items() if name != column}
    return read_recordings(
        table.origin,
        map(read_table, files),
        index.ids if index.keys.id else ids,
        index.labels,
        facts,
        reading,
    )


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
            table = without_columns(table, added_columns)
            require_one_clip(table, reading)
            yield table

    joined = concat_tables(origin, signals())
    keys = replace(reading.keys, id=ID, label=reading.keys.label if labels is None else label)
    with_keys = replace(reading, keys=keys, facts=[*reading.facts, *facts])
    source = read_long_table(with_columns(joined, added_columns, part_of_row(joined)), with_keys)
    return replace(source, keys=replace(source.keys, id=None))


def _require_same_label(table: Table, label: str) -> None:
    column = label_column(table, Keys())
    if column and (others := set(respelled(table.coded(column)[0], [label])) - {label, ""}):
        raise SensembleError(
            f"{table.origin} is filed as '{label}', but its '{column}' says "
            f"{listing(sorted(others))}. To go by that column, name it with {option('label')}."
        )
