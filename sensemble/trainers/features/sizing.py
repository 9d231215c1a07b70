"""Bringing clips to the size that a model wants."""

from typing import Literal

import numpy as np
import torch.nn.functional as F
from pydantic import PositiveInt

from ...core.options import Options
from ..batch import Batch
from .resampling import Timeline, stretched


class Window(Options):
    """At most `frames` frames of each clip."""

    frames: PositiveInt
    keep: Literal["first", "last"] = "last"
    """Which frames of a longer clip stay."""
    short: Literal["keep", "pad", "repeat"] = "keep"
    """Shorter clips keep their length, get blank frames at the other end, or repeat frames."""

    def __call__(self, batch: Batch) -> Batch:
        old = batch.lengths
        if self.short == "keep" and (self.keep == "first" or old.max() <= self.frames):
            return batch.with_frames(min(self.frames, int(old.max())))
        new = old.clip(max=self.frames) if self.short == "keep" else np.full_like(old, self.frames)
        frame = np.arange(new.max())
        source = frame + ((old - new) * (self.keep == "last"))[:, None]
        if self.short == "repeat":
            source = np.where((old < new)[:, None], frame * old[:, None] // self.frames, source)
        return Timeline(source, new).apply(batch)


def resized(batch: Batch, frames: int, bins: int) -> Batch:
    """Bilinear. Only maps have bins."""
    for sensor in batch.matching(["map"]):
        if sensor.shape[1] != bins:
            # Without antialiasing, a narrow echo between the sampled bins would vanish.
            values = F.interpolate(
                batch.sensors[sensor.name], (sensor.shape[0], bins), mode="bilinear", antialias=True
            )
            batch = batch.with_sensor(sensor, values)
    return stretched(batch, frames)
