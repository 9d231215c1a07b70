"""A table with one row a frame."""

from dataclasses import replace

import numpy as np

from sensemble.core import limits
from sensemble.core.columns import Keys, find_column, plain_name
from sensemble.core.errors import SensembleError, listing
from sensemble.core.sensors import values_a_frame
from sensemble.core.source import Source, is_group_column, subject_columns
from sensemble.readers.channels import like_training, sort_columns, with_units
from sensemble.readers.clocks import likely_clocks, sure_clock
from sensemble.readers.frames import Frames
from sensemble.readers.naming import infer_sensors
from sensemble.readers.reading import Reading
from sensemble.readers.roles import Role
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
        sensors, roles = sort_columns(frames, rest, keys.label, reading)
    else:
        sensors, roles = like_training(frames, rest, reading.sensors)
    limits.VALUES_A_CLIP.check(
        int(np.diff(frames.bounds).max()) * values_a_frame(sensors), table.origin
    )
    signals = Signals(frames, sensors)
    if reading.sensors is None:
        sensors = [with_units(its, signals, reading.schema) for its in sensors]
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
    return Keys(id, label_column(table, asked), time)


def label_column(table: Table, asked: Keys) -> str | None:
    has_axes = asked.label is None and "x" in map(plain_name, table.columns)  # so `y` is no label
    names = [column for column in table.columns if not (has_axes and plain_name(column) == "y")]
    return replace(asked, id=None).find(table.origin, names).label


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
