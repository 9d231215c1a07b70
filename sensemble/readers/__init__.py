"""Users' files as a `Source`, one format a module."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sensemble.core.errors import SensembleError
from sensemble.core.source import Source
from sensemble.core.table import Keys
from sensemble.readers.labels import read_labels
from sensemble.readers.npz import read_npz
from sensemble.readers.signeval import read_signeval
from sensemble.readers.table import read_table, table_in_memory

Readable = str | Path | Source | Mapping[str, Any]
"""A file or folder, or a table in memory: a mapping of columns, or a DataFrame."""


def read(what: Readable, keys: Keys | None = None) -> Source:
    keys = keys or Keys()
    if isinstance(what, Source):
        return what
    if not isinstance(what, str | Path):
        return read_labels(table_in_memory(what), keys)
    path = Path(what).expanduser()
    if not path.exists():
        raise SensembleError(f"There is no file or folder '{path}'. Check the path.")
    if path.is_dir():
        return read_signeval(path)
    if path.suffix.lower() == ".npz":
        return read_npz(path, keys)
    return read_labels(read_table(path), keys)


def read_held_out(what: Readable, keys: Keys | None = None) -> Source:
    """Of a layout that holds both training and test clips, the test clips."""
    source = read(what, keys)
    return source.test or source
