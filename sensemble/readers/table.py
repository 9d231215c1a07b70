"""Tables from CSV, Parquet, .npz and memory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sensemble.core.errors import SensembleError, listing, repeats
from sensemble.core.table import Table, as_text, find_column
from sensemble.readers.npz import read_arrays

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
# The header is read as a row, or classes `a` and `A` would clash. `007`, `C#` and `'x'` stay whole.
_AS_TEXT: dict[str, Any] = {"header": False, "all_varchar": True, "comment": "", "quotechar": '"'}
_MATRIX_NAMES = ("probabilities", "proba", "probs", "oof", "predictions")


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
            cells = duckdb.connect().read_csv(file, **_AS_TEXT).fetchall()
    except (duckdb.Error, ValueError) as error:
        cause = " ".join(str(error).splitlines()[:3])
        raise SensembleError(f"{path} could not be read as a table in UTF-8: {cause}") from error
    return _from_cells(str(path), cells)


def table_in_memory(columns: Mapping[Any, Any]) -> Table:
    """From a mapping of columns, or a DataFrame."""
    pairs = [(name, np.asarray(values)) for name, values in columns.items()]
    return _table("The table", as_text(name for name, _ in pairs), [values for _, values in pairs])


def _from_parquet(origin: str, file: Any) -> Table:
    from pyarrow import parquet

    table = parquet.read_table(file)
    return _table(origin, as_text(table.column_names), [column.to_numpy() for column in table])


def _from_cells(origin: str, cells: list[tuple[str | None, ...]]) -> Table:
    rows = [row for row in cells if any(cell and cell.strip() for cell in row)]
    if not rows:
        raise SensembleError(f"{origin} is empty.")
    # A spreadsheet pads its title line with separators, so that it looks like a row.
    top = next((number for number, row in enumerate(rows) if sum(map(bool, row)) > 1), 0)
    body = np.array(rows[top + 1 :], dtype=object).reshape(-1, len(rows[top]))
    return _table(origin, as_text(rows[top]), list(body.T))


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
    return _table(origin, names, columns)


def _table(origin: str, names: list[str], columns: list[np.ndarray]) -> Table:
    if repeated := repeats(filter(None, names)):
        raise SensembleError(f"{origin} has more than one column named {listing(repeated)}.")
    named = {name: values for name, values in zip(names, columns, strict=True) if name}
    shapes = {name: values.shape for name, values in named.items()}
    if len(set(shapes.values())) > 1 or any(len(shape) != 1 for shape in shapes.values()):
        raise SensembleError(f"{origin} needs one value a row in each column, but has {shapes}.")
    table = Table(origin, named)
    if not len(table):
        raise SensembleError(f"{origin} has no rows.")
    return table
