"""Joins the tables of one recording's sensors, which may differ in rate, on their clocks."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ....core.errors import SensembleError, listing, option
from ...clock import SECONDS, Clock, usual_step
from ...columns import LABEL_NAMES, Keys, plain_name
from ...folds.subjects import group_kind
from ..reading import Reading
from . import clocks, takes
from .clip_ids import CLIP_NAMES
from .sensor_names import AXES_ONLY, infer_sensors, quantity_of
from .table import NUMBERED, Table

_FEWEST_TICKS = 16
_LONGEST_GAP = 5
"""A sensor counts as missing where it is silent for more than this many of its usual steps."""


@dataclass(frozen=True)
class _Stream:
    """One sensor's table, with its rows in order of time, take by take."""

    table: Table
    time: str
    clock: Clock
    takes: list[np.ndarray]

    @property
    def step(self) -> float:
        seconds = self.clock.seconds
        return usual_step(np.concatenate([np.diff(seconds[rows]) for rows in self.takes]))


class SensorJoiner:
    """Joins sensors' tables so that every recording gets the same columns."""

    def __init__(self, examples: Mapping[str, Table], reading: Reading) -> None:
        """`examples` has a table of each sensor that any recording has."""
        self._reading = reading
        self._needed = {
            plain_name(name) for sensor in reading.sensors or () for name in sensor.channels
        }
        counts = Counter(plain_name(name) for table in examples.values() for name in table.columns)
        self._shared = {name for name, count in counts.items() if count > 1}
        self._clocks = {sensor: self._clock_column(table) for sensor, table in examples.items()}
        names = {sensor: self._names(sensor, table) for sensor, table in examples.items()}
        self.sensors = [
            sensor
            for sensor in examples
            if plain_name(sensor) not in map(plain_name, reading.schema.ignore)
            and (self._clocks[sensor] or not any(self._clocks.values()))
            and (not self._needed or self._needed & set(map(plain_name, names[sensor].values())))
        ]
        """The sensors that can be joined and, for a trained model, are needed."""
        self._all_names = [name for sensor in self.sensors for name in names[sensor].values()]
        timed = [sensor for sensor in self.sensors if self._clocks[sensor]]
        first = self._stream(examples[timed[0]]) if timed else None
        self._unit = first and first.clock.unit
        named = reading.keys.time or (reading.keys.like or Keys()).time
        self._time: str | None = None
        if first is not None:
            is_unfit = first.clock.is_date or first.table.is_numbered
            usual = f"time ({self._unit})" if self._unit else "frame"
            self._time = named or (usual if is_unfit else first.time)

    def has_clock(self, sensor: str) -> bool:
        """Return whether a sensor's tables have a time column."""
        return self._clocks[sensor] is not None

    def join(self, origin: str, tables: Mapping[str, Table]) -> Table:
        """Join one recording's tables. A sensor that it lacks gets empty columns."""
        if self._time is None:
            columns, rows = self._side_by_side(tables)
        else:
            columns, rows = self._on_one_clock(tables, self._time)
        empty = pa.nulls(rows, pa.float64())
        joined = pa.table(dict.fromkeys(self._all_names, empty) | columns)
        table = Table.of(origin, joined.column_names, joined.select, rows)
        first = next(iter(tables.values()))
        return replace(
            table,
            is_numbered=first.is_numbered,
            after_empty_lines=first.after_empty_lines[: 0 if self._time else None],
        )

    def _side_by_side(self, tables: Mapping[str, Table]) -> tuple[dict[str, pa.Array], int]:
        if len(lengths := set(map(len, tables.values()))) > 1:
            sizes = listing(f"{len(table):,} in {table.origin}" for table in tables.values())
            raise SensembleError(
                f"The sensors of a recording have no clock to be joined on, and differ in their "
                f"number of rows: {sizes}. Name their time column with {option('time')}."
            )
        columns = {
            name: table.columns[column]
            for sensor, table in tables.items()
            for column, name in self._names(sensor, table).items()
        }
        return columns, lengths.pop()

    def _on_one_clock(
        self, tables: Mapping[str, Table], time: str
    ) -> tuple[dict[str, pa.Array], int]:
        """Keep the frames of the fastest sensor, and interpolate the others at its times."""
        streams = {sensor: self._stream(table) for sensor, table in tables.items()}
        steps = {sensor: stream.step or np.inf for sensor, stream in streams.items()}
        fastest = min(steps.values())
        leader = next(streams[sensor] for sensor in streams if steps[sensor] <= 1.1 * fastest)
        rows = np.concatenate(leader.takes)
        columns: dict[str, pa.Array] = {}
        for sensor, stream in sorted(streams.items(), key=lambda item: item[1] is leader):
            names = self._names(sensor, stream.table)
            if stream is leader:
                columns |= {
                    name: stream.table.columns[column].take(rows) for column, name in names.items()
                }
            else:
                resampled = _resampled(stream, leader, names, self._is_fact)
                columns |= {names[column]: values for column, values in resampled.items()}
        ticks = leader.clock.ticks[rows]
        if self._unit and leader.clock.unit != self._unit:
            ticks = leader.clock.seconds[rows] / SECONDS[self._unit]
        return columns | {time: pa.array(ticks)}, len(rows)

    def _stream(self, table: Table) -> _Stream:
        if (time := self._clock_column(table)) is None:
            raise SensembleError(f"{table.origin} lacks the time column that other files have.")
        clock = clocks.read_clock(table, time, one_clip := np.zeros(len(table), np.int64))
        runs = np.split(np.arange(len(table)), takes.restarts(clock.ticks, one_clip))
        return _Stream(
            table, time, clock, [run[clock.ticks[run].argsort(kind="stable")] for run in runs]
        )

    def _clock_column(self, table: Table) -> str | None:
        keys = self._reading.keys
        if keys.time and plain_name(keys.time) not in map(plain_name, table.columns):
            return None
        if table.is_numbered and not keys.time and len(table) >= _FEWEST_TICKS:
            rising = (name for name in [*table.columns][:3] if _rises(table.numbers(name)))
            return next(rising, None)
        return clocks.clock_of_recording(table, self._reading)

    def _names(self, sensor: str, table: Table) -> dict[str, str]:
        """Map each column but the clock to its name in the joined table."""
        columns = [name for name in table.columns if name != self._clocks[sensor]]
        values = [name for name in columns if not self._is_fact(name)]
        names = {name: f"{sensor}_{name.removeprefix(f'{NUMBERED}_')}" for name in values}
        if table.is_numbered and len(values) == 3 and quantity_of(plain_name(sensor)):
            names = {name: f"{sensor}_{axis}" for name, axis in zip(values, "xyz", strict=True)}
        for found in () if table.is_numbered else infer_sensors(values):
            plain = set(map(plain_name, found.channels))
            has_own_name = not AXES_ONLY.fullmatch(found.name) and self._shared.isdisjoint(plain)
            if plain <= self._needed if self._needed else has_own_name:
                names |= {name: name for name in found.channels}
            elif found.kind == "vector" and AXES_ONLY.fullmatch(found.name):
                for name, axis in zip(found.channels, "xyz", strict=True):
                    unit = re.search(r"\s*[(\[].*", name)
                    names[name] = f"{sensor}_{axis}{unit[0] if unit else ''}"
        return {name: names.get(name, name) for name in columns}

    def _is_fact(self, column: str) -> bool:
        """Return whether a column describes the recording, and so is the same for each sensor."""
        keys, like = self._reading.keys, self._reading.keys.like
        asked = filter(None, [keys.id, keys.label, like and like.label, *self._reading.facts])
        known = (*CLIP_NAMES, *LABEL_NAMES, *map(plain_name, asked))
        return plain_name(column) in known or group_kind(column) is not None


def _resampled(
    stream: _Stream, leader: _Stream, columns: Iterable[str], is_fact: Callable[[str], bool]
) -> dict[str, pa.Array]:
    """Interpolate a sensor at another's times. What cannot be averaged takes the nearest row."""
    table, columns = stream.table, list(columns)
    before, after, share, is_covered = _neighbours(stream, leader)
    nearest = pa.array(np.where(share < 0.5, before, after), mask=~is_covered)
    quaternions = {  # whose sign may flip from one reading to the next
        name
        for found in infer_sensors(columns)
        if found.kind == "quaternion"
        for name in found.channels
    }
    resampled = {}
    for column in columns:
        values, text = table.parsed(column)
        is_mark = not (values % 1 > 0).any() and 4 * np.count_nonzero(np.diff(values)) < len(values)
        if len(text) or is_mark or is_fact(column) or column in quaternions:
            resampled[column] = table.columns[column].take(nearest)
        else:
            between = values[before] + share * (values[after] - values[before])
            resampled[column] = pa.array(between, mask=~is_covered)
    return resampled


def _neighbours(stream: _Stream, leader: _Stream) -> Sequence[np.ndarray]:
    """Find the stream's rows around each of the leader's frames.

    Return the rows before and after, the weight of the latter, and whether they are near enough.
    """
    if len(stream.takes) != len(leader.takes):
        raise SensembleError(
            f"{stream.table.origin} and {leader.table.origin} cannot be joined: their clocks start "
            f"{len(stream.takes)} and {len(leader.takes)} times. Give each take its own files."
        )
    seconds, wanted, parts = stream.clock.seconds, leader.clock.seconds, []
    step = stream.step or np.inf
    for rows, leading in zip(stream.takes, leader.takes, strict=True):
        known, times = _spread(seconds[rows]), _spread(wanted[leading])
        place = np.interp(times, known, np.arange(len(rows)))
        before, after = np.floor(place).astype(int), np.ceil(place).astype(int)
        distance = np.minimum(abs(times - known[before]), abs(times - known[after]))
        is_bridged = (before != after) & (known[after] - known[before] <= _LONGEST_GAP * step)
        parts.append((rows[before], rows[after], place - before, is_bridged | (distance <= step)))
        if not parts[-1][-1].any():
            raise SensembleError(
                f"{stream.table.origin} and {leader.table.origin} share no time: "
                f"'{stream.time}' runs from {known[0]:.12g} to {known[-1]:.12g} s in one, and "
                f"'{leader.time}' from {times[0]:.12g} to {times[-1]:.12g} s in the other. Name a "
                f"clock that they share with {option('time')}, or check that {option('pattern')} "
                "tells recordings apart."
            )
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


def _rises(values: np.ndarray) -> bool:
    return bool((np.diff(values) > 0).mean() > 0.97)


def _spread(times: np.ndarray) -> np.ndarray:
    """Spread the rows that share a coarse time stamp evenly up to the next stamp."""
    stamps, firsts = np.unique(times, return_index=True)
    if len(stamps) in (1, len(times)):
        return times
    end = stamps[-1] + np.median(np.diff(stamps))
    return np.interp(np.arange(len(times)), [*firsts, len(times)], [*stamps, end])
