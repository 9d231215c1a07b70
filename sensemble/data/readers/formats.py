"""Telling what kind of file or folder a path is."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...core import limits
from ...core.errors import SensembleError, listing
from ..source import Source
from . import archive, recordings
from .npz import read_npz
from .reading import Reading
from .signeval import is_signeval, read_signeval
from .table_layouts import read_any_table, read_several_tables
from .tables.joining import one_after_another, short_names
from .tables.table_files import SUFFIXES, read_table


def read_paths(paths: Sequence[Path], reading: Reading) -> Source:
    for path in paths:
        if not path.exists():
            raise SensembleError(f"There is no file or folder '{path}'. Check the path.")
        limits.BYTES.check(path.stat().st_size, path)
    if len(paths) == 1:
        return _read(paths[0], reading)
    origin = listing(paths, most=2)
    if all(map(_is_table, paths)):
        return read_several_tables(origin, paths, reading)
    return one_after_another(
        origin, [_read(path, reading) for path in paths], short_names(paths, reading.hides_labels)
    )


def test_part(path: Path) -> Path:
    """Of a folder that is laid out in training and test clips, the second."""
    test = _split_of(path, "test")
    return (
        test if test and (_split_of(path, "train") or list(path.glob("[!.]*")) == [test]) else path
    )


def _split_of(folder: Path, name: str) -> Path | None:
    """The file or folder in it that holds the training clips, or the test clips."""
    if not folder.is_dir() or is_signeval(folder):
        return None
    places = (folder / f"{name}{suffix}" for suffix in (".csv", ".parquet", ".npz", ""))
    return next(filter(Path.exists, places), None)


def _is_table(path: Path) -> bool:
    suffix = path.suffix.lower()
    return path.is_file() and suffix in SUFFIXES and not (suffix == ".tsv" and archive.is_ucr(path))


def _read(path: Path, reading: Reading) -> Source:
    if path.is_dir():
        return _from_folder(path, reading)
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return read_npz(path, reading.keys)
    if suffix == ".ts":
        return archive.read_ts(path)
    if suffix == ".tsv" and not _is_table(path):
        return archive.read_ucr(path)
    return read_any_table(read_table(path), [path], reading)


def _from_folder(folder: Path, reading: Reading) -> Source:
    if is_signeval(folder):
        return read_signeval(folder)
    train, test = _split_of(folder, "train"), _split_of(folder, "test")
    # A folder `train` with no `test` beside it, but with other folders, is one of the classes.
    if train is not None and (train.is_file() or test or len(list(folder.glob("[!.]*/"))) == 1):
        source = _read(train, reading)
        return replace(source, test=_read(test, reading.for_test(source)) if test else None)
    if not recordings.tables_in(folder):
        raise SensembleError(
            f"Found no clips in {folder}. Name a file in it. A folder needs one CSV a recording, "
            "a train.csv, train.parquet or train.npz, or the SignEval layout: "
            "train/<label>_<NAME>/SAMPLE_<id>/SAMPLE_<id>_RTM1.npy, RTM2 and RTM3."
        )
    return recordings.read_folder(folder, reading)
