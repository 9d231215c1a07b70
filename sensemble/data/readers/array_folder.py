"""Reads a folder with one file for each array: `X.npy` and `y.npy`, or a text file a channel."""

import re
from pathlib import Path

import numpy as np

from ..columns import LABEL_NAMES
from ..folds.subjects import group_kind
from ..source import Source
from .arrays.axes import Array
from .arrays.stacks import by_split, read_stack
from .formats import format_of, open_file, stem
from .formats.csv_separator import is_number
from .formats.text_file import TextFile
from .paths.inventory import File
from .reading import Reading
from .refusals import NotDataError
from .tables.column_names import named
from .tables.table import Table

_LABELS = re.compile(
    r"((train|test|val|valid)_?)?(y|labels?)(_?(train|test|val|valid))?", re.IGNORECASE
)
_VALUES = re.compile(
    r"((train|test|val|valid)_?)?(x|data)(_?(train|test|val|valid))?", re.IGNORECASE
)
_MOST_FILES = 200


def recognises(path: Path, reading: Reading) -> bool:
    """Return whether the folder has few files, with `X` and `y` on top, and no pattern is given."""
    if not path.is_dir() or reading.files.pattern or reading.is_continuous:
        return False
    names = [stem(file.name) for file in reading.inventory.files(path) if format_of(file.name)]
    is_channel = any("/" in name or name.lower().endswith(("_train", "_test")) for name in names)
    has_values = any(map(_VALUES.fullmatch, names)) or (is_channel and "y" in _bare(names))
    return len(names) <= _MOST_FILES and has_values and any(map(_LABELS.fullmatch, names))


def read(path: Path, reading: Reading) -> Source:
    """Read each file as an array that is named after it."""
    files, arrays = dict[str, File](), dict[str, Array]()
    for file in reading.inventory.files(path):
        try:
            arrays[name := stem(file.path.name)] = _array(file.path)
            files[name] = file
        except NotDataError as error:
            reading.inventory.skip([file.path], error.reason)
    usual = [name for name in arrays if _LABELS.fullmatch(name) or _VALUES.fullmatch(name)]
    counts = {arrays[name].shape[:1] for name in usual}
    shapes = [values.shape[1:] for name, values in arrays.items() if not _LABELS.fullmatch(name)]
    widest = max((shape for shape in shapes if shape), key=shapes.count, default=())
    for name, values in list(arrays.items()):
        fits = values.shape[1:] in ((), (1,), widest) or _LABELS.fullmatch(name)
        if not (fits and values.shape[:1] in counts):
            reading.inventory.skip([files[name].path], "has another shape than the clips")
            del arrays[name]
    reading.inventory.use(files[name].path for name in arrays)
    return read_stack(str(path), arrays, reading)


def _bare(names: list[str]) -> set[str]:
    splits = by_split(dict.fromkeys(names, np.empty(0)))
    return {name.lower() for arrays in splits.values() for name in arrays}


def _array(path: Path) -> Array:
    if format_of(path.name) == "csv_file" and (words := _words(path)) is not None:
        return words
    content = open_file(path)
    if not isinstance(content, Table):
        if len(content) != 1:
            raise NotDataError(path, "holds several arrays")
        return next(iter(content.values()))
    content = named(content, Reading()) if len(content) > 1 else content
    parsed = [content.parsed(column) for column in content.columns]
    if len(parsed) == 1:
        return np.array(content.text(next(iter(content.columns))))
    if any(len(text) for _, text in parsed):
        raise NotDataError(path, "is not an array of numbers")
    return np.stack([numbers for numbers, _ in parsed], axis=1)


def _words(path: Path) -> np.ndarray | None:
    """Read labels or subjects that are one word a line."""
    name = re.sub("_?(train|test)_?", "", stem(path.name).lower())
    if not (_LABELS.fullmatch(name) or group_kind(name)):
        return None
    lines = [line.strip() for line in TextFile(path).lines() if line.strip()]
    if not lines or is_number(lines[-1].split()[0]) or re.search("[,;\t]", lines[-1]):
        return None
    has_header = _LABELS.fullmatch(lines[0]) or group_kind(lines[0]) or lines[0] in LABEL_NAMES
    return np.array(lines[bool(has_header) :])
