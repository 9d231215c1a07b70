"""Every transform derives from these base classes, and is registered in `TRANSFORMS`."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from ...core.options import Probability
from ...data.sensors import ALL, Selectors, Sensor, select
from ..batch import Batch
from ..components import Component, ComponentRegistry


class Transform(Component):
    """A transform draws random parameters on the host, then applies them to a whole batch.

    It must leave padding blank, and must never erase a whole clip.
    """

    needs_raw: ClassVar[bool] = False
    """Set this for a geometric transform, which must run before values are standardised."""
    chance: Probability = 1.0
    """Each clip is transformed with this probability."""

    @abstractmethod
    def draw(self, batch: Batch, rng: np.random.Generator) -> Any:
        """Return random parameters for each clip, drawn from `rng` alone."""

    @abstractmethod
    def apply(self, batch: Batch, drawn: Any) -> Batch:
        """Return a new batch, transformed with the parameters that `draw` returned."""

    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch:
        def change(part: Batch) -> Batch:
            return self.apply(part, self.draw(part, rng))

        if self.chance == 1:
            return change(batch)
        return batch.changed_where(rng.random(len(batch)) < self.chance, change)


class SensorTransform(Transform):
    """Such a transform changes only the sensors that `of` selects."""

    of: Selectors = (ALL,)
    """These sensors are changed, along with the features derived from them."""

    def sensors(self, batch: Batch) -> list[Sensor]:
        """Return the batch's sensors and derived features that `of` selects."""
        layout = batch.layout.values()
        chosen = select([*layout, *(sensor.recorded for sensor in layout)], self.of, batch.names)
        return [sensor for sensor in layout if sensor in chosen or sensor.recorded in chosen]


TRANSFORMS: ComponentRegistry[Transform] = ComponentRegistry("transform")
