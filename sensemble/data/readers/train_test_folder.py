"""Reads a folder that holds `train` and perhaps `test`, each a file or a subfolder."""

from dataclasses import replace
from pathlib import Path

from ..source import Source
from . import signeval
from .formats import read_path
from .reading import Reading

_SUFFIXES = (".csv", ".parquet", ".npz", "")


def recognises(path: Path) -> bool:
    """Return whether `path` is a folder that keeps its training clips under the name `train`."""
    if (train := _split(path, "train")) is None:
        return False
    # A folder `train` with no `test` beside it, but with other folders, is one of the classes.
    return train.is_file() or bool(_split(path, "test")) or len(list(path.glob("[!.]*/"))) == 1


def read(path: Path, reading: Reading) -> Source:
    """Read the training clips, with the test clips as their `test`."""
    train, test = _split(path, "train"), _split(path, "test")
    assert train is not None
    source = read_path(train, reading)
    return replace(source, test=read_path(test, reading.for_test(source)) if test else None)


def test_part(path: Path) -> Path:
    """Return the path of the test clips if `path` is such a folder, and otherwise `path` itself."""
    test = _split(path, "test")
    return test if test and (_split(path, "train") or list(path.glob("[!.]*")) == [test]) else path


def _split(folder: Path, name: str) -> Path | None:
    """Find the file or subfolder that is called `train` or `test`."""
    if not folder.is_dir() or signeval.recognises(folder):
        return None
    return next(filter(Path.exists, (folder / f"{name}{suffix}" for suffix in _SUFFIXES)), None)
