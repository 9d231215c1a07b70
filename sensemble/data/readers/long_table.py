"""Reads a long table, which has one row for each frame."""

from dataclasses import replace

import numpy as np

from ...core import limits
from ...core.errors import SensembleError, counted, listing, option
from ..columns import Keys, find_column, plain_name
from ..folds.subjects import group_kind
from ..sensors import values_per_frame
from ..source import Source
from .arrays.axes import X
from .reading import Reading
from .tables.channels import classify_columns, match_training_sensors, with_gravity
from .tables.clip_ids import CLIP_NAMES, clip_column, names_a_group
from .tables.clocks import certain_time_column, likely_time_columns, named_clock
from .tables.ordering import in_order
from .tables.rates import learned_rate
from .tables.restarts import CLIP, with_unique_clip_ids
from .tables.roles import Role
from .tables.sensor_names import infer_sensors
from .tables.signals import Signals
from .tables.table import Table


def is_long(table: Table, reading: Reading) -> bool:
    """Return whether a clip has several rows. A few repeated ids are only a mistake."""
    if reading.sensors is not None:
        needed = {plain_name(channel) for sensor in reading.sensors for channel in sensor.channels}
        if not needed:
            return bool(reading.sensors) and not _lists_ids(table, reading)
        if table.is_numbered or not needed.isdisjoint(map(plain_name, table.columns)):
            return True
    if reading.keys.time is not None or reading.schema.sensors or reading.is_continuous:
        return True
    time = certain_time_column(table.columns) or next(
        iter(likely_time_columns(table.columns)), None
    )
    has_sensors = bool(infer_sensors(table.columns))
    id = find_column(table.origin, table.columns, reading.keys.id, CLIP_NAMES)
    if id is None:
        return time is not None and has_sensors
    row_id = reading.keys.find(table.origin, table.columns).id
    if row_id not in (None, id) and not (time or has_sensors):
        return False  # a table of labels, whose samples were cut from longer recordings
    return 2 * len(table.columns[id].unique()) <= len(table)


def read_long_table(table: Table, reading: Reading, are_files: bool = False) -> Source:
    """Sort the rows into clips, and the columns into sensors, annotations and metadata.

    `are_files` says that the column of ids names whole files.
    """
    _require_columns(table, reading)
    keys = _find_keys(table, reading)
    table, keys = with_unique_clip_ids(table, keys, reading)
    keys, frames, notes = in_order(table, keys, reading, are_files)
    rate, notes_on_rate = learned_rate(frames, keys.time, reading)
    is_group = names_a_group(str(keys.id), reading) or (keys.within and group_kind(str(keys.id)))
    key_columns = {None if is_group else keys.id, CLIP, keys.label, keys.time}
    rest = [column for column in table.columns if column not in key_columns]
    if reading.sensors is None:
        sensors, roles = classify_columns(frames, rest, keys.label, reading)
    else:
        sensors, roles = match_training_sensors(frames, rest, reading.sensors)
        marks = (find_column("", rest, None, [name]) for name in reading.schema.annotations)
        roles |= {column: "by frame" for column in marks if column}
    limits.VALUES_PER_CLIP.check(
        int(np.diff(frames.bounds).max()) * values_per_frame(sensors), table.origin
    )
    signals = Signals(frames, sensors)
    if reading.sensors is None:
        sensors = [
            replace(with_gravity(sensor, signals.values, reading.schema), rate=rate)
            for sensor in sensors
        ]
    by_frame = keys.label if reading.is_continuous else None

    def having(role: Role) -> list[str]:
        return [column for column in rest if roles.get(column) == role]

    declared = set(map(plain_name, reading.schema.annotations))
    for column in () if keys.legacy_rules else having("by frame"):
        if group_kind(column) == "person" and plain_name(column) not in declared:
            frames.require_by_clip(column)  # or one mistyped cell would cost the grouping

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
        notes=[*notes, *notes_on_rate],
        files=frames.files,
        clock=frames.clock if reading.spans else None,
        file_options=replace(reading.files, empty_lines_end_takes=frames.is_split_at_empty_lines),
    )


def _lists_ids(table: Table, reading: Reading) -> bool:
    """Return whether a table names one clip in each row, and holds no signals."""
    id = reading.keys.find(table.origin, table.columns).id
    kinds = {sensor.kind for sensor in infer_sensors(table.columns)} - {"plain"}
    return id is not None and not kinds and 2 * len(table.columns[id].unique()) > len(table)


def _require_columns(table: Table, reading: Reading) -> None:
    """Refuse a table of frames for a model whose channels have no names to look for."""
    for sensor in reading.sensors or ():
        if not sensor.channels:
            axes = " × ".join(map(str, ["clips", sensor.shape[0], "frames", *sensor.shape[1:]]))
            remedy = (
                f"Give an .npz file with an array X of {axes}, or in Python the array itself."
                if sensor.name == X
                else "Give the clips in the format of the training data."
            )
            raise SensembleError(
                f"The model was trained on an array {sensor.name} of "
                f"{counted(sensor.shape[0], 'channel')}, which {table.origin} lacks. {remedy}"
            )


def _find_keys(table: Table, reading: Reading) -> Keys:
    asked = reading.keys
    origin, columns = table.origin, table.columns
    if (id := clip_column(table, reading)) is None:
        raise SensembleError(
            f"{origin} has one row a frame, but no column 'sequence_id' says whose. "
            f"Name the column of clips with {option('id')}, or cut a continuous "
            f"recording with {option('window')}. "
            f"It has {listing(columns, most=8)}."
        )
    time = named_clock(table, reading)
    return Keys(id, label_column(table, asked), time, legacy_rules=asked.has_legacy_rules)


def label_column(table: Table, asked: Keys) -> str | None:
    """Find the column of labels. Beside a column `x`, a column `y` is an axis and no label."""
    has_axes = asked.label is None and "x" in map(plain_name, table.columns)  # so `y` is no label
    names = [column for column in table.columns if not (has_axes and plain_name(column) == "y")]
    return replace(asked, id=None).find(table.origin, names).label
