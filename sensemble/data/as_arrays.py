"""Gives stored clips as plain arrays, with the channels before the frames as aeon has them."""

import math
from collections.abc import Iterator, Sequence
from numbers import Integral

import numpy as np

from ..core.errors import SensembleError, listing
from .clips import Clips
from .sensors import ALL, Sensor, select, values_per_frame


def chosen_sensors(clips: Clips, selectors: str | Sequence[str] | None) -> list[Sensor]:
    """Return the sensors that the user asked for, in the dataset's order."""
    if not clips.sensors:
        raise SensembleError("This dataset is a table of labels, and has no sensor values.")
    asked = [ALL] if selectors is None else [selectors] if isinstance(selectors, str) else selectors
    if not (sensors := select(clips.sensors, asked)):
        raise SensembleError(
            f"No sensor matches {list(asked)}. The dataset has {listing(clips.sensors, most=20)}."
        )
    return sensors


def flat_channel_names(sensor: Sensor) -> list[str]:
    """Name each value of a sensor's flattened frame."""
    if len(sensor.channels) == math.prod(sensor.shape):
        return list(sensor.channels)
    if sensor.points and sensor.shape[1] <= 3:
        return [f"{point}_{axis}" for point in sensor.points for axis in "xyz"[: sensor.shape[1]]]
    return ["_".join([sensor.name, *map(str, place)]) for place in np.ndindex(sensor.shape)]


def channels_first(clips: Clips, sensors: Sequence[Sensor]) -> Iterator[np.ndarray]:
    """Yield a copy of each clip at its own length: (channels, frames)."""
    for row, length in enumerate(clips.lengths.tolist()):
        clip = clips[row]
        parts = [clip[sensor.name].reshape(length, -1).T for sensor in sensors]
        yield np.ascontiguousarray(np.concatenate(parts, dtype=np.float32))


def stacked(clips: Clips, sensors: Sequence[Sensor], frames: int) -> np.ndarray:
    """Resample every clip to one length: (clips, channels, frames)."""
    if not isinstance(frames, Integral) or frames < 1:
        raise SensembleError(f"`frames` takes a whole number above 0, not {frames!r}.")
    stack = np.empty((len(clips), values_per_frame(sensors), frames), dtype=np.float32)
    for row, clip in enumerate(channels_first(clips, sensors)):
        stack[row] = resampled(clip, frames)
    return stack


def resampled(clip: np.ndarray, frames: int) -> np.ndarray:
    """Interpolate linearly along the last axis, keeping the first and the last frame."""
    if clip.shape[-1] == frames:
        return clip
    places = np.linspace(0, clip.shape[-1] - 1, frames)
    before, after = (clip[..., edge(places).astype(np.int64)] for edge in (np.floor, np.ceil))
    return before + (after - before) * (places % 1).astype(np.float32)
