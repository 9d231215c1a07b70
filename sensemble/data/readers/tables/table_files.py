"""Opens CSV, Parquet and .npz files as tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from ....core import limits
from ....core.errors import SensembleError
from ...columns import as_text, find_column
from ..npz import read_arrays
from .csv_file import read_csv
from .table import Table, from_numpy

_MATRIX_NAMES = ("probabilities", "proba", "probs", "oof", "predictions")


def read_table(path: str | Path) -> Table:
    """Open a file as a table, with the parser for its suffix."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise SensembleError(f"There is no file '{path}'. Check the path.")
    limits.BYTES.check(path.stat().st_size, path)
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return _from_arrays(str(path), read_arrays(path))
    if suffix not in _PARSERS:
        raise SensembleError(f"Cannot read '{path}'. Give a .csv, .parquet or .npz file.")
    return _PARSERS[suffix](path)


def _from_parquet(path: Path) -> Table:
    from pyarrow import parquet

    with _damage_explained(path), parquet.ParquetFile(path) as file:
        stored, metadata = file.schema_arrow.names, file.metadata
    limits.BYTES.check(4 * metadata.num_rows * len(stored), f"{path}, unpacked,")
    names = as_text(stored)
    stored_name = dict(zip(names, stored, strict=True))

    def load(wanted: Sequence[str]) -> pa.Table:
        columns = [stored_name[name] for name in wanted]
        with _damage_explained(path), parquet.ParquetFile(path, metadata=metadata) as file:
            table = file.read(columns, use_threads=False)
        return pa.table([_plain(table[column]) for column in columns], names=wanted)

    return Table.of(str(path), names, load, metadata.num_rows)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        return column.cast(column.type.value_type)
    if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
        return pa.chunked_array([as_text(column.to_pylist())])
    return column


@contextmanager
def _damage_explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise SensembleError(f"{path} could not be read as Parquet: {error}") from error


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


_PARSERS = {".csv": read_csv, ".tsv": read_csv, ".txt": read_csv, ".parquet": _from_parquet}
SUFFIXES = tuple(_PARSERS)
"""The suffixes of files that always hold a table. An .npz file more often holds clips."""
