"""Transforms that blank channels, sensors or patches, so that a model learns to do without."""

from abc import abstractmethod

import numpy as np
from pydantic import PositiveInt

from ...core.options import Probability, Range
from ...data.sensors import EXTRAS, Selectors, Sensor
from ..batch import Batch
from .base import TRANSFORMS, SensorTransform

Drawn = dict[str, np.ndarray]


class Dropping(SensorTransform):
    @abstractmethod
    def dropped(self, sensor: Sensor, batch: Batch, rng: np.random.Generator) -> np.ndarray:
        """What to blank, from the clips' axis on as far as it matters."""

    def draw(self, batch: Batch, rng: np.random.Generator) -> Drawn:
        return {sensor.name: self.dropped(sensor, batch, rng) for sensor in self.sensors(batch)}

    def apply(self, batch: Batch, drawn: Drawn) -> Batch:
        return batch.map(
            lambda name, its: its.masked_fill(batch.tensor(drawn[name], its), batch.blank),
            of=list(drawn),
        )


@TRANSFORMS.register("channel_drop")
class ChannelDrop(Dropping):
    """Blank each channel with probability `p`, but never all of a sensor's."""

    p: Probability = 0.15

    def dropped(self, sensor: Sensor, batch: Batch, rng: np.random.Generator) -> np.ndarray:
        luck = rng.random((len(batch), 1, sensor.shape[0]))
        return (luck < self.p) & (luck < luck.max(axis=2, keepdims=True))


@TRANSFORMS.register("sensor_drop")
class SensorDrop(Dropping):
    """Blank each of these sensors with probability `p`, but never all of a clip's."""

    of: Selectors = (EXTRAS,)
    p: Probability = 0.3

    def dropped(self, sensor: Sensor, batch: Batch, rng: np.random.Generator) -> np.ndarray:
        return rng.random(len(batch)) < self.p

    def draw(self, batch: Batch, rng: np.random.Generator) -> Drawn:
        sensors = self.sensors(batch)
        recorded = {sensor.recorded.name: sensor.recorded for sensor in sensors}
        gone = {name: self.dropped(sensor, batch, rng) for name, sensor in recorded.items()}
        spared = np.all(list(gone.values()), axis=0) & (len(sensors) == len(batch.layout))
        return {sensor.name: gone[sensor.recorded.name] & ~spared for sensor in sensors}


@TRANSFORMS.register("grid_blocks")
class GridBlocks(Dropping):
    """Blank a square of up to `cells` cells a side in each grid, and at most half a side."""

    of: Selectors = ("grid",)
    cells: PositiveInt = 4

    def sensors(self, batch: Batch) -> list[Sensor]:
        return [sensor for sensor in super().sensors(batch) if sensor.kind == "grid"]

    def dropped(self, sensor: Sensor, batch: Batch, rng: np.random.Generator) -> np.ndarray:
        grids, rows, columns = sensor.shape
        most = min(self.cells, rows // 2, columns // 2)
        side = rng.integers(min(1, most), most, (len(batch), 1, grids), endpoint=True)
        return _span(side, rows, rng)[..., None] & _span(side, columns, rng)[..., None, :]


@TRANSFORMS.register("erase")
class Erase(Dropping):
    """Blank a rectangle of each sensor: `share` of its frames by `share` of its channels."""

    share: Range[Probability] = (0.1, 0.5)

    def dropped(self, sensor: Sensor, batch: Batch, rng: np.random.Generator) -> np.ndarray:
        time, breadth = rng.uniform(*self.share, (2, len(batch)))
        frames = np.minimum(time * batch.lengths, batch.recorded.sum(axis=1) - 1).astype(np.int64)
        channels = np.ceil(breadth * sensor.shape[0]).astype(np.int64)
        when = _span(frames, batch.lengths, rng, batch.frames)
        return when[:, :, None] & _span(channels, sensor.shape[0], rng)[:, None]


def _span(
    width: np.ndarray, room: int | np.ndarray, rng: np.random.Generator, size: int | None = None
) -> np.ndarray:
    """A new last axis, true on `width` consecutive places within `room`."""
    start = rng.integers(0, room - width, endpoint=True)[..., None]
    place = np.arange(size or np.max(room))
    return (place >= start) & (place < start + width[..., None])
