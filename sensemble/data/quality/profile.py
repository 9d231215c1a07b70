"""What the training clips looked like, in a few numbers a channel, which travel with a model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..clips import Clips
from ..sensors import Sensor, values_a_frame

SIZE, MOTION = 0, 1
FRAMES, STALL, ZEROS, STRENGTH = range(4)
_FEWEST_FRAMES = 8
"""Fewer say nothing of how much a channel moves."""
_MOST_CLIPS, _MOST_VALUES = 2000, 2**25
_ENDS = [0.02, 0.98]
_RARE = 0.01


def measure(values: np.ndarray) -> np.ndarray:
    """frames × channels × ... -> (size, motion) × channels, with NaN for what cannot be told.

    The size is the root mean square of the values, and the motion that of their change over time.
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
    """Four numbers about a whole sensor in one clip, with NaN for what cannot be told.

    They are its frames, the share of those in its longest stretch without a new reading, the share
    that are all zeros, and an accelerometer's median magnitude.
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
    lowest: list[list[float]]
    typical: list[list[float]]
    highest: list[list[float]]
    """(size, motion) × channels, in clips where the channel moved. All are 0 if it never did."""
    always_recorded: list[bool]
    always_moving: list[bool]
    """For each channel."""
    always_worn: bool
    outlines: list[list[float]]
    """(lowest, typical, highest) × the numbers of `outline`. They are 0 where unknown."""
    peak: float
    """A reading that a tenth of the clips reach."""

    @classmethod
    def of(cls, sensor: Sensor, clips: list[np.ndarray], labels: np.ndarray) -> Self:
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
    """clips × ... -> (lowest, typical, highest) × ...

    The range spans every class's, less the few clips of each that stray the most.
    """
    ends = np.array([quantiles(measures[labels == label], _ENDS) for label in np.unique(labels)])
    lowest, highest = np.fmin.reduce(ends[:, 0]), np.fmax.reduce(ends[:, 1])
    return np.nan_to_num([lowest, quantiles(measures, [0.5])[0], highest]).tolist()


Profile = dict[str, SensorProfile]
"""By the sensor's name."""


def profile_of(clips: Clips, labels: np.ndarray) -> Profile:
    """From a sample that has every class, and that the order of the rows has no say in."""
    values_a_clip = clips.lengths.mean() * values_a_frame(clips.sensors)
    wanted = min(_MOST_CLIPS, max(_MOST_VALUES / values_a_clip, 200))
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
    """clips × ... -> shares × ..., ignoring NaN. `np.nanquantile` would loop over the channels."""
    last = (np.count_nonzero(~np.isnan(measures), axis=0) - 1).clip(min=0)
    places = np.multiply.outer(shares, last).round().astype(int)
    return np.take_along_axis(np.sort(measures, axis=0), places, axis=0)
