"""Defines `Sensor`, and the selectors by which recipes and routes choose among sensors."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator

from ..core.errors import SensembleError, counted, listing, unknown

SensorKind = Literal["map", "vector", "quaternion", "grid", "landmarks", "plain"]
Quantity = Literal["acceleration", "rotation_rate"]

ALL, IMU, EXTRAS = "all", "imu", "extras"
SELECTOR_WORDS = (ALL, IMU, EXTRAS, *get_args(SensorKind), *get_args(Quantity))

Selectors = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
"""Each selector is the name of a sensor, or one of SELECTOR_WORDS."""


@dataclass(frozen=True)
class Sensor:
    """A named group of channels that is recorded, or derived, once for each frame."""

    name: str
    kind: SensorKind | Literal["feature"]
    shape: tuple[int, ...]
    """A frame's shape: (channels, *bins or cells), or (points, axes) for landmarks."""
    dtype: str = "float32"
    channels: tuple[str, ...] = ()
    """The table's columns, in the order of a flattened frame. A quaternion's are w, x, y, z."""
    points: tuple[str, ...] = ()
    measures: Quantity | None = None
    gravity: float | None = None
    """What an accelerometer at rest reads, in its own unit."""
    rate: float | None = None
    """The sampling rate, in frames per second."""
    source: "Sensor | None" = None
    """The recorded sensor that a feature was derived from."""

    def __str__(self) -> str:
        size = counted(self.shape[0], "point" if self.kind == "landmarks" else "channel")
        rest = " × ".join(map(str, self.shape[1:]))
        unit = {"map": "bins", "grid": "cells", "landmarks": "axes"}.get(self.kind)
        if self.kind in ("vector", "quaternion"):
            facts = [self.kind, self.measures and self.measures.replace("_", " ")]
            facts.append(None if self.gravity is None else f"g = {self.gravity:g}")
            return f"{self.name} ({', '.join(filter(None, facts))})"
        return f"{self.name} ({self.kind}, {size}{f' × {rest} {unit}' if unit else ''})"

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Sensor":
        """Rebuild a sensor from its stored fields."""
        frozen: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()
        }
        return cls(**frozen)

    @property
    def recorded(self) -> "Sensor":
        """Return the sensor that this feature was derived from, or else this sensor itself."""
        return self.source or self

    def matches(self, selector: str) -> bool:
        """Return whether `selector` selects this sensor.

        A derived feature matches its name and kind, but not `all`, `imu` or `extras`.
        """
        if selector in (self.name, self.kind, self.measures):
            return True
        family = IMU if self.kind in ("vector", "quaternion") else EXTRAS
        return self.source is None and selector in (ALL, family)


def values_per_frame(sensors: Iterable[Sensor]) -> int:
    """Count the values in one frame of all these sensors together."""
    return sum(math.prod(sensor.shape) for sensor in sensors)


def select(
    sensors: Iterable[Sensor], selectors: Sequence[str], unread: Iterable[str] = ()
) -> list[Sensor]:
    """Return the sensors that match any of the selectors.

    A selector word may match nothing, so that a recipe fits any data, but a name must exist.
    `unread` names sensors that exist and are not among `sensors`.
    """
    sensors = list(sensors)
    known = dict.fromkeys([*(sensor.name for sensor in sensors), *unread, *SELECTOR_WORDS])
    for selector in selectors:
        if selector not in known:
            raise SensembleError(unknown("sensor", selector, known))
    return [sensor for sensor in sensors if any(map(sensor.matches, selectors))]


def require_same_sensors(actual: Sequence[Sensor], expected: Sequence[Sensor], where: str) -> None:
    """Refuse clips that a model trained on `expected` cannot read."""
    has, needs = (listing(sensors, most=20) or "no sensors" for sensors in (actual, expected))
    if list(map(_layout, actual)) != list(map(_layout, expected)):
        remedy = " Check the order of its axes." if actual and expected else ""
        raise SensembleError(f"{where} has {has}, but the training data has {needs}.{remedy}")


def _layout(sensor: Sensor) -> tuple[object, ...]:
    return sensor.name, sensor.kind, sensor.shape
