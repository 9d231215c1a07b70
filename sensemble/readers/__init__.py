"""Users' files as a `Source`, one format a module."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sensemble.core.columns import Keys
from sensemble.core.errors import SensembleError
from sensemble.core.source import Source
from sensemble.readers import archive, asl, cmi
from sensemble.readers.labels import read_labels
from sensemble.readers.long_table import is_long, read_long_table
from sensemble.readers.npz import read_npz
from sensemble.readers.reading import Reading
from sensemble.readers.signeval import read_signeval
from sensemble.readers.table import Table, read_table, table_in_memory

Readable = str | Path | Source | Mapping[str, Any]
"""A file or folder, or a table in memory: a mapping of columns, or a DataFrame."""


def read(what: Readable, reading: Reading | None = None) -> Source:
    reading = reading or Reading()
    if isinstance(what, Source):
        return what
    if not isinstance(what, str | Path):
        return _from_table(table_in_memory(what), None, reading)
    path = Path(what).expanduser()
    if not path.exists():
        raise SensembleError(f"There is no file or folder '{path}'. Check the path.")
    if path.is_dir():
        return _from_folder(path, reading)
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return read_npz(path, reading.keys)
    if suffix == ".ts":
        return archive.read_ts(path)
    if suffix == ".tsv" and archive.is_ucr(path):
        return archive.read_ucr(path)
    return _from_table(read_table(path), path, reading)


def read_held_out(what: Readable, reading: Reading | None = None) -> Source:
    """Of a layout that holds both training and test clips, the test clips."""
    if isinstance(what, str | Path) and (test := _split(Path(what).expanduser(), "test")):
        what = test
    source = read(what, reading)
    return source.test or source


def _split(folder: Path, name: str) -> Path | None:
    files = (folder / f"{name}{suffix}" for suffix in (".csv", ".parquet", ".npz"))
    return next(filter(Path.is_file, files), None)


def _from_folder(folder: Path, reading: Reading) -> Source:
    train, test = _split(folder, "train"), _split(folder, "test")
    if train is None or any(folder.glob("train/*/SAMPLE_*/")):
        return read_signeval(folder)
    source = read(train, reading)
    like = Reading(Keys(like=source.keys), sensors=source.sensors, unused=source.unused)
    return replace(source, test=None if test is None else read(test, like))


def _from_table(table: Table, path: Path | None, reading: Reading) -> Source:
    if asl.is_asl_index(table):
        return asl.read_asl_index(table, path.parent if path else Path(), reading)
    if asl.is_asl_clip(table):
        return asl.read_asl_clip(table, path.stem if path else "0")
    if cmi.is_cmi(table):
        return cmi.read_cmi(table, path, reading)
    if is_long(table, reading):
        return read_long_table(table, reading)
    return read_labels(table, reading.keys)
