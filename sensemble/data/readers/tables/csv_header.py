"""Finds the separator and the header of a CSV file from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from ....core import limits
from ....core.errors import SensembleError
from ....core.spreadsheet_text import unguarded
from ...columns import ID_NAMES, as_text, plain_name

LONGEST_LINE = 2**21
_SEPARATORS = "\t;,|"
_LINES_NEAR_THE_TOP = 50
_DECIMAL = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?")
_NOT_UTF_8 = re.compile("[\udc80-\udcff]")

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))  # a whole line can be one cell


@dataclass(frozen=True)
class Header:
    """A CSV file's separator, its column names, and the number of lines above them."""

    separator: str
    lines_above: int
    names: Sequence[str]
    """A name for each cell of a usual row, which is empty for an unnamed column."""


def read_header(path: Path) -> Header:
    """Find the separator and the header row, skipping any titles above it."""
    lines = _top_lines(path)
    separator, rows = _separated(lines)
    # A spreadsheet pads its titles with separators, so only filled cells count.
    filled = {line: len([*filter(str.strip, cells[1:])]) for line, cells in rows.items()}
    if not any(filled.values()):
        filled = {line: bool(cells[0].strip()) for line, cells in rows.items()}
    if not (most := max(filled.values(), default=0)):
        raise SensembleError(f"{path} is empty.")
    # Of the rows that are too full to be titles, the first; or the second, if it names the ids.
    top, *rest = [line for line, count in filled.items() if 2 * count > most]
    if rest and not _names_ids(rows[top]) and _names_ids(rows[rest[0]]):
        top = rest[0]
    limits.COLUMNS.check(len(rows[top]), path)
    names = _names(tuple(rows[top]))
    if len(rows[top]) > 1 and all(map(_DECIMAL.fullmatch, filter(None, names))):
        raise SensembleError(f"{path} has no header. Name its columns in its first row.")
    _, width = _commonest(len(cells) for line, cells in rows.items() if line >= top)
    return Header(separator, top, [*names, *[""] * (width - len(names))])


def split_row(text: str, separator: str) -> list[str]:
    """Split one row of CSV text into its cells."""
    return next(iter(_split([text], separator).values()), [])


def _top_lines(path: Path) -> list[str]:
    lines, with_text = list[str](), 0
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        for line in iter(partial(file.readline, LONGEST_LINE), ""):
            if not line.isascii() and _NOT_UTF_8.search(line):
                raise ValueError(f"line {len(lines) + 1} is in another encoding.")
            lines.append(line)
            with_text += not line.isspace()
            if with_text == _LINES_NEAR_THE_TOP:
                break
    return lines


def _separated(lines: Sequence[str]) -> tuple[str, dict[int, list[str]]]:
    """Return the separator that splits the lines most evenly, and the rows that it gives."""
    text = "".join(lines)
    splits = {separator: _split(lines, separator) for separator in _SEPARATORS if separator in text}
    evenness = {separator: _evenness([*rows.values()]) for separator, rows in splits.items()}
    if splits and any(evenness[best := max(splits, key=evenness.__getitem__)]):
        return best, splits[best]
    for separator, rows in splits.items():  # one column, with a stray separator after some cells
        if not any(cell.strip() for cells in rows.values() for cell in cells[1:]):
            return separator, rows
    return ",", _split(lines, ",")


def _split(lines: Sequence[str], separator: str) -> dict[int, list[str]]:
    """Map the number of lines above each row to that row's cells."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, above = {}, 0
    for cells in reader:
        if cells:
            rows[above] = cells
        above = reader.line_num
    return rows


def _evenness(rows: list[list[str]]) -> tuple[int, int]:
    """Return how well a separator fits and the usual number of cells, or zeros if it does not.

    Decimal commas split the numbers evenly too, but the header above them not at all.
    """
    rows = [cells for cells in rows if len(cells) > 1 or cells[0].strip()]
    unbroken = next((count for count, cells in enumerate(rows[::-1]) if len(cells) == 1), len(rows))
    split = [cells for cells in rows if len(cells) > 1]
    alike, width = _commonest(map(len, split))
    if alike < len(split):  # some rows may end in a spare separator
        alike = max(alike, _commonest(len(cells) - (not cells[-1]) for cells in split)[0])
    return (alike + unbroken, width) if unbroken > 1 or 2 * alike > len(rows) else (0, 0)


def _commonest(widths: Iterable[int]) -> tuple[int, int]:
    """Return how often the commonest width occurs, and that width. The larger wins a tie."""
    return max(((count, width) for width, count in Counter(widths).items()), default=(0, 0))


def _names_ids(cells: Sequence[str]) -> bool:
    return not set(ID_NAMES).isdisjoint(map(plain_name, cells))


@lru_cache(maxsize=8)
def _names(cells: tuple[str, ...]) -> tuple[str, ...]:
    """Clean the header's names. This is cached, since the files of a folder mostly share them."""
    names = list(map(unguarded, as_text(cells)))
    while not names[-1]:
        names.pop()
    return tuple(names)
