from abc import abstractmethod
from typing import Any

import numpy as np

from sensemble.trainers.batch import Batch
from sensemble.trainers.components import Component, Registry


class Transform(Component):
    """Draws its parameters on the host, then applies them to the whole batch at once.

    It must leave padding at 0, and must never erase a whole clip.
    """

    @abstractmethod
    def draw(self, batch: Batch, rng: np.random.Generator) -> Any:
        """Random parameters for each clip."""

    @abstractmethod
    def apply(self, batch: Batch, drawn: Any) -> Batch: ...

    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch:
        return self.apply(batch, self.draw(batch, rng))


TRANSFORMS: Registry[Transform] = Registry("transform")
