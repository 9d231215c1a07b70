"""Reads Weka's .arff files: as a table, or as arrays where each row nests several channels."""

import io
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ..arrays.axes import Arrays, X
from ..refusals import damage_explained
from ..tables.table import Table, from_numpy
from .text_file import TextFile


def read(path: Path) -> Table | Arrays:
    """Load the file. A question mark is a missing value."""
    from scipy.io.arff import loadarff

    with damage_explained(path, "an ARFF file of numbers and classes"):
        # SciPy stores classes as ASCII, so other letters travel as escapes.
        text = "".join(TextFile(path).lines()).replace("\\u", "\\u005cu")
        rows, about = loadarff(io.StringIO(text.encode("ascii", "backslashreplace").decode()))
        columns = {
            _unescaped(name.encode()): _column(rows[name], kind)
            for name, kind in zip(about.names(), about.types(), strict=True)
        }
    if nested := [name for name, values in columns.items() if values.ndim > 1]:
        clips = columns.pop(nested[0])
        return {X: clips} | ({"y": columns.popitem()[1]} if columns else {}) | columns
    return from_numpy(str(path), list(columns), list(columns.values()))


def _column(values: np.ndarray, kind: str) -> np.ndarray:
    if kind == "relational":  # (clips,) -> (clips, channels, frames)
        return np.stack([structured_to_unstructured(clip) for clip in values])
    if kind == "nominal":
        return np.array(["" if name == b"?" else _unescaped(name) for name in values.tolist()])
    return values


def _unescaped(name: bytes) -> str:
    return name.decode("unicode_escape").strip("'\"")
