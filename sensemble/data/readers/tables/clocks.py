"""Finds and parses a long table's time column."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ....core.errors import SensembleError, option
from ...clock import Clock
from ...columns import Keys, as_number, find_column, plain_name, snake_case
from ..reading import Reading
from .table import Table

NO_CLOCK = "none"
"""This value of the option `time` keeps the order of the rows."""
_SURE = ("frame", "sequence_counter", "frame_id", "timestep", "time", "timestamp", "frame_#")
_LIKELY = re.compile(
    r"t|ts|step|date_?time|(frame|time|timestamp)_?(idx|index|number|num|no|s|sec|seconds|ms|us|ns)"
    r"|(\w+_)?(time_?stamps?|epoch|elapsed|millis|micros)(_\w+)?|\w+_time|timepoints?|seconds|t_m?s"
)
_COUNTER = re.compile(r"frame.*|.*(step|counter|idx|index|number|num|no|timepoints?)")
_UNITS = {
    "ms": re.compile(r"ms|msecs?|milli(s|secs?|seconds?)?"),
    "us": re.compile(r"[uµμ]s|usecs?|micro(s|secs?|seconds?)?"),
    "ns": re.compile(r"ns|nano(s|secs?|seconds?)?"),
    "s": re.compile(r"s|secs?|seconds?"),
}
_HALF_A_DAY = 12 * 3600


def certain_time_column(columns: Iterable[str]) -> str | None:
    """Return the column whose name can only mean time, such as `timestamp`, if there is one."""
    by_words = {snake_case(column): column for column in columns}
    return next((by_words[name] for name in _SURE if name in by_words), None)


def likely_time_columns(columns: Iterable[str]) -> list[str]:
    """List the columns that may hold time. `T` could be a temperature, so values must decide."""
    return sorted(column for column in columns if _LIKELY.fullmatch(snake_case(column)))


def counts_frames(column: str) -> bool:
    """Return whether a time column of this name numbers the frames, and so has no unit."""
    return _COUNTER.fullmatch(snake_case(column)) is not None and "time" not in column[5:].lower()


def candidates(table: Table, reading: Reading) -> list[str]:
    """List the columns that neither the user nor the training data rules out as the clock."""
    if _is_turned_off(table, reading):
        return []
    had_none = not (reading.keys.like or Keys()).time
    ignored = {*reading.schema.ignore, *(reading.unused if had_none else ())}
    ignored |= {channel for sensor in reading.sensors or () for channel in sensor.channels}
    plain = set(map(plain_name, ignored))
    return [column for column in table.columns if plain_name(column) not in plain]


def named_clock(table: Table, reading: Reading) -> str | None:
    """Return the time column that the user, the training data or its own name makes certain."""
    if _is_turned_off(table, reading):
        return None
    known = [*filter(None, [(reading.keys.like or Keys()).time])]
    time = find_column(table.origin, table.columns, reading.keys.time, known)
    return time or certain_time_column(candidates(table, reading))


def likely_clock(table: Table, columns: Iterable[str], clip_of: np.ndarray) -> str | None:
    """Return the first likely column that mostly rises, or is evenly spaced once it is sorted."""
    for column in likely_time_columns(columns):
        with suppress(SensembleError):
            times = parse_times(table, column, clip_of)
            filed, ordered = np.argsort(clip_of, kind="stable"), np.lexsort((times, clip_of))
            continues = np.diff(clip_of[filed]) == 0
            steps, ticks = np.diff(times[filed])[continues], np.diff(times[ordered])[continues]
            if not len(steps):
                return column
            if not ticks.any() or (counts_frames(column) and not steps.all()):
                continue
            is_even = ticks.all() and (abs(ticks / np.median(ticks) - 1) < 0.5).mean() > 0.9
            if is_even or 5 * (steps < 0).sum() < (steps > 0).sum():
                return column
    return None


def clock_of_recording(table: Table, reading: Reading) -> str | None:
    """Return the time column of a table that is one recording, by its name or else its values."""
    one_clip = np.zeros(len(table), np.int64)
    return named_clock(table, reading) or likely_clock(table, candidates(table, reading), one_clip)


def read_clock(table: Table, time: str, clip_of: np.ndarray) -> Clock:
    """Parse a time column, and take its unit from its type, its name or its values."""
    ticks, cells = parse_times(table, time, clip_of), table.columns[time]
    if unit := getattr(cells.type, "unit", None):
        return Clock(ticks, unit if ticks.dtype.kind == "i" else "s", is_date=True)
    if np.isnan(as_number(str(cells[0]))):
        return Clock(ticks, "s", is_date=True)
    if counts_frames(time):
        return Clock(ticks, None)
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", time).lower())
    stated = (unit for unit, spellings in _UNITS.items() if any(map(spellings.fullmatch, words)))
    if unit := next(stated, None):
        return Clock(ticks, unit)
    in_clips = ticks[np.argsort(clip_of, kind="stable")]
    if 4 * (np.diff(in_clips) < 0).sum() > len(ticks):  # the rows are shuffled
        in_clips = ticks[np.lexsort((ticks, clip_of))]
    return replace(Clock.of_unknown_unit(in_clips), ticks=ticks)


def parse_times(table: Table, time: str, clip_of: np.ndarray) -> np.ndarray:
    """Parse numbers, ISO 8601 dates or times of day into values that sort, with shape (rows,)."""
    cells = table.columns[time]
    is_text = pa.types.is_string(cells.type)
    if (is_text and str(cells[0]).strip().lstrip("-").isdecimal()) or (
        pa.types.is_temporal(cells.type) and cells.type.bit_width == 64
    ):
        with suppress(pa.ArrowInvalid):
            cells = cells.cast(pa.int64())
    if pa.types.is_integer(cells.type) and not cells.null_count:
        return cells.to_numpy().astype(np.int64, copy=False)  # nanoseconds do not fit a float
    numbers, text = table.parsed(time)
    if len(text):
        import pandas as pd

        values, codes = table.coded(time)
        dates = pd.to_datetime(values, format="ISO8601", errors="coerce", utc=True)
        is_time_of_day = dates.isna().all()
        if is_time_of_day:
            elapsed = pd.to_timedelta(values, errors="coerce")
        else:
            elapsed = dates - pd.Timestamp(0, unit="s", tz="UTC")
        numbers = elapsed.total_seconds().to_numpy()[codes]
        if is_time_of_day:
            _refuse_midnight(table, time, numbers, clip_of)
    if len(unclear := np.flatnonzero(~np.isfinite(numbers))):
        file, row = table.place(unclear[0])
        raise SensembleError(
            f"{file}: '{time}' is '{cells[unclear[0]].as_py() or ''}' in {row}. "
            "Times must be numbers, or like 2026-01-31 12:00:00.25. "
            f"To keep the rows' order instead, add {option('time', NO_CLOCK)}."
        )
    return numbers


def _is_turned_off(table: Table, reading: Reading) -> bool:
    return reading.keys.time == NO_CLOCK and NO_CLOCK not in table.columns


def _refuse_midnight(table: Table, time: str, seconds: np.ndarray, clip_of: np.ndarray) -> None:
    order = np.lexsort((seconds, clip_of))
    if (leaps := (np.diff(seconds[order]) > _HALF_A_DAY) & (np.diff(clip_of[order]) == 0)).any():
        file, row = table.place(order[leaps.argmax()])
        raise SensembleError(
            f"{file}: '{time}' seems to pass midnight before {row}. Add the date, or keep the "
            f"rows' order with {option('time', NO_CLOCK)}."
        )
