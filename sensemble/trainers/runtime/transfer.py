"""These functions move data to a GPU without making the host wait for it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from ...data.clips import Clips
from ...data.sensors import Sensor
from ..landmark_points import loaded_points

RESIDENT_SHARE = 0.25
"""A sensor's data is cached on the GPU if it takes at most this share of the free memory."""
_BYTES_AT_ONCE = 2**26
_is_forbidden = ContextVar("is_forbidden", default=False)
_resident: WeakKeyDictionary[Clips, dict[Sensor, Tensor | None]] = WeakKeyDictionary()


def sent(values: Tensor, device: torch.device) -> Tensor:
    """Copy a tensor to the device, through pinned memory so that the copy is asynchronous."""
    if _is_forbidden.get():
        raise RuntimeError("The step takes values from the host, which a replay would not renew.")
    return (values.pin_memory() if device.type == "cuda" else values).to(device, non_blocking=True)


@contextmanager
def forbidding_transfers() -> Iterator[None]:
    """Make `sent` raise, because a CUDA graph would keep replaying the values first copied."""
    token = _is_forbidden.set(True)
    try:
        yield
    finally:
        _is_forbidden.reset(token)


def padded(clips: Clips, sensor: Sensor, rows: np.ndarray, device: torch.device) -> Tensor:
    """Return `clips.padded` as a (B, T, ...) tensor on the device, cached on a GPU if it fits."""
    if device.type == "cuda":
        cached = _resident.setdefault(clips, {})
        if sensor not in cached:
            cached[sensor] = _uploaded(clips.frames(sensor.name), sensor, device)
        if (frames := cached[sensor]) is not None:
            return gathered(frames, clips.starts[rows], clips.lengths[rows])
    values = clips.padded(sensor.name, rows)
    return sent(torch.from_numpy(loaded_points(values, sensor, axis=2)), device)


def release_resident() -> None:
    """Free the sensor data that is cached on the GPU."""
    _resident.clear()


def _uploaded(stored: np.ndarray, sensor: Sensor, device: torch.device) -> Tensor | None:
    """Upload a sensor in chunks, so that the host never holds a copy of the mapped file."""
    size = len(stored) * math.prod(sensor.shape) * stored.itemsize
    if size > RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]:
        return None
    frames = torch.tensor(stored[:0], device=device).new_empty(len(stored), *sensor.shape)
    at_once = max(1, _BYTES_AT_ONCE // stored[0].nbytes)
    for start in range(0, len(stored), at_once):
        part = loaded_points(stored[start : start + at_once], sensor, axis=1)
        frames[start : start + at_once] = torch.tensor(part)
    return frames


def gathered(frames: Tensor, starts: np.ndarray, lengths: np.ndarray) -> Tensor:
    """Gather clips from concatenated frames, padded with NaN: (frames, ...) -> (B, T, ...)."""
    frame, last = np.arange(lengths.max()), lengths[:, None] - 1
    index = sent(torch.from_numpy(starts[:, None] + np.minimum(frame, last)), frames.device)
    padding = sent(torch.from_numpy(frame > last), frames.device)
    return frames[index].float().masked_fill_(padding[(..., *[None] * (frames.ndim - 1))], math.nan)
