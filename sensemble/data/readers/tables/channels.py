"""Decides which of a long table's columns are the channels of which sensor."""

from collections.abc import Sequence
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
from .sensor_names import declared_sensor, infer_sensors
from .signals import Signals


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

    if reading.windowing and label:
        roles |= {column: "by frame" for column in unsorted() if follows(frames, column, label)}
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
            f"holds a signal. Declare the sensors in a file for {option('schema')}."
        )
    if repeated := repeats(sensor.name for sensor in sensors):
        raise SensembleError(
            f"{origin} has more than one sensor called {listing(repeated)}. "
            f"Declare them under other names in a file for {option('schema')}."
        )
    return sorted(sensors, key=lambda sensor: sensor.name), roles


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
        return roles[column] != "counter" and varies(frames, column)

    return tuple(filter(is_signal, family)) if "channel" in roles.values() else ()


def match_training_sensors(
    frames: Frames, columns: Sequence[str], trained_on: Sequence[Sensor]
) -> tuple[list[Sensor], dict[str, Role]]:
    """Find the training data's sensors among the columns, and keep the rest that is metadata."""
    by_plain_name = {plain_name(column): column for column in columns}
    needed = [channel for sensor in trained_on for channel in sensor.channels]
    if lacking := [channel for channel in needed if plain_name(channel) not in by_plain_name]:
        raise SensembleError(
            f"{frames.table.origin} lacks the training data's channels {listing(lacking)}. "
            "Where a sensor was not worn, keep its columns and leave their cells empty."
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


def with_units(sensor: Sensor, signals: Signals, schema: Schema) -> Sensor:
    """Add a sensor's rate, and an accelerometer's unit (g, m/s² or mg) as gravity shows it."""
    gravity = None
    if includes_gravity(sensor):
        magnitudes = np.linalg.norm(signals.values(sensor), axis=1)
        is_mostly = 2 * frames_near_gravity(magnitudes) > np.count_nonzero(~np.isnan(magnitudes))
        gravity = schema.gravity or next(compress(GRAVITY.values(), is_mostly), None)
    return replace(sensor, gravity=gravity, rate=schema.rate)
