"""Converts units of acceleration and rotation rate, and infers the former from gravity."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..core.errors import SensembleError, listing, option, unknown
from .columns import as_number
from .sensors import Sensor, select

GRAVITY = {"g": 1.0, "m/s2": 9.80665, "mg": 1000.0}
"""What an accelerometer at rest reads in each unit."""
_RADIAN = {"rad/s": 1.0, "deg/s": 180 / math.pi}
_OTHER_SPELLINGS = {"m/s²": "m/s2", "m/s^2": "m/s2", "°/s": "deg/s", "dps": "deg/s"}
_FASTEST_IN_RADIANS = 35
"""Gyroscopes end at 2,000°/s, so a higher reading cannot be in rad/s."""


@dataclass(frozen=True)
class Conversion:
    """A change of unit, which multiplies values in the unit `source` by `factor`."""

    source: str
    target: str | None
    factor: float

    def __str__(self) -> str:
        target = "" if self.target is None else f" to {self.target}, the training data's unit"
        return f"from {self.source}{target}"


def includes_gravity(sensor: Sensor) -> bool:
    """Return whether this is an accelerometer whose name does not say that gravity is removed."""
    return sensor.measures == "acceleration" and not re.search("lin|user|free|body", sensor.name)


def frames_near_gravity(magnitudes: np.ndarray) -> np.ndarray:
    """Count the readings that are near 1 g in each unit of GRAVITY: (frames,) -> (units,)."""
    ratios = magnitudes[:, None] / np.array(list(GRAVITY.values()))
    return np.count_nonzero((ratios > 0.8) & (ratios < 1.3), axis=0)


class GravityReadings:
    """Infers the unit of an accelerometer in new clips, given its unit in the training data."""

    def __init__(self, sensor: Sensor, clips: int) -> None:
        self._known = np.zeros(clips)
        self._medians, self._jitters = np.zeros(clips), np.zeros(clips)
        self._near = np.zeros((clips, len(GRAVITY)))
        conversions = (_to_training_unit(sensor, unit) for unit in GRAVITY)
        self._others = {
            number: conversion
            for number, conversion in enumerate(conversions)
            if conversion and not 1 / 4 < conversion.factor < 4
        }

    def add(self, row: int, vectors: np.ndarray) -> None:
        """Record the statistics of one clip, whose `vectors` have shape (frames, 3)."""
        vectors = vectors[~np.isnan(vectors).any(axis=1)]
        magnitudes = np.linalg.norm(vectors, axis=1)
        self._known[row], self._near[row] = len(vectors), frames_near_gravity(magnitudes)
        self._medians[row] = _median(magnitudes)
        self._jitters[row] = _median(np.linalg.norm(np.diff(vectors, axis=0), axis=1))

    def certain_conversion(self, rows: np.ndarray) -> Conversion | None:
        """Return the conversion from a unit in which over 40% of the readings are near 1 g.

        Acceleration with gravity removed can have such a median by chance, but not such a share.
        """
        near = self._near[rows].sum(axis=0)
        is_shown = near.max() > 0.4 * self._known[rows].sum()
        return self._others.get(int(near.argmax())) if is_shown else None

    def likely_conversion(self, rows: np.ndarray) -> Conversion | None:
        """Return the conversion from a unit in which the median reading is near 1 g.

        A reading that is weaker than the training data's gravity could be noise, unless it holds
        steady from frame to frame.
        """
        rows = rows[self._known[rows] > 0]
        median, jitter = _median(self._medians[rows]), _median(self._jitters[rows])
        for conversion in self._others.values():
            gravity = GRAVITY[conversion.source]
            could_be_noise = conversion.factor > 1 and jitter > gravity / 2
            if 0.75 * gravity < median < 2 * gravity and not could_be_noise:
                return conversion
        return None


def _median(values: np.ndarray) -> float:
    """Return the upper median, or 0 for no values. `np.median` is slow on short arrays."""
    return float(np.sort(values)[len(values) // 2]) if len(values) else 0.0


def _to_training_unit(sensor: Sensor, unit: str, peak: float = math.inf) -> Conversion | None:
    """Return the conversion from `unit`, or None if the training data's unit is unknown.

    `peak` is a high reading of the sensor in the training data.
    """
    if unit in GRAVITY and sensor.gravity:
        for target, gravity in GRAVITY.items():
            if math.isclose(gravity, sensor.gravity, rel_tol=0.05):
                return Conversion(unit, target, gravity / GRAVITY[unit])
        return Conversion(unit, f"1/{sensor.gravity:g} g", sensor.gravity / GRAVITY[unit])
    if unit in _RADIAN and peak <= _FASTEST_IN_RADIANS * _RADIAN["deg/s"]:
        target = "deg/s" if peak > _FASTEST_IN_RADIANS else "rad/s"
        return Conversion(unit, target, _RADIAN[target] / _RADIAN[unit])
    return None


def parse_units(texts: Iterable[str]) -> dict[str, str]:
    """Parse texts such as `acc=mg,gyro=rad/s` into a mapping from sensor to unit."""
    units = {}
    for entry in filter(str.strip, ",".join(texts).split(",")):
        sensor, _, unit = (part.strip() for part in entry.partition("="))
        if not (sensor and unit):
            raise SensembleError(f"'{entry}' states no unit. Write SENSOR=UNIT, such as acc=m/s2.")
        units[sensor] = unit
    return units


def stated_conversions(
    units: Mapping[str, str], sensors: Sequence[Sensor], peaks: Mapping[str, float]
) -> dict[str, Conversion]:
    """Return the conversion for each sensor whose unit the user stated.

    `units` is like `{"gyro": "rad/s"}`. The form `"rad/s:deg/s"` states the training unit too.
    """
    conversions = {}
    for selector, text in units.items():
        if not (selected := select(sensors, [selector])):
            raise SensembleError(unknown("sensor", selector, (sensor.name for sensor in sensors)))
        for sensor in selected:
            conversions[sensor.name] = _stated(sensor, str(text), peaks.get(sensor.name, math.inf))
    return conversions


def unit_advice(sensor: Sensor, peak: float, is_larger: bool) -> str:
    """Word the option to pass if a sensor's values are too large or small because of their unit."""
    choices = f"{option('units', {sensor.name: 'N'})}, to divide by N"
    if sensor.measures == "rotation_rate":
        units = ["deg/s", "rad/s"][:: 1 if is_larger else -1]
        assumed = _to_training_unit(sensor, units[0], peak)
        stated = units[0] if assumed and assumed.target == units[1] else ":".join(units)
        choices = f"{option('units', {sensor.name: stated})} (or {choices})"
    return f"If it has another unit, add {choices}."


def _stated(sensor: Sensor, text: str, peak: float) -> Conversion:
    if 0 < (divisor := as_number(text)) < math.inf:
        return Conversion(f"1/{divisor:g} of the training data's unit", None, 1 / divisor)
    spelt = ["".join(part.lower().split()) for part in text.split(":", 1)]
    source, *targets = (_OTHER_SPELLINGS.get(part, part) for part in spelt)
    scales = [GRAVITY] * (sensor.measures != "rotation_rate")
    scales += [_RADIAN] * (sensor.measures != "acceleration")
    scale = next((scale for scale in scales if {source, *targets} <= scale.keys()), None)
    if scale is None:
        choices = listing(unit for scale in scales for unit in scale)
        raise SensembleError(
            f"'{text}' is no unit for '{sensor.name}'. Choose from: {choices}; or give a number "
            "to divide by."
        )
    if targets:
        return Conversion(source, targets[0], scale[targets[0]] / scale[source])
    if conversion := _to_training_unit(sensor, source, peak):
        return conversion
    other = next(unit for unit in scale if unit != source)
    raise SensembleError(
        f"The training data does not show the unit of '{sensor.name}'. State the input's unit and "
        f"then the training data's, such as {sensor.name}={source}:{other}."
    )
