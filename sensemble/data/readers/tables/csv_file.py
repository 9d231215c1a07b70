"""Reads a CSV file as a table of text, so that `007` and `NA` stay as they were typed."""

import csv
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from ....core.errors import SensembleError, counted
from .column_store import ColumnStore
from .csv_header import LONGEST_LINE, Header, read_header, split_row
from .csv_quotes import (
    contains_quotes,
    require_closed_quotes,
    unquoted,
)
from .table import Table

_BYTES_AT_ONCE = LONGEST_LINE

OddRows = dict[int, list[str]]
"""Maps the position of each row that has too many or too few cells to those cells."""


def read_csv(path: Path) -> Table:
    """Read a CSV file, detecting its separator and header."""
    store, rows = ColumnStore(), 0
    try:
        header = read_header(path)
        named = [number for number, name in enumerate(header.names) if name]
        names = [header.names[number] for number in named]
        has_quotes = contains_quotes(path)
        if has_quotes:
            require_closed_quotes(path, header)
        for block, odd_rows in _blocks(path, header):
            block = unquoted(block) if has_quotes else block
            is_row = _has_text(block)
            _require_like_header(str(path), block, odd_rows, is_row, named, rows)
            block = block if is_row.all() else block.filter(is_row)
            if len(block):
                store.append(block.select(named).rename_columns(names))
                rows += len(block)
    except (csv.Error, OSError, ValueError) as error:
        cause = " ".join(str(error).splitlines()[:3])[:500]
        if cause.startswith("straddling"):  # Arrow's word for a row that outgrows a block
            cause = f"a row after data row {rows} is over 2 MB long."
        raise SensembleError(f"{path} could not be read as a table in UTF-8: {cause}") from error
    return Table.of(str(path), names, store.load, rows)


def _blocks(path: Path, header: Header) -> Iterator[tuple[pa.Table, OddRows]]:
    """Yield the rows below the header in blocks.

    Rows that Arrow rejects are cut or padded to fit.
    """
    rejected = deque[tuple[int, str]]()

    def put_aside(row: arrow_csv.InvalidRow) -> str:
        rejected.append((row.number - header.lines_above - 1, row.text))
        return "skip"

    schema, as_text = _text_columns(len(header.names))
    # Only without threads does Arrow know a rejected row's number.
    reading = arrow_csv.ReadOptions(
        use_threads=False,
        block_size=_BYTES_AT_ONCE,
        skip_rows=header.lines_above,
        column_names=schema.names,
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=header.separator, newlines_in_values=True, invalid_row_handler=put_aside
    )
    start = 0
    with (
        pa.OSFile(str(path)) as file,
        arrow_csv.open_csv(file, reading, parsing, as_text) as reader,
    ):
        for batch in chain(reader, [None]):  # rejected rows can follow the last batch
            block, odd_rows = pa.Table.from_batches([batch] if batch else [], schema), OddRows()
            while rejected and rejected[0][0] <= start + len(block) + len(odd_rows):
                number, text = rejected.popleft()
                odd_rows[number - start] = split_row(text, header.separator)
            block = _with_rows(block, odd_rows) if odd_rows else block
            if len(block):
                top = int(start == 0)
                yield block.slice(top), {at - top: row for at, row in odd_rows.items() if at >= top}
            start += len(block)


@lru_cache(maxsize=8)
def _text_columns(width: int) -> tuple[pa.Schema, arrow_csv.ConvertOptions]:
    schema = pa.schema([(str(number), pa.string()) for number in range(width)])
    options = arrow_csv.ConvertOptions(
        column_types=schema, null_values=[""], strings_can_be_null=True
    )
    return schema, options


def _with_rows(block: pa.Table, rows: OddRows) -> pa.Table:
    cells = [dict(zip(block.column_names, row, strict=False)) for row in rows.values()]
    before = np.array(list(rows)) - np.arange(len(rows))
    order = np.insert(np.arange(len(block)), before, len(block) + np.arange(len(rows)))
    return pa.concat_tables([block, pa.Table.from_pylist(cells, block.schema)]).take(order)


def _has_text(block: pa.Table) -> np.ndarray:
    """Return for each row whether any cell holds more than spaces."""
    has_text = np.zeros(len(block), dtype=bool)
    for column in block.itercolumns():
        has_text |= pc.binary_length(pc.utf8_trim_whitespace(column)).to_numpy() > 0  # NaN if null
        if has_text.all():
            break
    return has_text


def _require_like_header(
    origin: str,
    block: pa.Table,
    odd_rows: OddRows,
    is_row: np.ndarray,
    named: list[int],
    before: int,
) -> None:
    """Refuse rows with too few or too many cells. Only a saved index may lack a column name."""

    def place(row: int) -> str:
        return f"data row {before + is_row[:row].sum() + 1}"

    def nameless(column: int, row: int) -> SensembleError:
        return SensembleError(
            f"{origin}: column {column + 1} has no name, but has a value in {place(row)}. "
            "Name it, or mend that row."
        )

    for row, cells in odd_rows.items():
        if is_row[row] and len(cells) <= named[-1]:
            raise SensembleError(
                f"{origin}: {place(row)} has {counted(len(cells), 'cell')}, starting with "
                f"'{cells[0][:40]}', and the header has {named[-1] + 1}. Mend or drop it."
            )
        for column in range(block.num_columns, len(cells)):
            if cells[column].strip():
                raise nameless(column, row)
    for column in sorted(set(range(named[0], block.num_columns)).difference(named)):
        if (has_text := _has_text(block.select([column]))).any():
            raise nameless(column, int(has_text.argmax()))
