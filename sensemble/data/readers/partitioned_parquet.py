"""Reads a folder of Parquet files that Spark, pandas or DuckDB wrote as one partitioned table."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from ..source import Source
from .formats import format_of, open_file
from .paths.inventory import File
from .reading import Reading
from .refusals import NotDataError
from .table_layouts import read_any_table
from .tables.joining import concat_tables, with_columns
from .tables.table import Table

_NULL = "__HIVE_DEFAULT_PARTITION__"


def recognises(path: Path, reading: Reading) -> bool:
    """Return whether the Parquet files are parts, or lie in folders such as `subject=3`."""
    if not path.is_dir() or reading.files.pattern or not (parts := _parts(path, reading)):
        return False
    are_parts = all(file.name.startswith(("part-", "part.")) for file in parts)
    is_partitioned = all("/" in file.name and None not in _keys(file).values() for file in parts)
    return are_parts or is_partitioned or path.suffix.lower() == ".parquet"


def read(path: Path, reading: Reading) -> Source:
    """Read the parts as one table, so that a clip may lie in several. Keys stay text."""
    files = _parts(path, reading)
    reading.inventory.use(file.path for file in files)
    markers = [file.path for file in reading.inventory.files(path) if file.path.name[0] == "_"]
    reading.inventory.use(markers)  # such as _SUCCESS

    def tables() -> Iterator[Table]:
        for file in files:
            try:
                table = open_file(file.path)
            except NotDataError as error:  # Spark writes empty parts
                reading.inventory.skip([file.path], error.reason)
                continue
            assert isinstance(table, Table)
            keys = {key: [value] for key, value in _keys(file).items() if value is not None}
            yield with_columns(table, keys, np.zeros(len(table), np.int64))

    return read_any_table(concat_tables(str(path), tables()), [path], reading)


def _parts(path: Path, reading: Reading) -> list[File]:
    return [file for file in reading.inventory.files(path) if format_of(file.name) == "parquet"]


def _keys(file: File) -> dict[str, str | None]:
    """Map the key of each folder above the file to its value, or to None if it has none."""
    folders = (folder.partition("=") for folder in file.name.split("/")[:-1])
    return {
        key: unquote(value).replace(_NULL, "") if sign else None for key, sign, value in folders
    }
