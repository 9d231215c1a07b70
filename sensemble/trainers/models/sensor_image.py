"""An image network of timm, looking at a clip as a picture of features × time."""

import math
from collections.abc import Sequence

import numpy as np
import torch.nn.functional as F
from pydantic import NonNegativeInt, PositiveInt
from torch import nn

from sensemble.core.sensors import Sensor
from sensemble.trainers.batch import Batch
from sensemble.trainers.models.base import MODELS, Encoded, Inputs
from sensemble.trainers.models.timm_backbone import Backbone, PictureNetwork
from sensemble.trainers.resampling import stretched

BLANK_ROW = -1
_USUAL_WIDTH = 64


@MODELS.register("sensor-image")
class SensorImage(Backbone):
    """Each sensor, with the features derived from it, is a band of rows."""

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
        """For each row of the picture, the channel that it shows, or BLANK_ROW."""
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
    def __init__(
        self,
        picture_network: PictureNetwork,
        rows: np.ndarray,
        size: tuple[int, int],
        keep_rows: bool,
    ) -> None:
        super().__init__()
        self.look, self._keep_rows = picture_network, keep_rows
        self._rows, (self.height, self.width) = rows, size

    def forward(self, batch: Batch) -> Encoded:
        frames = int(batch.lengths.max())
        channels = F.pad(stretched(batch, self.width).flat(), (0, 1))
        picture = channels[:, :, batch.tensor(self._rows)].transpose(1, 2)[:, None]
        if self.height != len(self._rows):
            picture = F.interpolate(
                picture, (self.height, self.width), mode="bilinear", antialias=True
            )
        pooled, features = self.look.with_map(picture)
        columns = (features.flatten(1, 2) if self._keep_rows else features.mean(dim=2)).mT
        # The picture was stretched, so each frame takes the column that it ended up in.
        place = (np.arange(frames) + 0.5) / batch.lengths[:, None] * columns.shape[1]
        column = place.astype(np.int64).clip(max=columns.shape[1] - 1)
        choice = np.eye(columns.shape[1], dtype=np.float32)[column]
        steps = batch.tensor(choice).to(columns.dtype) @ columns
        return Encoded(steps, pooled=columns.mean(dim=1) if self._keep_rows else pooled)
