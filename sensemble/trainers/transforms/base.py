from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from ...core.options import Probability
from ...data.sensors import ALL, Selectors, Sensor, select
from ..batch import Batch
from ..components import Component, ComponentRegistry


class Transform(Component):
    """Draws its parameters on the host, then applies them to the whole batch at once.

    It must leave padding blank, and must never erase a whole clip.
    """

    needs_raw: ClassVar[bool] = False
    """True of geometry, which standardising would distort."""
    chance: Probability = 1.0
    """The share of the clips that it changes."""

    @abstractmethod
    def draw(self, batch: Batch, rng: np.random.Generator) -> Any:
        """Random parameters for each clip."""

    @abstractmethod
    def apply(self, batch: Batch, drawn: Any) -> Batch: ...

    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch:
        def change(part: Batch) -> Batch:
            return self.apply(part, self.draw(part, rng))

        if self.chance == 1:
            return change(batch)
        return batch.changed_where(rng.random(len(batch)) < self.chance, change)


class SensorTransform(Transform):
    of: Selectors = (ALL,)
    """The sensors to change, with the features derived from them."""

    def sensors(self, batch: Batch) -> list[Sensor]:
        layout = batch.layout.values()
        chosen = select([*layout, *(sensor.recorded for sensor in layout)], self.of, batch.names)
        return [sensor for sensor in layout if sensor in chosen or sensor.recorded in chosen]


TRANSFORMS: ComponentRegistry[Transform] = ComponentRegistry("transform")
