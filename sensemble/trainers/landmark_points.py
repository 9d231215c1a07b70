"""These functions look landmarks up by name or number, and find their mirror partners."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.errors import SensembleError
from ..data.sensors import Sensor

Pairs = Sequence[tuple[int | str, int | str]]

_SIDE = re.compile(r"left|right|(?<![a-z])[lr](?![a-z])")
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}


@dataclass(frozen=True, kw_only=True)
class SomePoints(Sensor):
    """A sensor of which only some landmarks are loaded. A recipe's numbers still count them all."""

    whole: Sensor = field(compare=False)
    numbers: tuple[int, ...]

    @classmethod
    def of(cls, whole: Sensor, numbers: Iterable[int]) -> "SomePoints":
        """Describe the sensor `whole` with only the landmarks of these numbers."""
        kept = tuple(sorted(set(numbers)))
        points, shape = tuple(whole.points[at] for at in kept), (len(kept), *whole.shape[1:])
        return cls(**vars(replace(whole, points=points, shape=shape)), whole=whole, numbers=kept)


def loaded_points(values: np.ndarray, sensor: Sensor, axis: int) -> np.ndarray:
    """Drop the landmarks that are not loaded from stored values, where they lie along `axis`."""
    return values.take(sensor.numbers, axis) if isinstance(sensor, SomePoints) else values


def point_number(sensor: Sensor, point: int | str) -> int:
    """Return a landmark's position, from its name or its number."""
    if isinstance(sensor, SomePoints):
        return sensor.numbers.index(point_number(sensor.whole, point))
    if point in sensor.points:
        return sensor.points.index(str(point))
    if isinstance(point, int) and 0 <= point < sensor.shape[0]:
        return point
    raise SensembleError(
        f"'{sensor.name}' has no landmark '{point}'. Its {sensor.shape[0]} points count from 0, "
        f"and are named {sensor.points[0]} to {sensor.points[-1]}."
    )


def mirror_partners(sensor: Sensor, pairs: Pairs = ()) -> np.ndarray:
    """Return each landmark's partner on the other side: by `pairs`, by name, or else itself."""
    number = {name: index for index, name in enumerate(sensor.points)}
    opposite = [_SIDE.sub(lambda side: _OTHER_SIDE[side[0]], name) for name in sensor.points]
    partners = np.array([number.get(name, index) for index, name in enumerate(opposite)])
    for pair in pairs:
        first, second = (point_number(sensor, point) for point in pair)
        partners[[first, second]] = second, first
    return partners
