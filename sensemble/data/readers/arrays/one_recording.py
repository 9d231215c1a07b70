"""Reads arrays that hold a single recording, with time as their first axis."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ....core import limits
from ....core.errors import SensembleError, listing, option
from ...clips import Clip
from ...columns import as_text
from ...sensors import Sensor
from ..reading import Reading
from ..refusals import NotDataError
from ..tables.table import Table, from_numpy, numbered_columns
from .axes import Arrays, time_is_first
from .stacks import must_check_axes

_MOST_COLUMNS = 256
_FEWEST_LANDMARKS = 5


def as_frames(origin: str, arrays: Arrays, reading: Reading) -> Table | np.ndarray:
    """Return a recording as a table, or as an array if a frame is too large or deep for columns.

    Arrays as long as the largest one are its signals, and single values are facts about it.
    """
    loaded = {name: np.asarray(values) for name, values in arrays.items()}
    numeric = {
        name: np.moveaxis(values, -1, 0) if reading.files.channels == "first" else values
        for name, values in loaded.items()
        if values.dtype.kind in "biuf" and values.size > 1
    }
    if not numeric:
        raise NotDataError(origin, "holds no array of numbers")
    largest = max(numeric.values(), key=np.size)
    limits.VALUES_PER_CLIP.check(largest.size, origin)
    is_named = reading.files.columns or reading.keys.time or reading.schema.sensors
    if largest.ndim > 2 or (math.prod(largest.shape[1:]) > _MOST_COLUMNS and not is_named):
        return largest
    signals = {name: values for name, values in numeric.items() if len(values) == len(largest)}
    if (label := reading.keys.label) in numeric.keys() - signals.keys():
        raise SensembleError(
            f"{origin}: '{label}' has {len(numeric[str(label)]):,} rows, and the signals have "
            f"{len(largest):,}. Save them with equally many."
        )
    columns: dict[str, np.ndarray] = {}
    for name, values in signals.items():
        matrix = values.reshape(len(values), -1)
        names = numbered_columns(width := matrix.shape[1], *[name] * (len(signals) > 1))
        columns |= zip([name] if width == 1 < len(signals) else names, matrix.T, strict=True)
    if not reading.files.columns:
        facts = {name: values.ravel() for name, values in loaded.items() if values.size == 1}
        columns |= {name: np.repeat(as_text(fact), len(largest)) for name, fact in facts.items()}
    table = from_numpy(origin, list(columns), list(columns.values()))
    return Table(origin, table.columns, len(table), is_numbered=True)


def require_frames_first(origin: str, examples: Sequence[Arrays], reading: Reading) -> None:
    """Refuse recordings whose values or lengths clearly show that time is their last axis."""
    if not must_check_axes(reading):
        return
    some = [max(map(np.asarray, arrays.values()), key=np.size) for arrays in examples if arrays]
    if some and (shape := some[0].shape)[1:]:
        only_last_varies = (
            len({values.shape[:-1] for values in some})
            == 1
            < len({values.shape for values in some})
        )
        is_wide = len(shape) == 2 and shape[1] >= 4 * shape[0]
        if only_last_varies or (is_wide and time_is_first([values.T for values in some])):
            raise SensembleError(
                f"{origin} has the shape {shape}, which would be {shape[0]} frames, but time seems "
                f"to be its last axis. If so, add {option('channels_first', True)}. If a row is a "
                f"frame, add {option('channels_last', True)}."
            )


def sensor_of(name: str, frames: np.ndarray) -> Sensor:
    """Describe an array of frames as landmarks, a map or plain channels, by a frame's shape."""
    first, *rest = frames.shape[1:]
    if len(rest) == 1 and rest[0] in (2, 3) and first >= _FEWEST_LANDMARKS:
        points = tuple(map(str, range(first)))
        return Sensor(name or "landmarks", "landmarks", (first, rest[0]), points=points)
    shape = (first, math.prod(rest)) if rest else (first,)
    return Sensor(name or "values", "map" if rest else "plain", shape)


def as_clip(
    origin: str, parts: Mapping[str, Table | np.ndarray], sensors: Mapping[str, Sensor]
) -> Clip:
    """Build a clip from each sensor's frames, which must be equally many."""

    def checked() -> Iterator[tuple[str, np.ndarray]]:
        for name, sensor in sensors.items():
            frames = parts.get(name)
            if not isinstance(frames, np.ndarray) or sensor_of(name, frames).shape != sensor.shape:
                raise SensembleError(
                    f"{origin} lacks an array like {sensor}, which other recordings have. "
                    f"Pick out the files that belong together with {option('pattern')}."
                )
            yield sensor.name, frames.reshape(-1, *sensor.shape)

    clip = dict(checked())
    if len(lengths := set(map(len, clip.values()))) > 1:
        raise SensembleError(f"{origin} has sensors of {listing(sorted(lengths))} frames.")
    return clip
