"""Reads a folder that holds `train` and perhaps `test`, each a file or a subfolder."""

import re
from dataclasses import replace
from pathlib import Path

from ..source import Source
from . import signeval
from .formats import ending, format_of, stem
from .layouts import read_path
from .paths.inventory import visible_entries
from .reading import Reading

_NAMES = {
    "train": re.compile(r"(?i:train(ing)?(_?(data|set))?)|.+_(?i:train)"),
    "test": re.compile(r"(?i:test(ing)?(_?(data|set))?)|.+_(?i:test)"),
}
_BEST_FIRST = (".csv", ".parquet", ".npz", ".ts", ".tsv", "", ".arff")
"""An archive ships each split in several formats."""


def recognises(path: Path, reading: Reading) -> bool:
    """Return whether `path` is a folder that keeps its training clips under the name `train`."""
    if not path.is_dir() or signeval.recognises(path, reading):
        return False
    train, test = _split(path, "train"), _split(path, "test")
    pattern, folders = reading.files.pattern or "", _other_folders(path)
    if train is None:
        return bool(test and reading.sensors is not None and len(visible_entries(path)) == 1)
    if not (test or train.name.lower().startswith("train") or "_TRAIN" in train.name):
        return False
    if stem(train.name).lower() in ("x_train", "y_train") or (
        pattern and (train.is_file() or pattern.startswith(train.name))
    ):
        return False
    if folders and train.is_file() and ending(train.name) not in _BEST_FIRST[:3]:
        return False  # such as train.txt, which lists files in the folders
    # A folder `train` with no `test` beside it, but with other folders, is one of the classes.
    return train.is_file() or bool(test) or not folders


def read(path: Path, reading: Reading) -> Source:
    """Read the training clips, with the test clips as their `test`. A model reads only those."""
    train, test = _split(path, "train"), _split(path, "test")
    inventory = reading.inventory
    inventory.use(filter(None, [train, test, path / "info.labels"]))  # which repeats the splits'
    if test and (reading.prefers_test_clips or train is None):
        inventory.use(
            file.path for file in inventory.files(path) if not file.name.startswith(test.name)
        )
        return read_path(test, reading)
    assert train is not None
    source = read_path(train, reading)
    if test is None:
        return replace(source, test=None)
    held_out = read_path(test, reading.for_test(source))
    return replace(source, test=replace(held_out, read_from=[test]))


def _other_folders(folder: Path) -> list[str]:
    names = (entry.name for entry in visible_entries(folder) if entry.is_dir())
    return [
        name for name in names if not re.fullmatch("(train|test).*|val(id(ation)?)?", name.lower())
    ]


def _split(folder: Path, name: str) -> Path | None:
    """Find the file or subfolder of the training or the test clips."""

    def rank(entry: str) -> tuple[int, int, str]:
        kind = ending(entry).lower()
        return (
            _BEST_FIRST.index(kind) if kind in _BEST_FIRST else len(_BEST_FIRST),
            len(entry),
            entry,
        )

    names = [
        entry.name
        for entry in visible_entries(folder)
        if _NAMES[name].fullmatch(stem(entry.name))
        and (entry.is_dir() or format_of(entry.name) or ending(entry.name) in (".ts", ".zip"))
    ]
    plain = [entry for entry in names if stem(entry).lower().startswith(name)]
    if not plain and len(set(map(stem, names))) != 1:  # such as one for each subject
        return None
    return folder / min(plain or names, key=rank)
