"""A table with one row a frame."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sensemble.core import limits
from sensemble.core.columns import Keys, find_column, plain_name
from sensemble.core.errors import SensembleError, listing, repeats
from sensemble.core.schema import Schema
from sensemble.core.sensors import Sensor, values_a_frame
from sensemble.core.source import Source, is_group_column, subject_columns
from sensemble.readers.clocks import likely_clocks, sure_clock
from sensemble.readers.frames import Frames
from sensemble.readers.naming import declared_sensor, infer_sensors
from sensemble.readers.reading import Reading
from sensemble.readers.roles import Role, follows, role_of, varies
from sensemble.readers.signals import Signals
from sensemble.readers.table import Table

_CLIP_NAMES = (
    "sequence_id",
    "series_id",
    "recording_id",
    "recording",
    "clip_id",
    "sample_id",
    "id",
)
_UNITS_OF_GRAVITY = (1.0, 9.80665, 1000.0)
_WITHOUT_GRAVITY = re.compile("lin|user|free|body")


def is_long(table: Table, reading: Reading) -> bool:
    """Whether a clip has several rows. A few repeated ids are a mistake in a table of labels."""
    if reading.sensors is not None:
        needed = {plain_name(its) for sensor in reading.sensors for its in sensor.channels}
        if not needed or not needed.isdisjoint(map(plain_name, table.columns)):
            return bool(needed)
    if reading.keys.time is not None or reading.schema.sensors or reading.windowing:
        return True
    time = sure_clock(table.columns) or next(iter(likely_clocks(table.columns)), None)
    has_sensors = bool(infer_sensors(table.columns))
    id = find_column(table.origin, table.columns, reading.keys.id, _CLIP_NAMES)
    if id is None:
        return time is not None and has_sensors
    row_id = reading.keys.find(table.origin, table.columns).id
    if row_id not in (None, id) and not (time or has_sensors):
        return False  # a table of labels, whose samples were cut from longer recordings
    return 2 * len(table.columns[id].unique()) <= len(table)


def read_long_table(table: Table, reading: Reading) -> Source:
    keys, frames = _in_order(table, _find_keys(table, reading), reading)
    spoken_for = {None if is_group_column(str(keys.id)) else keys.id, keys.label, keys.time}
    rest = [column for column in table.columns if column not in spoken_for]
    if reading.sensors is None:
        sensors, roles = _sort_columns(frames, rest, keys.label, reading)
    else:
        sensors, roles = _like_training(frames, rest, reading.sensors)
    limits.VALUES_A_CLIP.check(
        int(np.diff(frames.bounds).max()) * values_a_frame(sensors), table.origin
    )
    signals = Signals(frames, sensors)
    if reading.sensors is None:
        sensors = [_with_units(its, signals, reading.schema) for its in sensors]
    by_frame = keys.label if reading.windowing else None

    def having(role: Role) -> list[str]:
        return [column for column in rest if roles.get(column) == role]

    return Source(
        origin=table.origin,
        ids=frames.ids,
        sensors=sensors,
        clips=signals.clips,
        labels=frames.require_by_clip(keys.label) if keys.label and not by_frame else None,
        frame_labels=frames.annotation(by_frame) if by_frame else None,
        columns={column: frames.require_by_clip(column) for column in having("by clip")},
        keys=keys,
        annotations={column: frames.annotation(column) for column in having("by frame")},
        unused=having("counter"),
    )


def clip_column(table: Table, reading: Reading) -> str | None:
    """Continuous recordings that have none are told apart by their subjects."""
    like = reading.keys.like or Keys()
    usual = [*filter(None, [like.id]), *_CLIP_NAMES]
    found = find_column(table.origin, table.columns, reading.keys.id, usual)
    if reading.windowing is None or reading.keys.id is not None:
        return found
    if found is not None:
        names, codes = table.coded(found)
        counts_rows = (
            np.diff(codes).all() and len(names) * reading.windowing.frames > len(table) > 1
        )
        if found == like.id or not counts_rows:
            return found
    return next(iter(subject_columns(table.columns)), None)


def _find_keys(table: Table, reading: Reading) -> Keys:
    asked = reading.keys
    origin, columns, like = table.origin, table.columns, asked.like or Keys()
    if (id := clip_column(table, reading)) is None:
        raise SensembleError(
            f"{origin} has one row a frame, but no column 'sequence_id' says whose. "
            "Name the column of clips with --id, or cut a continuous recording with --window. "
            f"It has {listing(columns, most=8)}."
        )
    time = find_column(origin, columns, asked.time, [*filter(None, [like.time])])
    time = time or sure_clock(_could_be_time(table, reading))
    has_axes = asked.label is None and "x" in map(plain_name, columns)  # so `y` is no label
    names = [column for column in columns if not (has_axes and plain_name(column) == "y")]
    return Keys(id, replace(asked, id=id).find(origin, names).label, time)


def _could_be_time(table: Table, reading: Reading) -> list[str]:
    had_none = not (reading.keys.like or Keys()).time
    ignored = {*reading.schema.ignore, *(reading.unused if had_none else ())}
    ignored |= {channel for sensor in reading.sensors or () for channel in sensor.channels}
    plain = set(map(plain_name, ignored))
    return [column for column in table.columns if plain_name(column) not in plain]


def _in_order(table: Table, keys: Keys, reading: Reading) -> tuple[Keys, Frames]:
    id, frames = str(keys.id), None
    for time in () if keys.time else likely_clocks(_could_be_time(table, reading)):
        if frames := Frames.by_likely_clock(table, id, time):
            keys = replace(keys, time=time)
            break
    frames = frames or Frames.of(table, id, keys.time)
    if keys.time and is_group_column(id):
        frames.refuse_interleaving(id, keys.time)
    return keys, frames


def _sort_columns(
    frames: Frames, columns: Sequence[str], label: str | None, reading: Reading
) -> tuple[list[Sensor], dict[str, Role]]:
    """The sensors, and what each of the other columns is for."""
    origin, schema = frames.table.origin, reading.schema
    stated: dict[Role, Sequence[str]] = {
        "by clip": reading.facts,
        "by frame": schema.annotations,
        "counter": schema.ignore,
    }
    roles = {
        column: role
        for role, names in stated.items()
        for name in names
        if (column := find_column(origin, columns, None if role == "by clip" else name, [name]))
    }
    sensors = [declared_sensor(origin, *entry, columns) for entry in schema.sensors.items()]

    def unsorted() -> list[str]:
        taken = {*roles, *(channel for sensor in sensors for channel in sensor.channels)}
        return [column for column in columns if column not in taken]

    if reading.windowing and label:
        roles |= {its: "by frame" for its in unsorted() if follows(frames, its, label)}
    for sensor in infer_sensors(unsorted()):
        if sensor.kind == "plain" and (channels := _signals(frames, sensor.channels)):
            sensors.append(replace(sensor, shape=(len(channels),), channels=channels))
        elif sensor.kind != "plain" and _is_recorded(frames, sensor):
            sensors.append(sensor)
    roles |= {column: role_of(frames, column) for column in unsorted()}
    if loose := sorted((name for name in roles if roles[name] == "channel"), key=plain_name):
        name = plain_name(loose[0]) if len(loose) == 1 else "other"
        sensors.append(Sensor(name, "plain", (len(loose),), channels=tuple(loose)))
    if not sensors:
        raise SensembleError(
            f"{origin} repeats its ids, as a table with one row a frame does, but no column "
            "holds a signal. Declare the sensors in a file for --schema."
        )
    if repeated := repeats(sensor.name for sensor in sensors):
        raise SensembleError(
            f"{origin} has more than one sensor called {listing(repeated)}. "
            "Declare them under other names in a file for --schema."
        )
    return sorted(sensors, key=lambda sensor: sensor.name), roles


def _is_recorded(frames: Frames, sensor: Sensor) -> bool:
    """False for a fact about each clip that only looks like a sensor, such as where it starts."""
    if any(varies(frames, column) for column in sensor.channels):
        return True
    return not any(any(frames.table.coded(column)[0]) for column in sensor.channels)  # never worn


def _signals(frames: Frames, family: Sequence[str]) -> tuple[str, ...]:
    """Of columns such as `col_0` to `col_9`, which can hold a row number or a label's code too."""
    roles = {column: role_of(frames, column) for column in family}

    def is_signal(column: str) -> bool:
        if roles[column] == "by clip":  # a dead channel is the same in every clip
            return len(set(filter(None, frames.require_by_clip(column)))) <= 1
        return roles[column] != "counter" and varies(frames, column)

    return tuple(filter(is_signal, family)) if "channel" in roles.values() else ()


def _like_training(
    frames: Frames, columns: Sequence[str], trained_on: Sequence[Sensor]
) -> tuple[list[Sensor], dict[str, Role]]:
    own = {plain_name(column): column for column in columns}
    needed = [channel for sensor in trained_on for channel in sensor.channels]
    if lacking := [channel for channel in needed if plain_name(channel) not in own]:
        raise SensembleError(
            f"{frames.table.origin} lacks the training data's channels {listing(lacking)}. "
            "Where a sensor was not worn, keep its columns and leave their cells empty."
        )
    sensors = [
        replace(sensor, channels=tuple(own[plain_name(its)] for its in sensor.channels))
        for sensor in trained_on
    ]
    rest = set(columns).difference(*(sensor.channels for sensor in sensors))
    return sensors, {column: "by clip" for column in rest if frames.by_clip(column) is not None}


def _with_units(sensor: Sensor, signals: Signals, schema: Schema) -> Sensor:
    """An accelerometer mostly feels gravity, which shows whether it counts in g, m/s² or mg."""
    gravity = None
    if sensor.measures == "acceleration" and not _WITHOUT_GRAVITY.search(sensor.name):
        sizes = np.linalg.norm(signals.values(sensor), axis=1)
        sizes = sizes[~np.isnan(sizes)]
        near = (
            unit
            for unit in _UNITS_OF_GRAVITY
            if 2 * np.count_nonzero((sizes > 0.8 * unit) & (sizes < 1.3 * unit)) > len(sizes)
        )
        gravity = schema.gravity or next(near, None)
    return replace(sensor, gravity=gravity, rate=schema.rate)
