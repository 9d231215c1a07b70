"""Finds the header of a text table, if it has one, from its first lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from ....core import limits
from ....core.spreadsheet_text import unguarded
from ...columns import ID_NAMES, LABEL_NAMES, as_text, plain_name
from ..refusals import NotDataError
from ..tables.table import numbered_columns
from .csv_separator import SPACES, Rows, commonest, is_number, separated

_COMMENT = re.compile(r"\s*(#+|%+|//)\s*(columns?:\s*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    """A text table's separator and column names, and the line on which its values start."""

    separator: str
    lines_above: int
    """The number of lines above the first row of values."""
    names: Sequence[str]
    """A name for each cell of a usual row, which is empty for an unnamed column."""
    is_numbered: bool = False
    """Whether the file names no columns, so that they were numbered."""


def read_header(origin: str, lines: Sequence[str], has_header: bool) -> Header:
    """Find the separator and the header row, skipping any titles above it.

    Unless `has_header` is certain, the first row is taken for values if it looks like the others.
    """
    separator, rows = separated(lines)
    rows = {line: cells for line, cells in rows.items() if any(map(str.strip, cells))}
    if not rows:
        raise NotDataError(origin, "is empty")
    rows = _without_comments(rows, separator)
    top = _top_row(rows, separator)
    limits.COLUMNS.check(len(rows[top]), origin)
    below = [line for line in rows if line > top]
    names, values = _names(tuple(rows[top])), [rows[line] for line in below[:5]]
    _, width = commonest(len(cells) for line, cells in rows.items() if line >= top)
    is_numbered = not has_header and not _is_header(names, values)
    if is_numbered:
        is_counting = len(names) > 2 and _counts_columns(names, values)  # as pandas writes arrays
        skipped = int(is_counting and not names[0])
        filled = commonest(len(_names(tuple(cells))) for cells in [names, *values])[1]
        count = width if width > filled + 1 else max(filled, len(names))
        names = ("",) * skipped + tuple(numbered_columns(count - skipped))
        below = below if is_counting else [top]
    elif not has_header and len(values) > 1 and _are_units(values[0], values[1]):
        below = below[1:]
    if not below:
        raise NotDataError(origin, "has no rows")
    return Header(separator, below[0], [*names, *[""] * (width - len(names))], is_numbered)


def _without_comments(rows: Rows, separator: str) -> Rows:
    """Drop the comments on top. The last one may be the header, as `np.savetxt` writes it."""
    first = next((line for line, cells in rows.items() if not _COMMENT.match(cells[0])), None)
    comments = [line for line in rows if first is not None and line < first]
    if first is None or not comments:
        return rows
    kept, last = {line: rows[line] for line in rows if line >= first}, rows[comments[-1]]
    if separator == SPACES:
        last = _COMMENT.sub("", SPACES.join(last), count=1).split()
    elif (bare := _COMMENT.sub("", last[0], count=1)) and last[0].lstrip("#%/")[:1] in " \t":
        last = [bare, *last[1:]]
    elif len(comments) == 1:  # a column called `#`, or `#frame`
        return rows
    is_header = len(last) == len(rows[first]) and any(map(is_number, rows[first]))
    return {comments[-1]: last} | kept if is_header else kept


def _top_row(rows: Rows, separator: str) -> int:
    """Return the line of the header, or of the first values, below any titles."""
    if separator == SPACES:  # which cut a title into any number of cells
        _, width = commonest(len(cells) for cells in rows.values() if any(map(is_number, cells)))
        lines = list(rows)
        first = next(
            (at for at, line in enumerate(lines) if 2 * sum(map(is_number, rows[line])) >= width), 0
        )
        return lines[first - (first > 0 and len(rows[lines[first - 1]]) == width)]
    # A spreadsheet pads its titles with separators, so only filled cells count.
    filled = {line: len([*filter(str.strip, cells[1:])]) for line, cells in rows.items()}
    if not (most := max(filled.values())):
        return min(rows)
    # Of the rows that are too full to be titles, the first; or the second, if it names the ids.
    top, *rest = [line for line, count in filled.items() if 2 * count > most]
    return rest[0] if rest and not _names_ids(rows[top]) and _names_ids(rows[rest[0]]) else top


def _is_header(names: Sequence[str], values: list[list[str]]) -> bool:
    """Return whether a row has no numbers, a usual name, or a word that stands above numbers."""
    words = [at for at, name in enumerate(names) if name and not is_number(name)]
    return not any(map(is_number, names)) or any(
        plain_name(names[at]) in (*ID_NAMES, *LABEL_NAMES)
        or (names[at] not in ("?", "NA") and any(map(is_number, _column(values, at))))
        for at in words
    )


def _counts_columns(names: Sequence[str], values: list[list[str]]) -> bool:
    """Return whether a row is 0, 1, 2, ..., unlike the rows below it."""
    numbers = names[not names[0] :]
    is_counting = list(numbers) == list(map(str, range(len(numbers))))
    has_fractions = any("." in cell for cells in values for cell in cells)
    return is_counting and (has_fractions or not names[0] or len(numbers) > 4)


def _are_units(cells: list[str], values: list[str]) -> bool:
    """Return whether a row has a word above each of several numbers, as a row of units does."""
    above = [cell for cell, value in zip(cells, values, strict=False) if is_number(value)]
    words = {cell.strip().lower() for cell in above} - {"", "na", "n/a", "null", "none", "?"}
    return len(above) > 1 and bool(words) and not any(map(is_number, cells))


def _column(rows: list[list[str]], at: int) -> list[str]:
    return [cells[at] for cells in rows if at < len(cells)]


def _names_ids(cells: Sequence[str]) -> bool:
    return not set(ID_NAMES).isdisjoint(map(plain_name, cells))


@lru_cache(maxsize=8)
def _names(cells: tuple[str, ...]) -> tuple[str, ...]:
    """Clean the header's names. This is cached, since the files of a folder mostly share them."""
    names = list(map(unguarded, as_text(cells)))
    while len(names) > 1 and not names[-1]:
        names.pop()
    return tuple(names)
