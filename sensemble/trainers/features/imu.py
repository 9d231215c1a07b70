"""These features read vectors and quaternions. Rates are per second if the dataset has a rate."""

import re

import numpy as np
import torch
from torch import Tensor

from ...core.errors import SensembleError, listing, option
from ...data.sensors import Selectors, Sensor
from ..batch import Batch
from . import quaternions
from .base import FEATURES, Feature
from .gaps import delayed, first_known

_INSTRUMENT = re.compile(r"(acc|rot|quat|ori)[a-z]*|[\W_]")


@FEATURES.register("magnitude")
class Magnitude(Feature):
    """Compute each vector's length."""

    of: Selectors = ("vector",)

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        return torch.linalg.vector_norm(values, dim=-1, keepdim=True)


@FEATURES.register("jerk")
class Jerk(Feature):
    """Compute the rate at which acceleration changes."""

    of: Selectors = ("acceleration",)

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        return (delayed(values, -1) - values) * (sensor.rate or 1)


@FEATURES.register("snap")
class Snap(Jerk):
    """Compute the rate at which jerk changes."""

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        return super().compute(super().compute(values, sensor, batch), sensor, batch)


@FEATURES.register("gravity_free")
class GravityFree(Feature):
    """Subtract gravity from acceleration, in the device's frame. It needs a quaternion and g."""

    reads, yields = ("vector",), "vector"
    of: Selectors = ("acceleration",)

    def sources(self, batch: Batch) -> list[Sensor]:
        sensors = super().sources(batch) if _attitudes(batch) else []
        return [sensor for sensor in sensors if sensor.gravity]

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        attitude = quaternions.unit(batch.sensors[_on_same_device(sensor, _attitudes(batch)).name])
        up = batch.tensor(np.array([0.0, 0.0, sensor.gravity]))
        return values - quaternions.rotate(quaternions.inverse(attitude), up)


class QuaternionFeature(Feature):
    """Subclasses of this read only quaternions."""

    reads = ("quaternion",)
    of: Selectors = ("quaternion",)


@FEATURES.register("angular_velocity")
class AngularVelocity(QuaternionFeature):
    """Compute the angular velocity in radians, about the device's own axes."""

    yields = "vector"

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        return quaternions.rotation_vector(_step(values)) * (sensor.rate or 1)


@FEATURES.register("angular_distance")
class AngularDistance(QuaternionFeature):
    """Compute the angle to the next frame's attitude."""

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        return quaternions.angle(_step(values))


@FEATURES.register("rotation_angle")
class RotationAngle(QuaternionFeature):
    """Compute the angle between the device's frame and the world's."""

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        return quaternions.angle(values)


@FEATURES.register("euler")
class Euler(QuaternionFeature):
    """Compute roll, pitch and yaw."""

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        return quaternions.roll_pitch_yaw(quaternions.unit(values))


@FEATURES.register("relative_quaternion")
class RelativeQuaternion(QuaternionFeature):
    """Express each attitude relative to the clip's first, so that the heading does not matter."""

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        q = quaternions.unit(values)
        return quaternions.multiply(quaternions.inverse(first_known(q)), q)


def _step(values: Tensor) -> Tensor:
    q = quaternions.unit(values)
    return quaternions.multiply(quaternions.inverse(q), delayed(q, -1))


def _attitudes(batch: Batch) -> list[Sensor]:
    return batch.matching(["quaternion"])


def _on_same_device(sensor: Sensor, attitudes: list[Sensor]) -> Sensor:
    """`wrist_rot` goes with `wrist_acc`."""
    place = _INSTRUMENT.sub("", sensor.name)
    near = [attitude for attitude in attitudes if _INSTRUMENT.sub("", attitude.name) == place]
    if len(near or attitudes) > 1:
        names = listing(attitude.name for attitude in attitudes)
        raise SensembleError(
            f"'{sensor.name}' could go with any of {names}. In "
            f"a file for {option('schema')}, name each device's sensors alike, as "
            f"wrist_acc and wrist_rot."
        )
    return (near or attitudes)[0]
