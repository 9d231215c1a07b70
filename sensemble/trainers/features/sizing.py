"""Windows and resizing bring clips to the size that a model wants."""

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import PositiveInt

from ...core.options import Options
from ..batch import Batch
from .resampling import resampled, stretched


class Window(Options):
    """Keep at most `frames` frames of each clip."""

    frames: PositiveInt
    keep: Literal["first", "last"] = "last"
    """Which frames of a longer clip stay."""
    short: Literal["keep", "pad", "repeat"] = "keep"
    """Shorter clips keep their length, get blank frames at the other end, or repeat frames."""

    def __call__(self, batch: Batch) -> Batch:
        frames = self.frames
        if self.short == "keep" and not batch.is_traced:
            longest = int(batch.lengths.max())
            if self.keep == "first" or longest <= frames:
                return batch.with_frames(min(frames, longest))
        old = batch.host_lengths[:, None]  # (B, 1)
        new = old.clamp(max=frames) if self.short == "keep" else torch.full_like(old, frames)
        frame = torch.arange(frames)
        source = frame + (old - new) * int(self.keep == "last")  # (B, frames)
        if self.short == "repeat":
            source = torch.where(old < new, frame * old // frames, source)
        return resampled(batch, source, new[:, 0])


def resized(batch: Batch, frames: int, bins: int) -> Batch:
    """Resize each clip bilinearly to `frames`, and each of its maps to `bins`."""
    for sensor in batch.matching(["map"]):
        if sensor.shape[1] != bins:
            # Without antialiasing, a narrow echo between the sampled bins would vanish.
            values = F.interpolate(
                batch.sensors[sensor.name], (sensor.shape[0], bins), mode="bilinear", antialias=True
            )
            batch = batch.with_sensor(sensor, values)
    return stretched(batch, frames)
