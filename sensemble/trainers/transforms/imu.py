"""These transforms rotate an IMU's vectors and quaternions in physically consistent ways."""

from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat

from ..batch import Batch
from ..features import geometry
from .base import TRANSFORMS, Transform


@TRANSFORMS.register("tilt")
class Tilt(Transform):
    """Rotate the device by up to `degrees` about each of its `axes`."""

    needs_raw = True
    degrees: NonNegativeFloat = 7.0
    axes: Literal["x", "y", "z", "xy", "xz", "yz", "xyz"] = "y"
    """Each of these axes gets a separate random angle."""

    def draw(self, batch: Batch, rng: np.random.Generator) -> np.ndarray:
        turning = np.array([axis in self.axes for axis in "xyz"])
        return rng.uniform(-self.degrees, self.degrees, (len(batch), 3)) * turning  # (B, 3)

    def apply(self, batch: Batch, drawn: np.ndarray) -> Batch:
        return geometry.turned(batch, drawn)


@TRANSFORMS.register("heading")
class Heading(Transform):
    """Rotate the wearer by up to `degrees` about the world's vertical axis."""

    needs_raw = True
    degrees: NonNegativeFloat = 60.0

    def draw(self, batch: Batch, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(-self.degrees, self.degrees, len(batch))

    def apply(self, batch: Batch, drawn: np.ndarray) -> Batch:
        return geometry.headed(batch, drawn)


@TRANSFORMS.register("quaternion_sign")
class QuaternionSign(Transform):
    """Negate half of the clips' quaternions, which leaves their rotations as they are."""

    needs_raw = True

    def draw(self, batch: Batch, rng: np.random.Generator) -> np.ndarray:
        return rng.choice([-1.0, 1.0], len(batch))

    def apply(self, batch: Batch, drawn: np.ndarray) -> Batch:
        return batch.map(lambda _, q: q * batch.tensor(drawn, q), of=["quaternion"])
