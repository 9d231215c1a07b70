"""Checks which axis of an array is time. Nothing is transposed unless the user says so."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Protocol

import numpy as np

from ....core.errors import SensembleError, counted, option

X = "X"
"""This is the name of the only sensor, where the data comes as one array."""
_CLIPS_COMPARED, _FEW = 20, 16


class Array(Protocol):
    """An array that may still be in its file."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __array__(self) -> np.ndarray: ...
    def __iter__(self) -> Iterator[Any]: ...


Arrays = Mapping[str, Array]


def frames_first(clip: np.ndarray, channels: str | None) -> np.ndarray:
    """Turn one entry of `X` into (frames, channels[, bins]). A single axis is one channel."""
    if clip.ndim == 1:
        return clip[:, None]
    return np.moveaxis(clip, -1 if channels == "last" else 0, 1)


def require_channels_first(origin: str, clips: Iterable[Any]) -> None:
    """Refuse entries of `X` whose values clearly show that their channels come last."""
    some = [np.asarray(clip) for clip in islice(clips, _CLIPS_COMPARED)]
    shape = some[0].shape
    if len(shape) == 3:  # which only its shape can betray, as with pictures
        is_transposed = shape[2] <= 3 and shape[0] > _FEW
    else:
        is_transposed = len(shape) == 2 and time_is_first(some)
    if is_transposed:
        raise SensembleError(
            f"{origin}: each clip has the shape {shape}, which would be "
            f"{counted(shape[0], 'channel')} of {counted(shape[1], 'frame')}, but time seems to be "
            f"its first axis. If the channels come last, as in Keras, add "
            f"{option('channels_last', True)}. If not, add {option('channels_first', True)}."
        )


def time_is_first(clips: Sequence[np.ndarray]) -> bool:
    """Return whether matrices clearly run in time down their rows, and not along them."""
    if any(clip.ndim != 2 or clip.dtype.kind not in "biuf" for clip in clips):
        return False
    heights, widths = ({clip.shape[axis] for clip in clips} for axis in (0, 1))
    if len(heights) > 1 or len(widths) > 1:
        return len(widths) == 1
    (height,), (width,) = heights, widths
    if width == 1 or height < 8:
        return width == 1 and height >= 8
    down, along = (roughness(np.stack(clips), axis) for axis in (1, 2))
    if width <= _FEW and height >= 2 * width:  # so few frames of so many channels are rare
        return down < (1.5 if height >= 8 * width else 0.8) * along
    return down < 0.2 * along


def roughness(values: np.ndarray, axis: int) -> float:
    """Return the mean squared step between neighbours along an axis. Signals are smooth in time."""
    with warnings.catch_warnings(action="ignore"):  # everything may be missing
        return float(np.nanmean(np.diff(values.astype(float), axis=axis) ** 2))


def without_padding(frames: np.ndarray) -> np.ndarray:
    """Drop the trailing frames that are NaN throughout, keeping at least one."""
    if not np.isnan(frames[-1]).all():
        return frames
    filled = np.flatnonzero(~np.isnan(frames).reshape(len(frames), -1).all(axis=1))
    return frames[: filled.max(initial=0) + 1]
