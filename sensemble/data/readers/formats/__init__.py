"""The registry of file formats. Each gives a table, or arrays by name.

To add a format, write a module in this package with a function `read(path)`, and list its endings
in `FORMATS`. `matlab.py` is a short example. Give it a sample in `WRITERS` of
tests/data/readers/test_formats.py. What the columns or arrays mean is decided later, in the same
way for every format.
"""

from importlib import import_module
from pathlib import Path

import numpy as np

from ....core import limits
from ....core.errors import SensembleError
from ...columns import as_text, find_column
from ..arrays.axes import Arrays
from ..refusals import PYTHON_ROUTE, NotDataError, refuse_lfs_pointer
from ..tables.table import Table, from_numpy
from . import csv_file
from .text_file import COMPRESSIONS

FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat", ".log", ".data"], "csv_file"),
    ".parquet": "parquet",
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "workbook"),
    **dict.fromkeys([".npy", ".npz"], "numpy_file"),
    ".mat": "matlab",
    ".arff": "arff",
    **dict.fromkeys([".json", ".cbor"], "edge_impulse"),
}
"""The module that reads each ending. A file with any other ending is tried as text."""
_MATRIX_NAMES = ("probabilities", "proba", "probs", "oof", "predictions")


def ending(name: str) -> str:
    """Return the ending of a file's name as it is written, such as `.csv` or `.CSV.gz`."""
    stem, dot, last = name.rpartition("/")[2].rpartition(".")
    if not stem or not last[:1].isalpha():
        return ""
    return (ending(stem) if f".{last.lower()}" in COMPRESSIONS else "") + dot + last


def stem(name: str) -> str:
    """Return a file's name or path without its ending."""
    return name.removesuffix(ending(name))


def format_of(name: str) -> str | None:
    """Return the name of the module that is listed for a file's ending, if any."""
    first = ending(name).lower()[1:].partition(".")[0]
    return FORMATS.get(f".{first}")


def open_file(path: Path, has_header: bool = False) -> Table | Arrays:
    """Open a file in the format of its ending. Without `has_header`, text may lack one."""
    if not path.is_file():
        raise SensembleError(f"There is no file '{path}'. Check the path.")
    limits.BYTES.check(size := path.stat().st_size, path)
    if not size:
        raise NotDataError(path, "is empty")
    refuse_lfs_pointer(path, size)
    if (module := format_of(path.name)) == "csv_file":
        return csv_file.read(path, has_header)
    if module is not None:
        return import_module(f".{module}", __package__).read(path)
    try:
        return csv_file.read(path)
    except NotDataError as error:
        kind = f"a {ending(path.name)[1:].upper()} file" if ending(path.name) else "a file"
        others = ", ".join(name for name in FORMATS if FORMATS[name] != "csv_file")
        remedy = f"It reads text, {others}, .ts and .zip. {PYTHON_ROUTE}"
        raise NotDataError(path, f"is {kind} that Sensemble cannot read", remedy) from error


def read_table(path: str | Path) -> Table:
    """Open a table whose first row names its columns, such as one of predictions."""
    path = Path(path).expanduser()
    content = open_file(path, has_header=True)  # which may be all numbers, if the classes are
    if isinstance(content, Table):
        return content
    return _from_arrays(str(path), {name: np.asarray(values) for name, values in content.items()})


def _from_arrays(origin: str, arrays: dict[str, np.ndarray]) -> Table:
    """Make each flat array a column, and split a matrix of probabilities by class."""
    matrix = find_column(origin, arrays, None, _MATRIX_NAMES)
    classes = as_text(arrays.pop("classes", np.array([])).ravel())
    names = [name for name, values in arrays.items() if values.ndim == 1]
    columns = [arrays[name] for name in names]
    if matrix is not None:
        if arrays[matrix].shape[1:] != (len(classes),):
            raise SensembleError(
                f"{origin}: '{matrix}' has shape {arrays[matrix].shape}, and needs an array "
                f"'classes' that names each of its columns. It names {len(classes)}."
            )
        names, columns = [*names, *classes], [*columns, *arrays[matrix].T]
    return from_numpy(origin, names, columns)
