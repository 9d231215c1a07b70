"""These features work across the cells of a grid, or across the channels of a plain sensor."""

import math

import torch
from pydantic import PositiveInt
from torch import Tensor

from ...data.sensors import Selectors, Sensor
from ..batch import Batch
from .base import FEATURES, Feature


@FEATURES.register("no_echo")
class NoEcho(Feature):
    """Replace a range sensor's `marker` for no reflection, which means far away and not near."""

    in_place = comes_first = True
    of: Selectors = ("grid",)
    marker: float = -1.0
    distance: float | None = 255.0
    """None treats such a cell as missing."""

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        far = math.nan if self.distance is None else self.distance
        return values.masked_fill(values == self.marker, far)


@FEATURES.register("statistics")
class Statistics(Feature):
    """Compute the mean, spread, minimum and maximum of each grid, or of a plain sensor's frame."""

    of: Selectors = ("grid", "plain")

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        cells = values.flatten(3) if values.ndim > 3 else values[:, :, None]
        mean = cells.nanmean(dim=3, keepdim=True)
        spread = (cells - mean).square().nanmean(dim=3, keepdim=True).sqrt()
        known = cells.where(~cells.isnan(), mean)  # the mean is never beyond the extremes
        return torch.cat([mean, spread, *known.aminmax(dim=3, keepdim=True)], dim=3)


@FEATURES.register("regions")
class Regions(Feature):
    """Compute the means of each grid's `parts` × `parts` regions."""

    reads = ("grid",)
    of: Selectors = ("grid",)
    parts: PositiveInt = 2

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        means = [
            region.nanmean(dim=(3, 4))
            for band in values.tensor_split(self.parts, dim=3)
            for region in band.tensor_split(self.parts, dim=4)
        ]
        return torch.stack(means, dim=3)
