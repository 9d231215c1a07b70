"""From raw values to model input: standardising before augmentation, resizing after it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor, nn

from sensemble.core.clips import Clips, Sensor
from sensemble.core.options import Options
from sensemble.trainers.batch import Batch
from sensemble.trainers.resampling import Timeline


class Features(Options):
    standardize: Literal["clip", "train", "none"] = "clip"
    """Z-score each channel by the clip's own statistics, or by those of the training rows."""
    resize: tuple[PositiveInt, PositiveInt] | None = None
    """Frames and bins, reached by bilinear interpolation. Only maps have bins."""

    def apply_resize(self, batch: Batch) -> Batch:
        if self.resize is None:
            return batch
        frames, bins = self.resize
        batch = batch.map(lambda _, values: _resize_bins(values, bins), kinds=["map"])
        return Timeline.stretching(batch.lengths, np.full(len(batch), frames)).apply(batch)


class Standardizer(nn.Module):
    """Its statistics are buffers, so they are saved with the model."""

    def __init__(self, features: Features, sensors: Sequence[Sensor]) -> None:
        super().__init__()
        self._mode = features.standardize
        for number, sensor in enumerate(sensors):
            shape = (1, 1, sensor.shape[0]) + (1,) * len(sensor.shape[1:])
            self.register_buffer(f"mean_{number}", torch.zeros(shape))
            self.register_buffer(f"spread_{number}", torch.ones(shape))

    def fit(self, clips: Clips, rows: np.ndarray) -> None:
        if self._mode != "train":
            return
        for number, sensor in enumerate(clips.sensors):
            count, total, squares = np.zeros((3, sensor.shape[0]))
            for row in rows:
                values = np.moveaxis(clips[row][sensor.name], 1, 0).reshape(sensor.shape[0], -1)
                values = values.astype(np.float64)
                count += (~np.isnan(values)).sum(axis=1)
                total += np.nansum(values, axis=1)
                squares += np.nansum(values**2, axis=1)
            mean = total / count.clip(min=1)
            spread = np.sqrt((squares / count.clip(min=1) - mean**2).clip(min=0))
            self.get_buffer(f"mean_{number}").view(-1).copy_(torch.from_numpy(mean))
            self.get_buffer(f"spread_{number}").view(-1).copy_(torch.from_numpy(spread))

    def forward(self, batch: Batch) -> Batch:
        sensors, spreads = {}, {}
        for number, (name, values) in enumerate(batch.sensors.items()):
            if self._mode == "clip":
                axes = (1, *range(3, values.ndim))
                mean = values.nanmean(axes, keepdim=True)
                spread = (values - mean).square().nanmean(axes, keepdim=True).sqrt()
            else:
                mean, spread = (self.get_buffer(f"{part}_{number}") for part in ("mean", "spread"))
            # A constant channel has only rounding error for a spread; do not blow that up.
            spread = torch.where(spread > 1e-6 * mean.abs(), spread, 1.0)
            sensors[name] = ((values - mean) / spread).nan_to_num_(0.0)
            spreads[name] = spread.expand(len(batch), *spread.shape[1:])
        return replace(batch, sensors=sensors, spreads=spreads)


def _resize_bins(values: Tensor, bins: int) -> Tensor:
    if values.shape[-1] == bins:
        return values
    # Without antialiasing, a narrow echo between the sampled bins would vanish.
    return F.interpolate(values, (values.shape[2], bins), mode="bilinear", antialias=True)
