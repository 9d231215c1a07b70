"""These transforms change the range axis of (B, T, C, bins) maps, and skip other sensors."""

from abc import abstractmethod

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat

from ...core.options import Range
from ..batch import Batch
from ..features.resampling import interpolate
from .base import TRANSFORMS, Transform


class RangeTransform(Transform):
    """Such a transform resamples a map's range bins at the positions that `source` returns."""

    per_channel: bool = False
    """Draw separately for each channel, as when one measures range and another angle."""

    @abstractmethod
    def source(self, count: int, bins: int, rng: np.random.Generator) -> np.ndarray:
        """Return (count, bins): the input position that each bin reads, or NaN to mask the bin."""

    def draw(self, batch: Batch, rng: np.random.Generator) -> dict[str, np.ndarray]:
        drawn = {}
        for sensor in batch.matching(["map"]):
            channels, bins = sensor.shape
            count = len(batch) * (channels if self.per_channel else 1)
            drawn[sensor.name] = self.source(count, bins, rng).reshape(len(batch), -1, bins)
        return drawn

    def apply(self, batch: Batch, drawn: dict[str, np.ndarray]) -> Batch:
        return batch.map(
            lambda name, values: interpolate(batch, values, drawn[name], axis=3), of=["map"]
        )


@TRANSFORMS.register("range_shift")
class RangeShift(RangeTransform):
    """Move the scene nearer or farther by up to `bins`, and at most a quarter of the range."""

    bins: NonNegativeInt = 5

    def source(self, count: int, bins: int, rng: np.random.Generator) -> np.ndarray:
        limit = min(self.bins, bins // 4)
        return np.arange(bins) - rng.integers(-limit, limit, (count, 1), endpoint=True)


@TRANSFORMS.register("range_zoom")
class RangeZoom(RangeTransform):
    """Magnify or shrink the range axis about its centre."""

    factor: Range[PositiveFloat] = (0.9, 1.1)
    """Each clip's factor is drawn from this range."""

    def source(self, count: int, bins: int, rng: np.random.Generator) -> np.ndarray:
        centre = (bins - 1) / 2
        source = centre + (np.arange(bins) - centre) / rng.uniform(*self.factor, (count, 1))
        # The outer half of an edge bin still belongs to the map.
        return np.where(np.abs(source - centre) <= bins / 2, source.clip(0, bins - 1), np.nan)


@TRANSFORMS.register("range_mask")
class RangeMask(RangeTransform):
    """Mask up to `bins` consecutive bins, and at most a third of the range."""

    bins: NonNegativeInt = 20

    def source(self, count: int, bins: int, rng: np.random.Generator) -> np.ndarray:
        width = rng.integers(0, min(self.bins, bins // 3), (count, 1), endpoint=True)
        start = rng.integers(0, bins - width, endpoint=True)
        position = np.arange(bins)
        return np.where((position >= start) & (position < start + width), np.nan, position)
