"""Reads the files of Google Isolated Sign Language Recognition (2023).

train.csv             path, participant_id, sequence_id, sign
<path>, a Parquet     frame, type, landmark_index, x, y, z: one row a landmark and frame
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.errors import SensembleError
from ..clips import Clip
from ..columns import find_column, plain_name
from ..sensors import Sensor
from ..source import Source
from .formats import read_table
from .label_table import read_labels, without_repeated_headers
from .reading import Reading
from .tables.table import Table

PARTS = {"face": 468, "left_hand": 21, "pose": 33, "right_hand": 21}
_POINTS = tuple(f"{part}_{index}" for part, count in PARTS.items() for index in range(count))
_SENSOR = Sensor("landmarks", "landmarks", (len(_POINTS), 3), points=_POINTS)
_CLIP_COLUMNS = ("frame", "type", "landmark_index", "x", "y", "z")


def is_asl_index(table: Table) -> bool:
    """Return whether the table has the columns of the competition's train.csv."""
    return {"path", "participant_id", "sequence_id"} <= set(map(plain_name, table.columns))


def is_asl_clip(table: Table) -> bool:
    """Return whether the table has the columns of one clip's landmark file."""
    return set(_CLIP_COLUMNS) <= set(map(plain_name, table.columns))


def read_asl_index(table: Table, paths: Sequence[Path], reading: Reading) -> Source:
    """Read the clips whose files the table lists, relative to its own file, `paths[0]`."""
    index = read_labels(without_repeated_headers(table, reading.keys), reading.keys)
    columns = dict(index.columns)
    files = index.require_filled("path", columns.pop(str(find_column("", columns, "path"))))
    reading.inventory.use(paths[0].parent / file for file in files)

    def clips() -> Iterator[Clip]:
        return (_clip(read_table(paths[0].parent / file)) for file in files)

    return replace(index, sensors=[_SENSOR], clips=clips, columns=columns)


def read_asl_clip(table: Table, paths: Sequence[Path], reading: Reading) -> Source:
    """Read a landmark file as one clip, whose id is the file's name."""
    name = paths[0].stem if paths else "0"
    return Source(table.origin, [name], [_SENSOR], lambda: iter([_clip(table)]))


def _clip(table: Table) -> Clip:
    """Build an array (frames, landmarks, 3), with NaN where a landmark has no row or is empty."""
    frame, part, index, *axes = (
        str(find_column(table.origin, table.columns, name)) for name in _CLIP_COLUMNS
    )
    parts, part_of = table.coded(part)
    numbers = table.numbers(index)
    known = (numbers >= 0) & (numbers < np.array([PARTS.get(name, 0) for name in parts])[part_of])
    if not known.all():
        row = int(known.argmin())
        raise SensembleError(
            f"{table.origin}: MediaPipe has no landmark {numbers[row]:g} of type "
            f"'{parts[part_of[row]]}' (data row {row + 1})."
        )
    starts = np.array([_POINTS.index(f"{name}_0") for name in parts])
    point_of = starts[part_of] + numbers.astype(np.int64)
    frames, frame_of = np.unique(table.numbers(frame), return_inverse=True)
    if np.bincount(frame_of * len(_POINTS) + point_of).max() > 1:
        raise SensembleError(f"{table.origin} has a landmark twice in one frame.")
    values = np.full((len(frames), *_SENSOR.shape), np.nan, dtype=np.float32)
    values[frame_of, point_of] = np.stack([table.numbers(axis) for axis in axes], axis=1)
    return {_SENSOR.name: values}
