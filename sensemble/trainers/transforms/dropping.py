"""These transforms mask channels, sensors or patches, so that a model learns to do without them."""

from abc import abstractmethod

import numpy as np
from pydantic import PositiveInt

from ...core.options import Probability, Range
from ...data.sensors import EXTRAS, Selectors, Sensor
from ..batch import Batch
from .base import TRANSFORMS, SensorTransform

Drawn = dict[str, np.ndarray]


class Dropping(SensorTransform):
    """Such a transform masks the values that `dropped` selects."""

    @abstractmethod
    def dropped(self, sensor: Sensor, batch: Batch, rng: np.random.Generator) -> np.ndarray:
        """Return a mask of the values to drop, whose shape is a prefix of (B, T, C, ...)."""

    def draw(self, batch: Batch, rng: np.random.Generator) -> Drawn:
        return {sensor.name: self.dropped(sensor, batch, rng) for sensor in self.sensors(batch)}

    def apply(self, batch: Batch, drawn: Drawn) -> Batch:
        return batch.map(
            lambda name, values: values.masked_fill(batch.tensor(drawn[name], values), batch.blank),
            of=list(drawn),
        )


@TRANSFORMS.register("channel_drop")
class ChannelDrop(Dropping):
    """Mask each channel with probability `p`, but never all of a sensor's channels."""

    p: Probability = 0.15

    def dropped(self, sensor: Sensor, batch: Batch, rng: np.random.Generator) -> np.ndarray:
        uniform = rng.random((len(batch), 1, sensor.shape[0]))  # (B, 1, C)
        return (uniform < self.p) & (uniform < uniform.max(axis=2, keepdims=True))


@TRANSFORMS.register("sensor_drop")
class SensorDrop(Dropping):
    """Mask each of these sensors with probability `p`, but never all of a clip's sensors."""

    of: Selectors = (EXTRAS,)
    p: Probability = 0.3

    def dropped(self, sensor: Sensor, batch: Batch, rng: np.random.Generator) -> np.ndarray:
        return rng.random(len(batch)) < self.p

    def draw(self, batch: Batch, rng: np.random.Generator) -> Drawn:
        sensors = self.sensors(batch)
        recorded = {sensor.recorded.name: sensor.recorded for sensor in sensors}
        is_dropped = {name: self.dropped(sensor, batch, rng) for name, sensor in recorded.items()}
        spared = np.all(list(is_dropped.values()), axis=0) & (len(sensors) == len(batch.layout))
        return {sensor.name: is_dropped[sensor.recorded.name] & ~spared for sensor in sensors}


@TRANSFORMS.register("grid_blocks")
class GridBlocks(Dropping):
    """Mask a square in each grid, with a side of up to `cells` cells and half of the grid's."""

    of: Selectors = ("grid",)
    cells: PositiveInt = 4

    def sensors(self, batch: Batch) -> list[Sensor]:
        return [sensor for sensor in super().sensors(batch) if sensor.kind == "grid"]

    def dropped(self, sensor: Sensor, batch: Batch, rng: np.random.Generator) -> np.ndarray:
        grids, rows, columns = sensor.shape
        most = min(self.cells, rows // 2, columns // 2)
        side = rng.integers(min(1, most), most, (len(batch), 1, grids), endpoint=True)
        # (B, 1, grids, rows, columns)
        return _span(side, rows, rng)[..., None] & _span(side, columns, rng)[..., None, :]


@TRANSFORMS.register("erase")
class Erase(Dropping):
    """Mask a rectangle of each sensor: `share` of its frames by `share` of its channels."""

    share: Range[Probability] = (0.1, 0.5)

    def dropped(self, sensor: Sensor, batch: Batch, rng: np.random.Generator) -> np.ndarray:
        time, breadth = rng.uniform(*self.share, (2, len(batch)))
        frames = np.minimum(time * batch.lengths, batch.recorded.sum(axis=1) - 1).astype(np.int64)
        channels = np.ceil(breadth * sensor.shape[0]).astype(np.int64)
        when = _span(frames, batch.lengths, rng, batch.frames)
        return when[:, :, None] & _span(channels, sensor.shape[0], rng)[:, None]  # (B, T, C)


def _span(
    width: np.ndarray, room: int | np.ndarray, rng: np.random.Generator, size: int | None = None
) -> np.ndarray:
    """Return a mask with a new last axis, true on `width` consecutive positions within `room`."""
    start = rng.integers(0, room - width, endpoint=True)[..., None]
    place = np.arange(size or np.max(room))
    return (place >= start) & (place < start + width[..., None])
