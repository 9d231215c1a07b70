"""Reads a Parquet file, one column at a time."""

from collections.abc import Sequence
from pathlib import Path
from uuid import UUID

import pyarrow as pa

from ....core import limits
from ...columns import as_text
from ..refusals import damage_explained
from ..tables.table import Table


def read(path: Path) -> Table:
    """Open one file."""
    from pyarrow import parquet

    with damage_explained(path, "Parquet"), parquet.ParquetFile(path) as file:
        stored, metadata = file.schema_arrow.names, file.metadata
    limits.BYTES.check(4 * metadata.num_rows * len(stored), f"{path}, unpacked,")
    names = as_text(stored)
    stored_name = dict(zip(names, stored, strict=True))

    def load(wanted: Sequence[str]) -> pa.Table:
        columns = [stored_name[name] for name in wanted]
        with (
            damage_explained(path, "Parquet"),
            parquet.ParquetFile(path, metadata=metadata) as file,
        ):
            table = file.read(columns, use_threads=False)
        return pa.table([_plain(table[column]) for column in columns], names=wanted)

    return Table.of(str(path), names, load, metadata.num_rows)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert a column to a type that Arrow's functions all take."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _plain(column.cast(kind.value_type))
    if pa.types.is_string_view(kind) or pa.types.is_large_string(kind):
        return column.cast(pa.string())
    if pa.types.is_float16(kind) or pa.types.is_decimal(kind):
        return column.cast(pa.float64())
    if kind in (pa.uuid(), pa.binary(16)):
        coded = column.cast(pa.binary(16)).combine_chunks().dictionary_encode()
        names = [str(UUID(bytes=value)) for value in coded.dictionary.to_pylist()]
        return pa.chunked_array([pa.array(names, pa.string()).take(coded.indices)])
    if pa.types.is_nested(kind) or pa.types.is_null(kind) or pa.types.is_binary_view(kind):
        return pa.chunked_array([as_text(column.to_pylist())], pa.string())
    return column
