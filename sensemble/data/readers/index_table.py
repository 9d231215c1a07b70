"""Reads the recordings that an index table lists, with their labels and other facts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...core.errors import SensembleError
from ..columns import find_column
from ..source import Source
from .formats import format_of
from .label_table import read_labels, without_repeated_headers
from .paths.grouping import Recording, disguised, short_names
from .reading import Reading
from .recording_files import read_files
from .tables.table import Table

_FILE_COLUMNS = ("path", "file", "filename", "file_name", "filepath", "file_path")


def file_column(table: Table) -> str | None:
    """Return the column that names a data file in each row, if there is one."""
    column = find_column(table.origin, table.columns, None, _FILE_COLUMNS)
    if column is None or 2 * len(names := table.coded(column)[0]) <= len(table):
        return None
    return column if any(map(format_of, names)) else None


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
        present = [file.path for file in reading.inventory.files(folder)]
        by_name = Counter(file.name for file in present)
        only = {file.name: file for file in present if by_name[file.name] == 1}
        files = [only.get(file.name, file) for file in files]
    for row, file in enumerate(files):
        if not file.is_file():
            raise SensembleError(
                f"{table.origin} names '{file}' in data row {row + 1}, and there is no such file."
            )
    ids = index.ids if index.keys.id else short_names(files, reading.hides_labels)
    if reading.hides_labels and index.labels and paths[0].suffix == ".labels":
        ids = list(map(disguised, ids, index.labels, names))  # Edge Impulse's names start with them
    facts = {name: values for name, values in index.columns.items() if name != column}
    recordings = [
        Recording(id, {"": [file]}, {name: values[row] for name, values in facts.items()})
        for row, (id, file) in enumerate(zip(ids, files, strict=True))
    ]
    reading.inventory.use(paths)
    source = read_files(table.origin, recordings, index.labels, reading)
    return replace(source, label_origin=paths[0].name if index.labels else None)
