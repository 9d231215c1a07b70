"""Finds and parses a long table's time column."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa

from ....core.errors import SensembleError, option
from ...columns import snake_case
from .table import Table

_SURE = ("frame", "sequence_counter", "frame_id", "timestep", "time", "timestamp")
_LIKELY = re.compile(
    r"t|step|date_?time|(frame|time|timestamp)_?(idx|index|number|num|no|s|sec|seconds|ms|us|ns)"
)
_HALF_A_DAY = 12 * 3600


def certain_time_column(columns: Iterable[str]) -> str | None:
    """Return the column whose name can only mean time, such as `timestamp`, if there is one."""
    by_words = {snake_case(column): column for column in columns}
    return next((by_words[name] for name in _SURE if name in by_words), None)


def likely_time_columns(columns: Iterable[str]) -> list[str]:
    """List the columns that may hold time. `T` could be a temperature, so values must decide."""
    return sorted(column for column in columns if _LIKELY.fullmatch(snake_case(column)))


def parse_times(table: Table, time: str, clip_of: np.ndarray) -> np.ndarray:
    """Parse numbers, ISO 8601 dates or times of day into values that sort, with shape (rows,)."""
    cells = table.columns[time]
    if pa.types.is_string(cells.type) or (
        pa.types.is_temporal(cells.type) and cells.type.bit_width == 64
    ):
        with suppress(pa.ArrowInvalid):
            cells = cells.cast(pa.int64())
    if pa.types.is_integer(cells.type) and not cells.null_count:
        return cells.to_numpy()  # nanoseconds do not fit a float
    numbers, text = table.parsed(time)
    if len(text):
        import pandas as pd

        values, codes = table.coded(time)
        dates = pd.to_datetime(values, format="ISO8601", errors="coerce", utc=True)
        if is_time_of_day := dates.isna().all():
            dates = pd.to_timedelta(values, errors="coerce")
        numbers = (dates - dates.min()).total_seconds().to_numpy()[codes]
        if is_time_of_day:
            _refuse_midnight(table, time, numbers, clip_of)
    if len(unclear := np.flatnonzero(np.isnan(numbers))):
        file, row = table.place(unclear[0])
        raise SensembleError(
            f"{file}: '{time}' is '{cells[unclear[0]].as_py() or ''}' in {row}. "
            "Times must be numbers, or like 2026-01-31 12:00:00.25. "
            f"To keep the rows' order, list the column under 'ignore' in a file for "
            f"{option('schema')}."
        )
    return numbers


def _refuse_midnight(table: Table, time: str, seconds: np.ndarray, clip_of: np.ndarray) -> None:
    order = np.lexsort((seconds, clip_of))
    if (leaps := (np.diff(seconds[order]) > _HALF_A_DAY) & (np.diff(clip_of[order]) == 0)).any():
        file, row = table.place(order[leaps.argmax()])
        raise SensembleError(f"{file}: '{time}' seems to pass midnight before {row}. Add the date.")
