"""Summarises the training clips in a few statistics for each channel, to be stored with a model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..clips import Clips
from ..sensors import Sensor, values_per_frame

SIZE, MOTION = 0, 1
FRAMES, STALL, ZEROS, STRENGTH = range(4)
_FEWEST_FRAMES = 8
"""Fewer frames than this say nothing about how much a channel moves."""
_MOST_CLIPS, _MOST_VALUES = 2000, 2**25
_ENDS = [0.02, 0.98]
_RARE = 0.01


def measure(values: np.ndarray) -> np.ndarray:
    """Compute each channel's size and motion: (frames, channels, ...) -> (2, channels).

    The size is the root mean square of the values, and the motion is their standard deviation over
    time. Either is NaN where it cannot be computed.
    """
    cells = values.reshape(*values.shape[:2], -1).astype(np.float32)
    is_known = ~np.isnan(cells)
    if is_known.all():
        frames = np.full(cells.shape[1:], len(cells))
        first = cells[0].copy()
        cells -= first  # so that a constant channel's motion is exactly 0
    else:
        frames = is_known.sum(axis=0)
        first = np.nan_to_num(np.take_along_axis(cells, is_known.argmax(axis=0)[None], axis=0)[0])
        cells = np.where(is_known, cells - first, 0)
    with np.errstate(all="ignore"):
        shift = cells.sum(axis=0) / frames.clip(min=1)
        scatter = (np.einsum("tck,tck->ck", cells, cells) - frames * shift**2).clip(min=0)
        power = np.stack([scatter + frames * (first + shift) ** 2, scatter])
        measures = np.sqrt(power.sum(axis=2) / frames.sum(axis=1))
    measures[MOTION, frames.max(axis=1) < _FEWEST_FRAMES] = np.nan
    return measures


def by_channel(sensor: Sensor, values: np.ndarray) -> np.ndarray:
    """Make each axis of each landmark a channel. A map's bins or a grid's cells stay together."""
    return values.reshape(len(values), -1) if sensor.kind == "landmarks" else values


def outline(sensor: Sensor, values: np.ndarray) -> np.ndarray:
    """Compute four statistics of a whole sensor in one clip: (frames, ...) -> (4,).

    They are the number of frames, the share of frames in the longest stretch without a new reading,
    the share that are all zeros, and an accelerometer's median magnitude. Each is NaN where it
    cannot be computed.
    """
    frames = values.reshape(len(values), -1)
    numbers = np.array([len(frames), np.nan, np.nan, np.nan])
    is_new = ((frames[1:] != frames[:-1]) & ~np.isnan(frames[1:])).any(axis=1)
    if len(frames) >= _FEWEST_FRAMES and is_new.any():
        changes = np.flatnonzero(np.concatenate([[True], is_new, [True]]))
        numbers[STALL] = (np.diff(changes).max() - 1) / len(frames)
        if sensor.kind != "quaternion":  # whose zeros are read as a gap
            numbers[ZEROS] = 1 - frames.any(axis=1).mean()
        if sensor.gravity:
            magnitudes = np.sort(np.linalg.norm(frames, axis=1))  # with NaN last
            numbers[STRENGTH] = magnitudes[np.count_nonzero(magnitudes >= 0) // 2]
    return numbers


@dataclass(frozen=True)
class SensorProfile:
    """The range of one sensor's statistics over the training clips."""

    lowest: list[list[float]]
    typical: list[list[float]]
    highest: list[list[float]]
    """These three have shape (2, channels), like `measure`, and are 0 if a channel never moved."""
    always_recorded: list[bool]
    always_moving: list[bool]
    """These two have one entry for each channel."""
    always_worn: bool
    outlines: list[list[float]]
    """The lowest, typical and highest `outline`, with shape (3, 4) and 0 where unknown."""
    peak: float
    """A reading that a tenth of the clips reach."""

    @classmethod
    def of(cls, sensor: Sensor, clips: list[np.ndarray], labels: np.ndarray) -> Self:
        """Compute a sensor's profile from its array in each clip, and the clips' labels."""
        measures = np.stack([measure(by_channel(sensor, clip)) for clip in clips])
        is_missing, is_flat = np.isnan(measures[:, SIZE]), measures[:, MOTION] == 0
        measures[np.broadcast_to(is_flat[:, None], measures.shape)] = np.nan
        peaks = [np.fmax.reduce(np.abs(clip, dtype=np.float32), axis=None) for clip in clips]
        lowest, typical, highest = _range(measures, labels)
        return cls(
            lowest=lowest,
            typical=typical,
            highest=highest,
            always_recorded=(is_missing.mean(axis=0) < _RARE).tolist(),
            always_moving=(is_flat.mean(axis=0) < _RARE).tolist(),
            always_worn=bool(is_missing.all(axis=1).mean() < _RARE),
            outlines=_range(np.stack([outline(sensor, clip) for clip in clips]), labels),
            peak=float(np.nan_to_num(quantiles(np.array(peaks), [0.9])[0])),
        )


def _range(measures: np.ndarray, labels: np.ndarray) -> list[Any]:
    """Compute the lowest, typical and highest values: (clips, ...) -> (3, ...).

    The range covers that of every class, without each class's most extreme clips.
    """
    ends = np.array([quantiles(measures[labels == label], _ENDS) for label in np.unique(labels)])
    lowest, highest = np.fmin.reduce(ends[:, 0]), np.fmax.reduce(ends[:, 1])
    return np.nan_to_num([lowest, quantiles(measures, [0.5])[0], highest]).tolist()


Profile = dict[str, SensorProfile]
"""A profile maps each sensor's name to its statistics."""


def profile_of(clips: Clips, labels: np.ndarray) -> Profile:
    """Profile a sample of the clips that has every class and does not depend on the rows' order."""
    values_per_clip = clips.lengths.mean() * values_per_frame(clips.sensors)
    wanted = min(_MOST_CLIPS, max(_MOST_VALUES / values_per_clip, 200))
    by_class = clips.by_id[labels[clips.by_id].argsort(kind="stable")]
    classes = np.split(by_class, np.flatnonzero(np.diff(labels[by_class])) + 1)
    share = int(wanted / len(classes)) + 1
    rows = np.concatenate([members[:: -(-len(members) // share)] for members in classes])
    sample = [clips[row] for row in rows.tolist()]
    return {
        sensor.name: SensorProfile.of(sensor, [clip[sensor.name] for clip in sample], labels[rows])
        for sensor in clips.sensors
    }


def quantiles(measures: np.ndarray, shares: list[float]) -> np.ndarray:
    """Compute quantiles over clips, ignoring NaN: (clips, ...) -> (shares, ...).

    `np.nanquantile` would loop over the channels.
    """
    last = (np.count_nonzero(~np.isnan(measures), axis=0) - 1).clip(min=0)
    places = np.multiply.outer(shares, last).round().astype(int)
    return np.take_along_axis(np.sort(measures, axis=0), places, axis=0)
