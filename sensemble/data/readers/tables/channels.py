"""Decides which of a long table's columns are the channels of which sensor."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from ....core.errors import SensembleError, listing, option, repeats
from ...columns import find_column, plain_name
from ...schema import Schema
from ...sensors import Sensor
from ...units import GRAVITY, frames_near_gravity, includes_gravity
from ..reading import Reading
from .frames import Frames
from .roles import Role, follows, role_of, varies
from .sensor_names import declared_sensor, infer_sensors, named_by_unit
from .table import NUMBERED


def classify_columns(
    frames: Frames, columns: Sequence[str], label: str | None, reading: Reading
) -> tuple[list[Sensor], dict[str, Role]]:
    """Return the sensors, and the role of each column that belongs to none."""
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

    if reading.is_continuous and label:
        roles |= {column: "by frame" for column in unsorted() if follows(frames, column, label)}
    inferred = infer_sensors(unsorted())
    for sensor in inferred:
        if not reading.keys.has_legacy_rules:
            sensor = named_by_unit(sensor, [other.name for other in (*sensors, *inferred)])
        if sensor.kind == "plain" and (channels := _signals(frames, sensor.channels)):
            sensors.append(replace(sensor, shape=(len(channels),), channels=channels))
        elif sensor.kind != "plain" and _is_recorded(frames, sensor):
            sensors.append(sensor)
    roles |= {column: role_of(frames, column) for column in unsorted()}
    sensors += _loose([name for name in roles if roles[name] == "channel"])
    if not sensors:
        raise SensembleError(
            f"{origin} has no column of numbers that vary like a signal. Besides its ids, labels "
            f"and times it has {listing(columns, most=8) or 'none'}. Declare the sensors in a file "
            f"for {option('schema')}."
        )
    if repeated := repeats(sensor.name for sensor in sensors):
        raise SensembleError(
            f"{origin} has more than one sensor called {listing(repeated)}. "
            f"Declare them under other names in a file for {option('schema')}."
        )
    return sorted(sensors, key=lambda sensor: sensor.name), roles


def sensors_of(origin: str, channels: Sequence[str], schema: Schema) -> list[Sensor]:
    """Group names that are all known to be channels into sensors."""
    sensors = [declared_sensor(origin, *entry, channels) for entry in schema.sensors.items()]
    for find in (infer_sensors, _loose):
        taken = {name for sensor in sensors for name in sensor.channels}
        sensors += find([name for name in channels if name not in taken])
    return sorted(sensors, key=lambda sensor: sensor.name)


def _loose(channels: Iterable[str]) -> list[Sensor]:
    """Make one plain sensor of the channels that belong to no other, if there are any."""
    loose = tuple(sorted(channels, key=plain_name))
    name = plain_name(loose[0]) if len(loose) == 1 else "other"
    return [Sensor(name, "plain", (len(loose),), channels=loose)] if loose else []


def _is_recorded(frames: Frames, sensor: Sensor) -> bool:
    """Return False for metadata that only looks like a sensor, such as a clip's start point."""
    if any(varies(frames, column) for column in sensor.channels):
        return True
    return not any(any(frames.table.coded(column)[0]) for column in sensor.channels)  # never worn


def _signals(frames: Frames, family: Sequence[str]) -> tuple[str, ...]:
    """Keep the signals among columns such as `col_0` to `col_9`, and drop counters and codes."""
    roles = {column: role_of(frames, column) for column in family}

    def is_signal(column: str) -> bool:
        if roles[column] == "by clip":  # a dead channel is the same in every clip
            return len(set(filter(None, frames.require_by_clip(column)))) <= 1
        if roles[column] == "by frame" and frames.table.is_numbered:  # it may hold the labels
            return False
        return roles[column] == "channel" or (roles[column] != "counter" and varies(frames, column))

    return tuple(filter(is_signal, family)) if "channel" in roles.values() else ()


def match_training_sensors(
    frames: Frames, columns: Sequence[str], trained_on: Sequence[Sensor]
) -> tuple[list[Sensor], dict[str, Role]]:
    """Find the training data's sensors among the columns, and keep the rest that is metadata."""
    by_plain_name = {plain_name(column): column for column in columns}
    needed = [channel for sensor in trained_on for channel in sensor.channels]
    if lacking := [channel for channel in needed if plain_name(channel) not in by_plain_name]:
        advice = "Where a sensor was not worn, keep its columns and leave their cells empty."
        if frames.table.is_numbered and not lacking[0].startswith(NUMBERED):
            advice = "It has no header. Start it with the first line of a training file."
        raise SensembleError(
            f"{frames.table.origin} lacks the training data's channels {listing(lacking)}. {advice}"
        )
    sensors = [
        replace(
            sensor,
            channels=tuple(by_plain_name[plain_name(channel)] for channel in sensor.channels),
        )
        for sensor in trained_on
    ]
    rest = set(columns).difference(*(sensor.channels for sensor in sensors))
    return sensors, {column: "by clip" for column in rest if frames.by_clip(column) is not None}


def with_gravity(sensor: Sensor, values: Callable[[Sensor], np.ndarray], schema: Schema) -> Sensor:
    """Add an accelerometer's unit (g, m/s² or mg), as the schema or else gravity shows it."""
    if not includes_gravity(sensor):
        return sensor
    magnitudes = np.linalg.norm(values(sensor), axis=-1).ravel()
    is_mostly = 2 * frames_near_gravity(magnitudes) > np.count_nonzero(~np.isnan(magnitudes))
    shown = next(compress(GRAVITY.values(), is_mostly), None)
    return replace(sensor, gravity=schema.gravity or shown)
