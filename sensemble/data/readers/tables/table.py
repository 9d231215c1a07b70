"""Defines `Table`, which CSV files, Parquet files and DataFrames are all read into."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....core import limits
from ....core.errors import SensembleError, listing, repeats
from ....core.spreadsheet_text import unguarded
from ...columns import as_text
from ..refusals import NotDataError
from .column_store import Columns, Load

NUMBERED = "column"
_NO_VALUE = ("", "nan", "na", "n/a", "#n/a", "null", "none", "?")
_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_NO_ROWS = np.empty(0, dtype=np.int64)


@dataclass(frozen=True)
class Table:
    """A table whose columns are loaded on demand, and parsed as text or as numbers."""

    origin: str
    columns: Columns
    rows: int
    parts: Sequence[tuple[int, str]] = ()
    """The first row and the origin of each file, if several were concatenated."""
    after_empty_lines: np.ndarray = field(default_factory=lambda: _NO_ROWS)
    """The rows that follow an empty line, which may start a new take."""
    is_numbered: bool = False
    """Whether the columns had no names, so that only their values can say what they are."""

    @classmethod
    def of(cls, origin: str, names: Sequence[str], load: Load, rows: int) -> "Table":
        """Validate and build a table, dropping columns without a name, such as a saved index."""
        limits.COLUMNS.check(len(names), origin)
        if repeated := repeats(filter(None, names)):
            raise SensembleError(f"{origin} has more than one column named {listing(repeated)}.")
        if not rows:
            raise NotDataError(origin, "has no rows")
        return cls(origin, Columns(filter(None, names), load), rows)

    def __len__(self) -> int:
        return self.rows

    def filtered(self, is_kept: np.ndarray) -> "Table":
        """Keep only these rows of a table that came from one file."""
        load = self.columns.load
        columns = Columns(self.columns, lambda names: load(names).filter(is_kept))
        return Table(self.origin, columns, int(is_kept.sum()))

    def place(self, row: int) -> tuple[str, str]:
        """Return a row's file and a phrase for its position there, for an error message."""
        parts = self.parts or [(0, self.origin)]
        first, origin = parts[bisect_right(parts, row, key=lambda part: part[0]) - 1]
        return origin, f"data row {row - first + 1}"

    def names(self, column: str) -> pa.ChunkedArray:
        """Return the column as cleaned text, in an Arrow array."""
        return pa.chunked_array(map(_as_names, self.columns[column].chunks), pa.string())

    def coded(self, column: str) -> tuple[list[str], np.ndarray]:
        """Return the column's distinct values as text, and each row's index among them."""
        distinct, codes = _encoded(self.columns[column])
        if not (names := _as_names(distinct)).equals(distinct):  # two spellings may be one name
            names, merged = _encoded(pa.chunked_array([names]))
            codes = merged[codes]
        return names.to_pylist(), codes

    def text(self, column: str) -> list[str]:
        """Return the column as a list of strings."""
        values, codes = self.coded(column)
        return np.array(values, dtype=object)[codes].tolist()

    def numbers(self, column: str) -> np.ndarray:
        """Return the column as floats, with NaN for other cells. A decimal comma is accepted."""
        return self.parsed(column)[0]

    def parsed(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the column's `numbers`, and the indices of the rows that hold text instead."""
        cells = self.columns[column]
        if _is_text(cells.type) and _any_holds(cells[:100], ",") and not _any_holds(cells, "."):
            cells = pc.replace_substring(cells, ",", ".")  # so that the quick cast succeeds
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return cells.cast(pa.float64(), safe=False).to_numpy(), _NO_ROWS
        if not _is_text(cells.type):
            cells = self.names(column)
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


def numbered_columns(count: int, stem: str = NUMBERED) -> list[str]:
    """Name columns that have no names: `column_1`, `column_2` and so on."""
    return [f"{stem}_{number}" for number in range(1, count + 1)]


def _any_holds(cells: pa.ChunkedArray, text: str) -> bool:
    return bool(pc.any(pc.match_substring(cells, text)).as_py())


def _is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def _encoded(cells: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct cells in order of first occurrence, and each row's index among them."""
    chunks = cells.dictionary_encode(null_encoding="encode").chunks
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in chunks], dtype=np.int64)
    return chunks[-1].dictionary, codes


def _as_names(cells: pa.Array) -> pa.Array:
    """Convert cells as `as_text` does, passing as few as possible through Python."""
    if not (_is_text(cells.type) or pa.types.is_integer(cells.type)):
        # Python would write a float32's 0.1 with 17 digits.
        is_float = pa.types.is_floating(cells.type)
        return _spelled(cells.to_numpy(zero_copy_only=False) if is_float else cells.to_pylist())
    names = pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null(""))
    may_change = pc.or_(pc.ends_with(names, ".0"), pc.starts_with(names, "'"))
    return pc.replace_with_mask(names, may_change, _spelled(names.filter(may_change).to_pylist()))


def _spelled(values: Iterable[Any]) -> pa.Array:
    return pa.array(list(map(unguarded, as_text(values))), pa.string())


def table_in_memory(columns: Mapping[Any, Any], origin: str = "The table") -> Table:
    """Build a table from a mapping of columns, or from a DataFrame."""
    pairs = [(name, np.asarray(values)) for name, values in columns.items()]
    return from_numpy(origin, as_text(name for name, _ in pairs), [values for _, values in pairs])


def from_numpy(origin: str, names: list[str], columns: Sequence[np.ndarray]) -> Table:
    """Build a table from one-dimensional arrays of equal length."""
    shapes = {name: values.shape for name, values in zip(names, columns, strict=True)}
    if len(set(shapes.values())) > 1 or any(len(shape) != 1 for shape in shapes.values()):
        raise SensembleError(f"{origin} needs one value a row in each column, but has {shapes}.")

    by_name = dict(zip(names, columns, strict=True))

    def cells(values: np.ndarray) -> pa.Array:
        return pa.array(values if values.dtype.kind in "biufmM" else as_text(values))

    def load(wanted: Sequence[str]) -> pa.Table:
        return pa.table([cells(by_name[name]) for name in wanted], names=wanted)

    return Table.of(origin, names, load, len(columns[0]) if columns else 0)
