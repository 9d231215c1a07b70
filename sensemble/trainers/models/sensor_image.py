"""`sensor-image` shows a clip to a timm image network as a picture of features × time."""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from ...data.sensors import Sensor
from ..batch import Batch
from .base import MODELS, Encoded, Inputs
from .timm_backbone import Backbone, PictureNetwork

BLANK_ROW = -1
_USUAL_WIDTH = 64


@MODELS.register("sensor-image")
class SensorImage(Backbone):
    """Each sensor, with the features derived from it, is a band of rows."""

    replayable = True
    backbone: str = "resnet18.a1_in1k"
    gap: NonNegativeInt = 1
    """Rows of zeros after each band."""
    align: PositiveInt = 1
    """More such rows fill each band up to a multiple of this, such as a ViT's patch."""
    repeat: bool = False
    """Add the rows again in a second order, in which each has other neighbours."""
    size: tuple[PositiveInt, PositiveInt] | None = None
    """Resize the picture to this height and width."""
    keep_rows: bool = False
    """Pool over time only. Otherwise a shallow CNN cannot tell which feature a pattern was in."""

    def rows(self, sensors: Sequence[Sensor]) -> np.ndarray:
        """Return the channel that each row of the picture shows, or BLANK_ROW."""
        bands: dict[str, list[int]] = {}
        start = 0
        for sensor in sensors:
            end = start + math.prod(sensor.shape)
            bands.setdefault(sensor.recorded.name, []).extend(range(start, end))
            start = end
        ordered = list(bands.values())
        if self.repeat:  # x beside x, y beside y
            ordered += [band[0::3] + band[1::3] + band[2::3] for band in ordered[::-1]]
        rows = []
        for band in ordered:
            rows += band + [BLANK_ROW] * (self.gap + -(len(band) + self.gap) % self.align)
        return np.array(rows)

    def build(self, inputs: Inputs, fresh: bool) -> nn.Module:
        rows = self.rows(inputs.sensors)
        size = self.size or (len(rows), inputs.frames or _USUAL_WIDTH)
        return _Network(self.create(1, size, fresh), rows, size, self.keep_rows)


class _Network(nn.Module):
    rows: Tensor

    def __init__(
        self,
        picture_network: PictureNetwork,
        rows: np.ndarray,
        size: tuple[int, int],
        keep_rows: bool,
    ) -> None:
        super().__init__()
        self.look, self._keep_rows = picture_network, keep_rows
        self.height, self.width = size
        self.register_buffer("rows", torch.from_numpy(rows), persistent=False)

    def forward(self, batch: Batch) -> Encoded:
        lengths = batch.device_lengths[:, None].double()
        channels = F.pad(_stretched(batch.flat(), lengths, self.width), (0, 1))
        picture = channels[:, :, self.rows].transpose(1, 2)[:, None]  # (B, 1, rows, width)
        if self.height != len(self.rows):
            picture = F.interpolate(
                picture, (self.height, self.width), mode="bilinear", antialias=True
            )
        pooled, features = self.look.with_map(picture)
        columns = (features.flatten(1, 2) if self._keep_rows else features.mean(dim=2)).mT
        # The picture was stretched, so each frame takes the column that it ended up in.
        count = columns.shape[1]
        column = (_middles(batch.frames, lengths) / lengths * count).long().clamp(max=count - 1)
        choice = column[:, :, None] == torch.arange(count, device=column.device)
        steps = choice.to(columns.dtype) @ columns
        return Encoded(steps, pooled=columns.mean(dim=1) if self._keep_rows else pooled)


def _stretched(x: Tensor, lengths: Tensor, frames: int) -> Tensor:
    """(B, T, C) -> (B, frames, C), as `resampling.stretched` does, but on the device alone."""
    source = (
        (_middles(frames, lengths) * (lengths / frames) - 0.5).clamp(min=0).minimum(lengths - 1)
    )
    below, above = (
        x.gather(1, edge.long()[:, :, None].expand(-1, -1, x.shape[2]))
        for edge in (source, source.ceil())
    )
    return below.lerp(above, source.frac().to(x.dtype)[:, :, None])


def _middles(frames: int, like: Tensor) -> Tensor:
    return torch.arange(frames, dtype=like.dtype, device=like.device) + 0.5
