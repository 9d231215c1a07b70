"""Groups a table's columns into sensors by their names."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from ....core.errors import SensembleError, listing
from ....core.ordering import natural_order
from ...columns import find_column, plain_name
from ...schema import DeclaredSensor
from ...sensors import Quantity, Sensor

_AXIS = (
    re.compile(r"(?P<stem>.*?)[_.:-]?(?P<axis>[wxyz])(?:_?[(\[].*[)\]])?"),  # acc_x, accX (g)
    re.compile(r"(?P<axis>[wxyz])[_.:-]?(?P<stem>.+)"),  # x_nose, x12
)
_CELL = re.compile(r"(?P<stem>.+?)(?:_(?P<channel>\d+))?_v\d+")
_NUMBERED = re.compile(r"(?P<stem>.*?[^\d_.:-])[_.:-]?\d+")
_QUANTITIES: dict[Quantity, re.Pattern[str]] = {
    "acceleration": re.compile(r"acc|(^|[_\d])a$"),
    "rotation_rate": re.compile(r"gyr|(^|[_\d])g$|rotation_?rate|angular"),
}
_NO_LANDMARK = re.compile(r"acc|gyr|(?<!i)mag|grav|rotation|angular|(^|[_\d])[agm]$")
_FEWEST_LANDMARKS = 5
AXES_ONLY = re.compile(r"xyz|(axis|attr|values?)?_?([(\[].*[)\]])?")
"""Matches the name of a sensor whose columns say only their axis and unit, as `x-axis (g)` does."""
_UNITS: dict[Quantity, re.Pattern[str]] = {
    "acceleration": re.compile(r"[(\[](m?g|m/s\^?[2²]|m/s/s)[)\]]"),
    "rotation_rate": re.compile(r"[(\[]((deg|rad|°)/s(ec)?|dps)[)\]]"),
}


def infer_sensors(columns: Iterable[str]) -> list[Sensor]:
    """Return the sensors whose columns belong together by name, such as `acc_x` to `acc_z`."""
    rest, sensors = _in_order(columns), []
    for find in (_with_axes, _grids, _numbered):
        sensors += find(rest)
        taken = {column for sensor in sensors for column in sensor.channels}
        rest = [column for column in rest if column not in taken]
    return sensors


def quantity_of(name: str) -> Quantity | None:
    """Return what a sensor of this name measures, if its name says so."""
    return next((what for what, pattern in _QUANTITIES.items() if pattern.search(name)), None)


def named_by_unit(sensor: Sensor, taken: Iterable[str]) -> Sensor:
    """Let the unit in a vector's columns say what it measures, where they say nothing else."""
    if sensor.kind == "vector" and sensor.measures is None and "grav" not in sensor.name:
        for (quantity, unit), name in zip(_UNITS.items(), ("acc", "gyro"), strict=True):
            if unit.search(plain_name(sensor.channels[0])):
                keeps_name = name in taken or not AXES_ONLY.fullmatch(sensor.name)
                return replace(sensor, name=sensor.name if keeps_name else name, measures=quantity)
    return sensor


def declared_sensor(
    origin: str, name: str, declared: DeclaredSensor, columns: Sequence[str]
) -> Sensor:
    """Build the sensor that a schema declares, and check that its columns fill its shape."""
    channels: list[str] = []
    for pattern in declared.columns:
        matching = [column for column in natural_order(columns) if fnmatchcase(column, pattern)]
        channels += matching or [str(find_column(origin, columns, pattern))]
    count, kind = len(channels), declared.kind
    axes, points = _axes_by_stem(channels), list[str]()
    if sum(map(len, axes.values())) == count:  # then every column says which axis it is
        orders = {tuple(sorted(by_axis)) for by_axis in axes.values()}
        if kind in ("quaternion", "landmarks") and len(orders) == 1:
            (order,), points = orders, list(axes)
            channels = [axes[stem][axis] for stem in points for axis in order]
    usual = {
        "vector": (3,),
        "quaternion": (4,),
        "grid": (1, math.isqrt(count), math.isqrt(count)),
        "landmarks": (len(points), count // len(points)) if points else (count // 3, 3),
        "plain": (count,),
    }[kind]
    shape = declared.shape if declared.shape and kind in ("grid", "landmarks") else usual
    if math.prod(shape) != count or len(shape) != len(usual):
        raise SensembleError(
            f"The schema gives the {kind} '{name}' {count} columns ({listing(channels)}), which "
            f"do not fill the shape {list(shape)}."
        )
    names = tuple(points or map(str, range(shape[0]))) if kind == "landmarks" else ()
    return Sensor(
        name, kind, shape, channels=tuple(channels), points=names, measures=declared.measures
    )


def _in_order(columns: Iterable[str]) -> list[str]:
    """Sort columns in an order that depends on neither the file's order nor letter case."""
    plain = {column: plain_name(column) for column in columns}
    rank = {name: index for index, name in enumerate(natural_order(plain.values()))}
    return sorted(plain, key=lambda column: rank[plain[column]])


def _axes_by_stem(columns: Sequence[str]) -> dict[str, dict[str, str]]:
    groups: dict[str, dict[str, str]] = {}
    for pattern in _AXIS:
        taken = {column for axes in groups.values() for column in axes.values()}
        matches: dict[str, dict[str, str]] = defaultdict(dict)
        for column in columns:
            if column not in taken and (parts := pattern.fullmatch(plain_name(column))):
                matches[parts["stem"] or "xyz"][parts["axis"]] = column
        groups = {stem: axes for stem, axes in matches.items() if {"x", "y"} <= set(axes)} | groups
    return groups


def _with_axes(columns: Sequence[str]) -> list[Sensor]:
    groups = _axes_by_stem(columns)
    sensors = _landmarks(groups)
    for stem, axes in groups.items():
        if sensors and stem in sensors[0].points:
            continue
        if set(axes) == set("wxyz"):
            sensors.append(
                Sensor(stem, "quaternion", (4,), channels=tuple(axes[a] for a in "wxyz"))
            )
        elif set(axes) == set("xyz"):
            measures = quantity_of(stem)
            channels = tuple(axes[axis] for axis in "xyz")
            sensors.append(Sensor(stem, "vector", (3,), channels=channels, measures=measures))
        else:
            sensors.append(Sensor(stem, "plain", (len(axes),), channels=tuple(axes.values())))
    return sensors


def _landmarks(groups: Mapping[str, Mapping[str, str]]) -> list[Sensor]:
    for axes in ("xyz", "xy"):
        points = natural_order(
            stem
            for stem, by_axis in groups.items()
            if set(by_axis) == set(axes) and not _NO_LANDMARK.search(stem)
        )
        if len(points) >= _FEWEST_LANDMARKS:
            channels = tuple(groups[point][axis] for point in points for axis in axes)
            shape = (len(points), len(axes))
            return [
                Sensor("landmarks", "landmarks", shape, channels=channels, points=tuple(points))
            ]
    return []


def _grids(columns: Sequence[str]) -> list[Sensor]:
    grids_by_stem: dict[str, dict[str | None, list[str]]] = defaultdict(lambda: defaultdict(list))
    for column in columns:
        if parts := _CELL.fullmatch(plain_name(column)):
            grids_by_stem[parts["stem"]][parts["channel"]].append(column)
    sensors = []
    for stem, grids in grids_by_stem.items():
        sizes = {len(cells) for cells in grids.values()}
        side = math.isqrt(max(sizes))
        if side >= 3 and sizes == {side**2}:
            channels = tuple(cell for cells in grids.values() for cell in cells)
            sensors.append(Sensor(stem, "grid", (len(grids), side, side), channels=channels))
    return sensors


def _numbered(columns: Sequence[str]) -> list[Sensor]:
    columns_by_stem: dict[str, list[str]] = defaultdict(list)
    for column in columns:
        if parts := _NUMBERED.fullmatch(plain_name(column)):
            columns_by_stem[parts["stem"]].append(column)
    return [
        Sensor(stem, "plain", (len(channels),), channels=tuple(channels))
        for stem, channels in columns_by_stem.items()
        if len(channels) > 1
    ]
