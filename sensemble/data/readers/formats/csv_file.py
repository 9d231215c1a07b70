"""Reads a text table with every cell as text, so that `007` and `NA` stay as they were typed."""

import csv
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from ....core.errors import SensembleError, counted, is_outage
from ..refusals import NotDataError
from ..tables.column_store import ColumnStore
from ..tables.table import Table
from .csv_header import Header, read_header
from .csv_quotes import contains_quotes, require_closed_quotes, unquoted
from .csv_separator import (
    SPACES,
    ends_rows_with_semicolons,
    is_number,
    split_row,
    with_rows_as_lines,
    with_single_spaces,
)
from .text_file import LONGEST_LINE, TextFile

_BYTES_AT_ONCE = LONGEST_LINE
_LINES_NEAR_THE_TOP = 50

OddRows = dict[int, list[str]]
"""Maps the position of each row that has too many or too few cells to those cells."""


def read(path: Path, has_header: bool = False, origin: str | None = None) -> Table:
    """Read a text table, detecting its separator and, unless it surely has one, its header."""
    origin = origin or str(path)
    try:
        text = TextFile(path)
        lines, tidied = _top_lines(text), None
        if not has_header:
            _require_values(origin, path, lines)
        if ends_rows_with_semicolons(lines):
            tidied = with_rows_as_lines
            lines = tidied("".join(lines)).splitlines(keepends=True)
        header = read_header(origin, lines, has_header)
        tidied = with_single_spaces if header.separator == SPACES else tidied
        with ExitStack() as stack:
            if tidied or not text.is_plain:
                path = stack.enter_context(text.plain_copy(tidied or str))
            return _parsed(origin, path, header)
    except (csv.Error, OSError, ValueError) as error:
        if is_outage(error):
            raise
        cause = " ".join(str(error).splitlines()[:3])[:500]
        if cause.startswith("straddling"):  # Arrow's word for a row that outgrows a block
            cause = "a row is over 2 MB long."
        raise SensembleError(f"{origin} could not be read as a table: {cause}") from error


def _top_lines(text: TextFile) -> list[str]:
    lines, with_text = list[str](), 0
    for line in text.lines():
        lines.append(line)
        with_text += not line.isspace()
        if with_text == _LINES_NEAR_THE_TOP:
            break
    return lines


def _require_values(origin: str, path: Path, lines: list[str]) -> None:
    """Refuse what is binary, and prose such as a README unless the ending promises a table."""
    if "\0" in "".join(lines[:5]):
        raise NotDataError(origin, "is not text")
    if {".csv", ".tsv"}.isdisjoint(map(str.lower, path.suffixes)):
        rows = [
            line.replace(",", " ").replace(";", " ").replace("|", " ").split() for line in lines
        ]
        last = [words for words in rows if words][-3:]
        is_numeric = all(2 * sum(map(is_number, words)) >= len(words) for words in last[-2:])
        is_even = any(
            len(counts := {line.count(sign) for line in lines[1:] if line.strip()}) == 1
            and counts != {0}
            for sign in "\t;,|"
        )
        if not (is_numeric or (is_even and len(last) > 2)):
            raise NotDataError(origin, "is not a table")


def _parsed(origin: str, path: Path, header: Header) -> Table:
    store, rows, after_empty_lines = ColumnStore(), 0, [np.empty(0, np.int64)]
    named = [number for number, name in enumerate(header.names) if name]
    names = [header.names[number] for number in named]
    if has_quotes := contains_quotes(path):
        require_closed_quotes(origin, path, header)
    for block, odd_rows in _blocks(path, header):
        block = unquoted(block) if has_quotes else block
        is_row = _has_text(block)
        _require_like_header(origin, block, odd_rows, is_row, named, rows)
        if not is_row.all():
            after_empty_lines.append(rows + is_row.cumsum()[~is_row])
            block = block.filter(is_row)
        if len(block):
            store.append(block.select(named).rename_columns(names))
            rows += len(block)
    starts = np.unique(np.concatenate(after_empty_lines))
    return replace(
        Table.of(origin, names, store.load, rows),
        after_empty_lines=starts[(starts > 0) & (starts < rows)],
        is_numbered=header.is_numbered,
    )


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
        delimiter=header.separator,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=put_aside,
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
                yield block, odd_rows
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
                f"'{cells[0][:40]}', and the others have {named[-1] + 1}. Mend or drop it."
            )
        for column in range(block.num_columns, len(cells)):
            if cells[column].strip():
                raise nameless(column, row)
    for column in sorted(set(range(named[0], block.num_columns)).difference(named)):
        if (has_text := _has_text(block.select([column]))).any():
            raise nameless(column, int(has_text.argmax()))
