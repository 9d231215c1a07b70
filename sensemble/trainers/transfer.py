"""Getting values to a GPU without making the host wait for it."""

import math
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from sensemble.core.clips import Clips

_SHARE_OF_FREE_MEMORY = 0.25
_resident: WeakKeyDictionary[Clips, dict[str, Tensor | None]] = WeakKeyDictionary()


def sent(values: Tensor, device: torch.device) -> Tensor:
    """Only a copy from pinned memory is queued behind the GPU's work, rather than awaited."""
    return (values.pin_memory() if device.type == "cuda" else values).to(device, non_blocking=True)


def padded(clips: Clips, sensor: str, rows: np.ndarray, device: torch.device) -> Tensor:
    """`clips.padded` on the device. A sensor that is small enough stays on the GPU."""
    if device.type == "cuda":
        kept = _resident.setdefault(clips, {})
        if sensor not in kept:
            stored, free = clips.frames(sensor), torch.cuda.mem_get_info(device)[0]
            fits = stored.nbytes < _SHARE_OF_FREE_MEMORY * free
            kept[sensor] = torch.tensor(stored, device=device) if fits else None
        if (frames := kept[sensor]) is not None:
            return gathered(frames, clips.starts[rows], clips.lengths[rows])
    return sent(torch.from_numpy(clips.padded(sensor, rows)), device)


def gathered(frames: Tensor, starts: np.ndarray, lengths: np.ndarray) -> Tensor:
    """Clips from frames that lie end to end, with NaN after each clip's last."""
    frame, last = np.arange(lengths.max()), lengths[:, None] - 1
    index = sent(torch.from_numpy(starts[:, None] + np.minimum(frame, last)), frames.device)
    padding = sent(torch.from_numpy(frame > last), frames.device)
    return frames[index].float().masked_fill_(padding[(..., *[None] * (frames.ndim - 1))], math.nan)
