"""A table, whose cells are read as names or as numbers."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sensemble.core import limits
from sensemble.core.cells import unguarded
from sensemble.core.columns import as_text
from sensemble.core.errors import SensembleError, listing, repeats
from sensemble.readers.spill import Columns

_NO_VALUE = ("", "nan", "na", "n/a", "#n/a", "null", "none", "?")
_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_NO_ROWS = np.empty(0, dtype=np.int64)


@dataclass(frozen=True)
class Table:
    origin: str
    columns: Columns
    rows: int
    parts: Sequence[tuple[int, str]] = ()
    """Of several files end to end, each one's first row and origin."""

    @classmethod
    def of(
        cls,
        origin: str,
        names: Sequence[str],
        loaders: Sequence[Callable[[], pa.ChunkedArray]],
        rows: int,
    ) -> "Table":
        """Without the columns that have no name, such as a saved index."""
        limits.COLUMNS.check(len(names), origin)
        if repeated := repeats(filter(None, names)):
            raise SensembleError(f"{origin} has more than one column named {listing(repeated)}.")
        if not rows:
            raise SensembleError(f"{origin} has no rows.")
        named = {name: load for name, load in zip(names, loaders, strict=True) if name}
        return cls(origin, Columns(named), rows)

    def __len__(self) -> int:
        return self.rows

    def place(self, row: int) -> tuple[str, str]:
        """A row's file, and where it is in that."""
        parts = self.parts or [(0, self.origin)]
        first, origin = parts[bisect_right(parts, row, key=lambda part: part[0]) - 1]
        return origin, f"data row {row - first + 1}"

    def coded(self, column: str) -> tuple[list[str], np.ndarray]:
        """The column's distinct values as text, and each row's position among them."""
        cells = self.columns[column]
        distinct = cells.unique()
        values = distinct.to_pylist()
        if pa.types.is_floating(cells.type):  # Python would write a float32's 0.1 with 17 digits
            values = distinct.to_numpy(zero_copy_only=False)
        position: dict[str, int] = {}
        merged = [position.setdefault(unguarded(its), len(position)) for its in as_text(values)]
        return list(position), np.array(merged)[pc.index_in(cells, distinct).to_numpy()]

    def text(self, column: str) -> list[str]:
        values, codes = self.coded(column)
        return [values[code] for code in codes.tolist()]

    def numbers(self, column: str) -> np.ndarray:
        """NaN where a cell is empty or no number. A decimal comma counts as a point."""
        return self.parsed(column)[0]

    def parsed(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        """The column's `numbers`, and the rows that hold text instead."""
        cells = self.columns[column]
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return cells.cast(pa.float64(), safe=False).to_numpy(), _NO_ROWS
        if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
            cells = pa.chunked_array([self.text(column)])
        cells = pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), "−", "-")
        # Where a file has decimal points too, the comma of 1,234 could be either mark.
        starts = [first for first, _ in self.parts] or [0]
        points = pc.match_substring_regex(cells, r"^[-+]?\d*\.\d+$").fill_null(False).to_numpy()
        has_points = np.logical_or.reduceat(points, starts).repeat(np.diff([*starts, len(self)]))
        cells = pc.if_else(has_points, cells, pc.replace_substring(cells, ",", "."))
        is_number = pc.match_substring_regex(cells, _NUMBER).fill_null(False)
        is_empty = pc.is_in(cells.fill_null(""), pa.array(_NO_VALUE))
        numbers = pc.if_else(is_number, cells, None).cast(pa.float64()).to_numpy()
        return numbers, np.flatnonzero(~pc.or_(is_number, is_empty).to_numpy())


def table_in_memory(columns: Mapping[Any, Any], origin: str = "The table") -> Table:
    """From a mapping of columns, or a DataFrame."""
    pairs = [(name, np.asarray(values)) for name, values in columns.items()]
    return from_numpy(origin, as_text(name for name, _ in pairs), [its for _, its in pairs])


def from_numpy(origin: str, names: list[str], columns: Sequence[np.ndarray]) -> Table:
    shapes = {name: values.shape for name, values in zip(names, columns, strict=True)}
    if len(set(shapes.values())) > 1 or any(len(shape) != 1 for shape in shapes.values()):
        raise SensembleError(f"{origin} needs one value a row in each column, but has {shapes}.")

    def cells(values: np.ndarray) -> pa.ChunkedArray:
        return pa.chunked_array(
            [pa.array(values if values.dtype.kind in "biufm" else as_text(values))]
        )

    loaders = [partial(cells, values) for values in columns]
    return Table.of(origin, names, loaders, len(columns[0]) if columns else 0)
