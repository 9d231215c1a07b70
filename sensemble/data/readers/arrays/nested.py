"""Reads clips in memory, one for each row, whose cells hold arrays of a sensor or a channel."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np

from ....core.errors import SensembleError, listing
from ...clips import Clip
from ...columns import as_text, plain_name
from ...sensors import Sensor
from ...source import Source
from ..reading import Reading
from .axes import X, frames_first, require_channels_first, without_padding
from .stacks import describe_x, must_check_axes

ORIGIN = "The input"


def is_array(cell: Any) -> bool:
    """Return whether a cell holds a sequence of values, and not a scalar or a string."""
    return (
        isinstance(cell, Sized)
        and not isinstance(cell, str | bytes)
        and getattr(cell, "ndim", 1) > 0
    )


def read_nested(columns: Mapping[str, Sequence[Any]], reading: Reading) -> Source:
    """Read columns whose cells are arrays as sensors, and the other columns as metadata."""
    if len(counts := {len(cells) for cells in columns.values()}) > 1:
        sizes = listing(f"{len(cells)} in '{name}'" for name, cells in columns.items())
        raise SensembleError(f"{ORIGIN} needs one entry a clip throughout, but has {sizes}.")
    signals = {
        plain_name(name)
        for sensor in reading.sensors or ()
        for name in (sensor.name, *sensor.channels)
    }
    nested = {
        plain_name(name): cells
        for name, cells in columns.items()
        if any(map(is_array, cells)) or (plain_name(name) in signals and not any(as_text(cells)))
    }
    facts = {
        name: as_text(cells) for name, cells in columns.items() if plain_name(name) not in nested
    }
    sensors, keys = reading.sensors, reading.keys.find(ORIGIN, facts)
    if sensors is None or reading.expects_x:
        nested = _as_one_array(nested)
    if sensors is None:
        if "x" not in nested:
            raise SensembleError(
                f"{ORIGIN} has arrays in {listing(nested)}. Put the clips under 'X', "
                "or give a table with one row a frame."
            )
        first = np.asarray(nested["x"][0])
        sensors = [describe_x(ORIGIN, (len(nested["x"]), *first.shape), first.dtype, reading)]
        if must_check_axes(reading):
            require_channels_first(ORIGIN, nested["x"])
    elif len(sensors) == 1 and list(nested) == ["x"]:
        nested = {plain_name(sensors[0].name): nested["x"]}
    if reading.sensors is not None:  # the training data's dtype may be too narrow for these values
        sensors = [replace(sensor, dtype="float32") for sensor in sensors]
    ids = [str(row) for row in range(counts.pop())] if keys.id is None else facts.pop(keys.id)

    time = (reading.keys.like or keys).time
    clock = plain_name(time or "")

    def clips() -> Iterator[Clip]:
        for row, name in enumerate(ids):
            cells = {key: column[row] for key, column in nested.items()}
            clip = _clip(f"{ORIGIN}: clip '{name}'", sensors, cells, reading.files.channels)
            if clock in cells and len(cells[clock]) == len(next(iter(clip.values()))):
                order = np.argsort(np.asarray(cells[clock]), kind="stable")
                clip = {sensor: values[order] for sensor, values in clip.items()}
            yield clip

    labels = None if keys.label is None else facts.pop(keys.label)
    return Source(ORIGIN, ids, sensors, clips, labels, facts, keys=keys)


def _as_one_array(nested: dict[str, Sequence[Any]]) -> dict[str, Sequence[Any]]:
    """Stack columns that have a Series in each cell, as sktime's nested frames do, into `X`."""
    firsts = [cells[0] for cells in nested.values()]
    if not all(hasattr(cell, "to_numpy") and cell.ndim == 1 for cell in firsts):
        return nested
    import pandas as pd

    rows = zip(*nested.values(), strict=True)
    return {"x": [pd.DataFrame(list(map(np.asarray, row))).to_numpy() for row in rows]}


def as_given(clip: Clip, order: str | None) -> dict[str, np.ndarray]:
    """Return a clip in the form that users give it: `X` has its channels first, or else last."""
    place = -1 if order == "last" else 0
    return {
        name: np.moveaxis(values, 1, place) if name == X else values
        for name, values in clip.items()
    }


def _clip(
    place: str, sensors: Sequence[Sensor], cells: Mapping[str, Any], order: str | None
) -> Clip:
    """Build a clip from one row's cells. A sensor whose cell is None was not worn."""
    worn = {
        sensor.name: values
        for sensor in sensors
        if (values := _values(place, sensor, cells, order)) is not None
    }
    if len(lengths := set(map(len, worn.values()))) != 1 or 0 in lengths:
        raise SensembleError(
            f"{place} needs frames, and as many of each sensor, but has {sorted(lengths)}."
        )
    frames = lengths.pop()
    return {
        sensor.name: worn.get(sensor.name, np.full((frames, *sensor.shape), np.nan))
        for sensor in sensors
    }


def _values(
    place: str, sensor: Sensor, cells: Mapping[str, Any], order: str | None
) -> np.ndarray | None:
    name, channels = plain_name(sensor.name), list(map(plain_name, sensor.channels))
    by_channel = name not in cells and channels and set(channels) <= cells.keys()
    if not by_channel and name not in cells:
        others = f", or each of its channels: {listing(sensor.channels)}" if channels else ""
        raise SensembleError(
            f"{place} lacks the sensor '{sensor.name}'. Give it by that name{others}."
        )
    given = [cells[key] for key in (channels if by_channel else [name])]
    if (worn := next(filter(is_array, given), None)) is None:
        return None
    given = [cell if is_array(cell) else np.full(len(worn), np.nan) for cell in given]
    try:
        values = np.asarray(given if by_channel else worn, np.float32)
    except (TypeError, ValueError) as error:
        raise SensembleError(f"{place}: '{sensor.name}' is no array of numbers: {error}") from None
    shape = values.shape
    if by_channel or sensor.name == X:
        values = frames_first(values, None if by_channel else order)
    is_flat = channels and values.ndim in (1, 2) and values.size == len(values) * len(channels)
    if values.shape[1:] != sensor.shape and not is_flat:
        axes = [*map(str, sensor.shape)]
        axes.insert(sensor.name == X and order != "last", "frames")
        axes += [axes.pop(1)] if sensor.name == X and order == "last" else []
        raise SensembleError(f"{place}: '{sensor.name}' has shape {shape}, not {' × '.join(axes)}.")
    values = values.reshape(-1, *sensor.shape)
    return without_padding(values) if sensor.name == X and len(values) else values
