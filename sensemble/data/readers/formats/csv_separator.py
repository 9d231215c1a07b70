"""Finds what separates the cells of a text table, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from .text_file import LONGEST_LINE

SPACES = " "
_SEPARATORS = "\t;,|"
_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*(?<!,)|[.,]\d+)(e[-+]?\d+)?|nan|[-+]?inf", re.IGNORECASE)

Rows = dict[int, list[str]]
"""Maps the number of lines above each row to that row's cells."""

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))  # a whole line can be one cell


def is_number(cell: str) -> bool:
    """Return whether a cell holds a number, with a decimal point or comma."""
    return _NUMBER.fullmatch(cell.strip()) is not None


def separated(lines: Sequence[str]) -> tuple[str, Rows]:
    """Return the separator that splits the lines most evenly, and the rows that it gives."""
    text = "".join(lines)
    splits = {separator: _split(lines, separator) for separator in _SEPARATORS if separator in text}
    evenness = {separator: _evenness([*rows.values()]) for separator, rows in splits.items()}
    best = max(splits, key=evenness.__getitem__, default=None)
    best = best if best and any(evenness[best]) else None
    if SPACES in text and _is_spaced(lines, splits[best] if best else None):
        return SPACES, _split(with_single_spaces(text).splitlines(), SPACES)
    if best:
        return best, splits[best]
    for separator, rows in splits.items():  # one column, with a stray separator after some cells
        if not any(cell.strip() for cells in rows.values() for cell in cells[1:]):
            return separator, rows
    return ",", _split(lines, ",")


def with_single_spaces(text: str) -> str:
    """Leave one space between the cells of each line, and none around them."""
    text = text.replace("\t", " ")
    while "  " in text:
        text = text.replace("  ", " ")
    return text.replace("\n ", "\n").replace(" \n", "\n").strip(" ")


def ends_rows_with_semicolons(lines: Sequence[str]) -> bool:
    """Return whether commas separate the cells and a semicolon ends each row, as in `1,2,3;`."""
    last = [line.rstrip() for line in lines[-3:] if not line.isspace()]
    return bool(last) and all(
        line.endswith(";") and line.count(";") == 1 < line.count(",") for line in last
    )


def with_rows_as_lines(text: str) -> str:
    """Replace the semicolons that end rows with line ends."""
    return re.sub(r";[ \t]*\n?", "\n", text)


def split_row(text: str, separator: str) -> list[str]:
    """Split one row of CSV text into its cells."""
    return next(iter(_split([text], separator).values()), [])


def commonest(widths: Iterable[int]) -> tuple[int, int]:
    """Return how often the commonest width occurs, and that width. The larger wins a tie."""
    return max(((count, width) for width, count in Counter(widths).items()), default=(0, 0))


def _is_spaced(lines: Sequence[str], otherwise: Rows | None) -> bool:
    """Return whether the last lines are numbers between spaces, and no other separator is better.

    `otherwise` has the rows that the best other separator gives.
    """
    last = [words for line in lines[-6:] if (words := line.split())][-3:]
    if otherwise is None:
        is_even = len({len(words) for words in last[-2:]}) == 1
        numbers = sum(map(is_number, last[-1])) if last else 0
        return is_even and numbers > 1 and 2 * numbers >= len(last[-1])
    is_too_coarse = any(SPACES in cell.strip() for cell in otherwise[max(otherwise)])
    return is_too_coarse and all(map(is_number, last[-1]))


def _split(lines: Sequence[str], separator: str) -> Rows:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, above = {}, 0
    for cells in reader:
        if cells:
            rows[above] = cells
        above = reader.line_num
    return rows


def _evenness(rows: list[list[str]]) -> tuple[int, bool, int]:
    """Return how well a separator fits and the usual number of cells, or zeros if it does not.

    Decimal commas split the numbers evenly too, but not the header above them, and they leave the
    real separator inside the cells.
    """
    rows = [cells for cells in rows if len(cells) > 1 or cells[0].strip()]
    unbroken = next((count for count, cells in enumerate(rows[::-1]) if len(cells) == 1), len(rows))
    split = [cells for cells in rows if len(cells) > 1]
    alike, width = commonest(map(len, split))
    if alike < len(split):  # some rows may end in a spare separator
        alike = max(alike, commonest(len(cells) - (not cells[-1]) for cells in split)[0])
    if not (unbroken > 1 or 2 * alike > len(rows)):
        return 0, False, 0
    is_clean = not any(";" in cell or "\t" in cell.strip() for cell in split[-1])
    return alike + unbroken, is_clean, width
