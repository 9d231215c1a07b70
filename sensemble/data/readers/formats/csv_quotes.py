"""Checks the quotes in a CSV file, since Arrow lets a stray one swallow rows."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ....core.errors import SensembleError
from .csv_header import Header
from .text_file import LONGEST_LINE


def contains_quotes(path: Path) -> bool:
    """Return whether the file has a double quote anywhere."""
    with path.open("rb") as file:
        return any(b'"' in block for block in iter(partial(file.read, LONGEST_LINE), b""))


def require_closed_quotes(origin: str, path: Path, header: Header) -> None:
    """Refuse unclosed quotes. A cell may span lines only if quotes enclose all of it."""
    separator, number = header.separator, header.lines_above

    def numbered(lines: Iterator[str]) -> Iterator[str]:
        nonlocal number
        for line in lines:
            number += 1
            yield line

    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        lines = numbered(islice(file, header.lines_above, None))
        for line in lines:
            if line.count('"') % 2 == 0:
                continue
            start = number
            try:
                cells = next(csv.reader(chain([line], lines), delimiter=separator, strict=True))
            except csv.Error as error:
                if number > start or "end of data" in str(error):
                    raise SensembleError(
                        f"{origin}: line {start} opens a quote that is never closed."
                    ) from None
                continue
            if any(re.match(r'[ \t]+"', cell) and cell.count('"') % 2 for cell in cells):
                raise SensembleError(
                    f"{origin}: line {start} opens a quote after a space, and does not close it on "
                    "that line. Close the quote, or remove the space."
                )


def unquoted(block: pa.Table) -> pa.Table:
    """Strip the quotes that Arrow keeps when spaces come before them, as in `1, "a"`."""
    cells = pa.chunked_array(
        [chunk for batch in block.to_batches() for chunk in batch], pa.string()
    )
    if not pc.any(pc.ends_with(pc.ascii_rtrim_whitespace(cells), '"')).as_py():
        return block

    def of_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
        inside = pc.struct_field(pc.extract_regex(column, r'^\s+"(?P<text>.*)"\s*$'), "text")
        return pc.coalesce(pc.replace_substring(inside, '""', '"'), column)

    return pa.table(list(map(of_column, block.columns)), schema=block.schema)
