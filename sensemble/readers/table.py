"""Tables from CSV, Parquet, .npz and memory."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sensemble.core.columns import as_text, find_column
from sensemble.core.errors import SensembleError, listing, repeats
from sensemble.readers.npz import read_arrays

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
# The header is read as a row, or classes `a` and `A` would clash. `007`, `C#` and `'x'` stay whole.
_AS_TEXT: dict[str, Any] = {"header": False, "all_varchar": True, "comment": "", "quotechar": '"'}
_MATRIX_NAMES = ("probabilities", "proba", "probs", "oof", "predictions")
_NO_VALUE = ("", "nan", "na", "n/a", "#n/a", "null", "none", "?")


@dataclass(frozen=True)
class Table:
    origin: str
    columns: dict[str, pa.ChunkedArray]

    def __len__(self) -> int:
        return max(map(len, self.columns.values()), default=0)

    def coded(self, column: str) -> tuple[list[str], np.ndarray]:
        """The column's distinct values as text, and each row's position among them."""
        cells = self.columns[column]
        distinct = cells.unique()
        values = distinct.to_pylist()
        if pa.types.is_floating(cells.type):  # Python would write a float32's 0.1 with 17 digits
            values = distinct.to_numpy(zero_copy_only=False)
        position: dict[str, int] = {}
        merged = [position.setdefault(text, len(position)) for text in as_text(values)]
        return list(position), np.array(merged)[pc.index_in(cells, distinct).to_numpy()]

    def text(self, column: str) -> list[str]:
        values, codes = self.coded(column)
        return [values[code] for code in codes.tolist()]

    def numbers(self, column: str) -> np.ndarray:
        """NaN where a cell is empty or no number. A decimal comma counts as a point."""
        return self.parsed(column)[0]

    def parsed(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        """The column's `numbers`, and the rows that hold text instead."""
        try:
            numbers = self.columns[column].cast(pa.float64(), safe=False).to_numpy()
            return numbers, np.empty(0, dtype=np.int64)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            values, codes = self.coded(column)
        numbers = np.array([_number(value) for value in values])
        is_text = np.isnan(numbers) & [value.lower() not in _NO_VALUE for value in values]
        return numbers[codes], np.flatnonzero(is_text[codes])


def read_table(path: str | Path) -> Table:
    path = Path(path).expanduser()
    if not path.is_file():
        raise SensembleError(f"There is no file '{path}'. Check the path.")
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return _from_arrays(str(path), read_arrays(path))
    if suffix not in (*_TEXT_SUFFIXES, ".parquet"):
        raise SensembleError(f"Cannot read '{path}'. Give a .csv, .parquet or .npz file.")

    import duckdb

    try:
        with path.open("rb") as file:  # a path would be read as a pattern, so `[1]` would fail
            if suffix == ".parquet":
                return _from_parquet(str(path), file)
            cells = duckdb.connect().read_csv(file, **_AS_TEXT).to_arrow_table()
    except (duckdb.Error, ValueError) as error:
        cause = " ".join(str(error).splitlines()[:3])
        raise SensembleError(f"{path} could not be read as a table in UTF-8: {cause}") from error
    return _from_cells(str(path), cells)


def table_in_memory(columns: Mapping[Any, Any]) -> Table:
    """From a mapping of columns, or a DataFrame."""
    pairs = [(name, np.asarray(values)) for name, values in columns.items()]
    return _from_numpy("The table", as_text(name for name, _ in pairs), [its for _, its in pairs])


def _from_parquet(origin: str, file: Any) -> Table:
    from pyarrow import parquet

    table = parquet.read_table(file)
    return _table(origin, as_text(table.column_names), list(map(_plain_cells, table)))


def _plain_cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Categories as their values, and lists or the like as text."""
    if pa.types.is_dictionary(column.type):
        return column.cast(column.type.value_type)
    if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
        return pa.chunked_array([as_text(column.to_pylist())])
    return column


def _from_cells(origin: str, cells: pa.Table) -> Table:
    filled = np.zeros(len(cells), dtype=np.int64)
    for column in cells:
        filled += pc.not_equal(pc.utf8_trim_whitespace(column), "").fill_null(False).to_numpy()
    if not filled.any():
        raise SensembleError(f"{origin} is empty.")
    # A spreadsheet pads its title line with separators, so that it looks like a row.
    top = int((filled > 1).argmax() if (filled > 1).any() else filled.argmax())
    body, is_row = cells.slice(top + 1), filled[top + 1 :] > 0
    header = as_text(column[top].as_py() for column in cells)
    return _table(origin, header, (body if is_row.all() else body.filter(is_row)).columns)


def _from_arrays(origin: str, arrays: dict[str, np.ndarray]) -> Table:
    """Each flat array is a column. A matrix of probabilities gives one for each of `classes`."""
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
    return _from_numpy(origin, names, columns)


def _from_numpy(origin: str, names: list[str], columns: Sequence[np.ndarray]) -> Table:
    shapes = {name: values.shape for name, values in zip(names, columns, strict=True)}
    if len(set(shapes.values())) > 1 or any(len(shape) != 1 for shape in shapes.values()):
        raise SensembleError(f"{origin} needs one value a row in each column, but has {shapes}.")
    cells = [values if values.dtype.kind in "biufm" else as_text(values) for values in columns]
    return _table(origin, names, [pa.chunked_array([pa.array(values)]) for values in cells])


def _table(origin: str, names: list[str], columns: Sequence[pa.ChunkedArray]) -> Table:
    if repeated := repeats(filter(None, names)):
        raise SensembleError(f"{origin} has more than one column named {listing(repeated)}.")
    table = Table(origin, {name: cells for name, cells in zip(names, columns, strict=True) if name})
    if not len(table):
        raise SensembleError(f"{origin} has no rows.")
    return table


def _number(text: str) -> float:
    try:
        return math.nan if "_" in text else float(text.replace(",", "."))  # float("1_0") is 10
    except ValueError:
        return math.nan
