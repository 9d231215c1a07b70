"""Tables from CSV, Parquet and .npz files."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sensemble.core import limits
from sensemble.core.cells import unguarded
from sensemble.core.columns import ID_NAMES, as_text, find_column, plain_name
from sensemble.core.errors import SensembleError, counted
from sensemble.readers.npz import read_arrays
from sensemble.readers.spill import Spill
from sensemble.readers.table import Table, from_numpy

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")
_AS_TEXT: dict[str, Any] = {
    # The header is read as a row, or classes `a` and `A` would clash. `007` and `C#` stay whole.
    **{"header": False, "all_varchar": True, "comment": "", "quotechar": '"', "escapechar": '"'},
    # Titles and blank lines may be short. Only a cell that is not there at all is null.
    **{"strict_mode": False, "null_padding": True, "na_values": "\x01", "parallel": False},
    "hive_partitioning": False,
}
_MATRIX_NAMES = ("probabilities", "proba", "probs", "oof", "predictions")
_CELLS_AT_ONCE, _FEWEST_ROWS_AT_ONCE = 2**21, 2048
_ROWS_NEAR_THE_TOP = 50
_DECIMAL = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?")


def read_table(path: str | Path) -> Table:
    path = Path(path).expanduser()
    if not path.is_file():
        raise SensembleError(f"There is no file '{path}'. Check the path.")
    limits.BYTES.check(path.stat().st_size, path)
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return _from_arrays(str(path), read_arrays(path))
    if suffix not in SUFFIXES:
        raise SensembleError(f"Cannot read '{path}'. Give a .csv, .parquet or .npz file.")
    return _from_parquet(path) if suffix == ".parquet" else _from_text(str(path), _text_cells(path))


@cache
def _database() -> Any:
    import duckdb

    return duckdb.connect(config={"memory_limit": "400MB", "temp_directory": ""})


def _text_cells(path: Path) -> Iterator[pa.RecordBatch]:
    import duckdb

    try:
        with _database().cursor() as cursor:
            read = partial(cursor.read_csv, glob.escape(str(path.resolve())), **_AS_TEXT)
            limits.COLUMNS.check(width := len(read().columns), path)
            # One column more, or a surplus cell far down the file would be dropped in silence.
            cells = read(names=[f"c{number}" for number in range(width + 1)])
            yield from cells.to_arrow_reader(max(_CELLS_AT_ONCE // width, _FEWEST_ROWS_AT_ONCE))
    except (duckdb.Error, OSError, ValueError) as error:
        cause = " ".join(str(error).splitlines()[:3])[:500]
        raise SensembleError(f"{path} could not be read as a table in UTF-8: {cause}") from error


def _from_text(origin: str, batches: Iterator[pa.RecordBatch]) -> Table:
    first = next(batches, None)
    if first is None or not _filled(first).any():
        raise SensembleError(f"{origin} is empty.")
    top = _header_row(first.slice(0, _ROWS_NEAR_THE_TOP))
    header = list(map(unguarded, as_text(column[top].as_py() for column in first)))
    if all(_DECIMAL.fullmatch(name) for name in filter(None, header)) and len(header) > 2:
        raise SensembleError(f"{origin} has no header. Name its columns in its first row.")
    named = [number for number, name in enumerate(header) if name]
    spill, rows = Spill(), 0
    for batch in chain([first.slice(top + 1)], batches):
        is_row = (is_filled := _filled(batch)).any(axis=0)
        if not is_row.all():
            batch, is_filled = batch.filter(is_row), is_filled[:, is_row]
        _require_like_header(origin, batch, is_filled, named, rows)
        for number in named:
            spill.append(number, pc.if_else(is_filled[number], batch[number], None))
        rows += len(batch)
    return Table.of(origin, header, [partial(spill.load, at) for at in range(len(header))], rows)


def _require_like_header(
    origin: str, batch: pa.RecordBatch, is_filled: np.ndarray, named: list[int], before: int
) -> None:
    """A cell too few or too many shifts the rest. Only a saved index may go without a name."""
    if batch[named[-1]].null_count:
        row = pc.index(batch[named[-1]].is_null(), True).as_py()
        cells = sum(column[row].is_valid for column in batch)
        raise SensembleError(
            f"{origin}: data row {before + row + 1} has {counted(cells, 'cell')}, starting with "
            f"'{batch[0][row].as_py()[:40]}', and the header has {named[-1] + 1}. Mend or drop it."
        )
    for column in sorted(set(range(named[0], batch.num_columns)) - set(named)):
        if is_filled[column].any():
            raise SensembleError(
                f"{origin}: column {column + 1} has no name, but has a value in data row "
                f"{before + is_filled[column].argmax() + 1}. Name it, or mend that row."
            )


def _filled(batch: pa.RecordBatch) -> np.ndarray:
    """columns × rows."""
    trimmed = (pc.binary_length(pc.utf8_trim_whitespace(column)).fill_null(0) for column in batch)
    return np.array([lengths.to_numpy() > 0 for lengths in trimmed])


def _header_row(top: pa.RecordBatch) -> int:
    """Of the rows that are too full to be titles, the first; or the second, if it names the ids."""
    is_filled = _filled(top)  # a spreadsheet pads its titles with separators
    counts = is_filled[1:].sum(axis=0) if is_filled[1:].any() else is_filled[0]
    rows = np.flatnonzero(2 * counts > counts.max())[:2].tolist() or [0]

    def names_ids(row: int) -> bool:
        return any(plain_name(column[row].as_py() or "") in ID_NAMES for column in top)

    return max(rows, key=names_ids)


def _from_parquet(path: Path) -> Table:
    from pyarrow import parquet

    def load(name: str) -> pa.ChunkedArray:
        with _damage_explained(path), parquet.ParquetFile(path) as file:
            column = file.read([name]).column(name)
        if pa.types.is_dictionary(column.type):
            return column.cast(column.type.value_type)
        if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
            return pa.chunked_array([as_text(column.to_pylist())])
        return column

    with _damage_explained(path), parquet.ParquetFile(path) as file:
        names, rows = file.schema_arrow.names, file.metadata.num_rows
    limits.BYTES.check(4 * rows * len(names), f"{path}, unpacked,")
    return Table.of(str(path), as_text(names), [partial(load, name) for name in names], rows)


@contextmanager
def _damage_explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise SensembleError(f"{path} could not be read as Parquet: {error}") from error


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
    return from_numpy(origin, names, columns)
