"""These features read landmarks, which have the shape (B, T, points, axes)."""

from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Literal

import numpy as np
from torch import Tensor

from ...data.sensors import Selectors, Sensor
from ..batch import Batch
from ..landmark_points import SomePoints, point_number
from .base import FEATURES, Feature
from .gaps import mean_known


class LandmarkFeature(Feature):
    """Subclasses of this read only landmarks."""

    reads = ("landmarks",)
    of: Selectors = ("landmarks",)


@FEATURES.register("centre")
class Centre(LandmarkFeature):
    """Keep some points and axes, centred on the clip's mean position and scaled by its spread."""

    in_place = True
    points: tuple[int | str, ...] | None = None
    """Numbers, names, or patterns such as `left_hand_*`."""
    reference: int | str | None = None
    """The point whose mean is the centre. Without it, or where it is never seen, all of them."""
    axes: Literal["xy", "xyz"] = "xyz"
    """The coordinates to keep."""

    def __call__(self, batch: Batch) -> Batch:
        for sensor in self.sources(batch):
            values = self.compute(batch.sensors[sensor.name], sensor, batch)
            points = tuple(sensor.points[number] for number in self._kept(sensor))
            whole = sensor.whole if isinstance(sensor, SomePoints) else sensor
            batch = batch.with_sensor(replace(whole, points=points), values)
        return batch

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        values = values[..., : len(self.axes)]
        kept = values
        if self.points is not None:
            kept = values.index_select(2, batch.tensor(np.array(self._kept(sensor))))
        centre = mean_known(kept, (1, 2))
        if self.reference is not None:
            anchor = values[:, :, point_number(sensor, self.reference), None]
            anchor = anchor.nanmean(dim=1, keepdim=True)
            centre = anchor.where(~anchor.isnan(), centre)
        return _unit_spread(kept - centre)

    def points_read(self, sensor: Sensor) -> list[int]:
        """Return the numbers of the landmarks that are kept or serve as the reference."""
        reference = [] if self.reference is None else [point_number(sensor, self.reference)]
        return [*self._kept(sensor), *reference]

    def _kept(self, sensor: Sensor) -> list[int]:
        kept = []
        for point in self.points or range(sensor.shape[0]):
            alike = []
            if isinstance(point, str):
                alike = [at for at, name in enumerate(sensor.points) if fnmatchcase(name, point)]
            kept += alike or [point_number(sensor, point)]
        return kept


@FEATURES.register("posture")
class Posture(LandmarkFeature):
    """Centre the points of each frame, which leaves their shape wherever it has moved to."""

    yields = "landmarks"

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        return _unit_spread(values - mean_known(values, (2,)))


def _unit_spread(offsets: Tensor) -> Tensor:
    spread = mean_known(offsets.square(), (1, 2, 3)).sqrt()
    return offsets / spread.where(spread > 0, 1.0)
