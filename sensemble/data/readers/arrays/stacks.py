"""Reads arrays that have one entry for each clip: `X`, `y`, and others such as `subject`."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ....core import limits
from ....core.errors import SensembleError, listing
from ...clips import Clip
from ...columns import LABEL_NAMES, as_text, find_column, plain_name
from ...folds.subjects import group_kind, is_sure_subject
from ...sensors import Sensor
from ...source import Source
from ..reading import Reading
from .axes import Array, Arrays, X, frames_first, require_channels_first, without_padding
from .by_channel import SensorsAndClips, sensors_and_clips

_SPLIT = re.compile(
    r"(?P<before>train|test)_?(?P<rest>.+)|(?P<name>.+?)_?(?P<after>train|test)", re.I
)


def by_split(arrays: Arrays) -> dict[str, dict[str, Array]]:
    """Sort arrays such as `X_train` and `test_y` by their split, under their bare names."""
    splits: dict[str, dict[str, Array]] = {}
    for name, values in arrays.items():
        if parts := _SPLIT.fullmatch(name):
            split = (parts["before"] or parts["after"]).lower()
            splits.setdefault(split, {})[parts["rest"] or parts["name"]] = values
    has_x = X.lower() in map(plain_name, arrays)
    return {"train": dict(arrays)} if has_x or not splits else splits


def has_labels(arrays: Arrays, reading: Reading) -> bool:
    """Return whether the arrays are many clips with a label each, and not one recording."""
    arrays = next(iter(by_split(arrays).values()))
    names = ["y", *LABEL_NAMES] if reading.keys.label is None else [reading.keys.label]
    label, values = find_column("", arrays, None, names), _values_key("", arrays)
    if label is None or values is None or arrays[label].shape[:1] != arrays[values].shape[:1]:
        return False
    return len(arrays[values].shape) != 2 or not (reading.is_continuous or reading.files.columns)


def read_stack(origin: str, arrays: Arrays, reading: Reading) -> Source:
    """Read the labels and other per-sample arrays now, and stream `X` one clip at a time."""
    splits = by_split(arrays)
    if len(splits) == 1 or reading.prefers_test_clips:
        source = _read_split(origin, splits.get("test") or splits["train"], reading)
    else:
        train = _read_split(origin, splits["train"], reading)
        source = replace(train, test=_read_split(origin, splits["test"], reading.for_test(train)))
    is_split = any(map(_SPLIT.fullmatch, arrays)) and X.lower() not in map(plain_name, arrays)
    if others := [name for name in arrays if is_split and not _SPLIT.fullmatch(name)]:
        note = f"Passed over the arrays {listing(others)}, which are of neither train nor test."
        return replace(source, notes=[note])
    return source


def describe_x(origin: object, shape: tuple[int, ...], dtype: np.dtype, reading: Reading) -> Sensor:
    """Validate the shape and dtype of an array `X`, and describe it as a sensor."""
    if len(shape) not in (2, 3, 4) or 0 in shape:
        raise SensembleError(
            f"{origin}: X has shape {shape}. It must be samples × time, samples × channels × time, "
            "or samples × channels × time × bins."
        )
    if dtype.kind not in "biuf":
        raise SensembleError(
            f"{origin}: X holds {dtype.name} values. It needs real numbers, such as "
            "magnitudes in dB."
        )
    limits.CLIPS.check(shape[0], origin)
    limits.VALUES_PER_CLIP.check(math.prod(shape[1:]), origin)
    frame = frames_first(np.broadcast_to(0, shape[1:]), reading.files.channels).shape[1:]
    stored = dtype.name if dtype.itemsize <= 2 else "float32"
    return Sensor(X, "map" if frame[1:] else "plain", frame, stored)


def must_check_axes(reading: Reading) -> bool:
    """Return whether neither the user nor the training data has settled the order of the axes."""
    return not (reading.files.channels or reading.sensors or reading.keys.has_legacy_rules)


def is_one_hot(values: np.ndarray) -> bool:
    """Return whether each row of a matrix holds a single 1 among zeros."""
    is_matrix = values.ndim == 2 and values.shape[1] > 1 and values.dtype.kind in "biuf"
    return is_matrix and bool(np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all())


def _values_key(origin: str, arrays: Arrays) -> str | None:
    """Find `X`, or else the only array with the most axes."""
    most = max((len(values.shape) for values in arrays.values()), default=0)
    deepest = [name for name, values in arrays.items() if len(values.shape) == most > 1]
    return find_column(origin, arrays, None, [X, *deepest[: len(deepest) == 1]])


def _read_split(origin: str, arrays: dict[str, Array], reading: Reading) -> Source:
    keys = reading.keys.find(origin, [name for name in arrays if plain_name(name) != "x"])
    signals = {name: values for name, values in arrays.items() if name != keys.label}
    if key := _values_key(origin, signals):
        if reading.sensors and _is_one_clip(arrays[key], reading.sensors[0]):
            arrays[key] = np.asarray(arrays[key])[None]
        count = arrays[key].shape[0] if arrays[key].shape else 0
        sensors, clips = _from_x(origin, arrays.pop(key), reading)
    elif len(shapes := {a.shape for a in signals.values() if math.prod(a.shape[1:]) > 1}) == 1 and (
        len(shape := shapes.pop()) == 2
    ):
        count = shape[0]
        channels = {
            name: np.asarray(arrays.pop(name)) for name in signals if signals[name].shape == shape
        }
        sensors, clips = sensors_and_clips(origin, channels, reading)
    else:
        shown = listing(f"{name} {values.shape}" for name, values in arrays.items())
        raise SensembleError(
            f"{origin} has no array 'X', only: {shown}. "
            "Save it with np.savez(path, X=clips, y=labels)."
        )
    columns = {}
    for name, values in arrays.items():
        kind = None if keys.legacy_rules else group_kind(name)
        if values.shape in ((count,), (count, 1)):
            columns[name] = as_text(np.asarray(values).ravel())
        elif kind and math.prod(values.shape) == 1:  # a file for each subject or session
            columns[name] = as_text(np.asarray(values).ravel()) * count
        elif name == keys.label and values.shape[:1] == (count,) and is_one_hot(np.asarray(values)):
            columns[name] = as_text(np.asarray(values).argmax(axis=1))
        elif name in (keys.label, keys.id) or is_sure_subject(name):
            raise SensembleError(
                f"{origin}: '{name}' has shape {values.shape}, but X has {count} samples. "
                "It needs one value a sample, such as the argmax of each row of scores."
            )
    return Source(
        origin=origin,
        ids=[str(row) for row in range(count)] if keys.id is None else columns.pop(keys.id),
        labels=None if keys.label is None else columns.pop(keys.label),
        sensors=sensors,
        clips=clips,
        columns=columns,
        keys=keys,
    )


def _is_one_clip(values: Array, sensor: Sensor) -> bool:
    """Return whether an array to predict lacks the axis of samples that the training data had."""
    return sensor.shape != (1,) and len(values.shape) == len(sensor.shape) + 1


def _from_x(origin: str, values: Array, reading: Reading) -> SensorsAndClips:
    first = np.asarray(next(iter(values), ())) if values.shape and values.dtype.hasobject else None
    if first is None:
        sensor = describe_x(origin, values.shape, values.dtype, reading)
    else:  # MATLAB's cells, each with a clip of its own length
        sensor = describe_x(origin, (values.shape[0], *first.shape), first.dtype, reading)
    if must_check_axes(reading):
        require_channels_first(origin, values)

    def clips() -> Iterator[Clip]:
        for row, sample in enumerate(values):
            if (frames := frames_first(np.asarray(sample), reading.files.channels)).shape[
                1:
            ] != sensor.shape:
                raise SensembleError(f"{origin}: clip {row} has other channels than the first.")
            yield {X: without_padding(frames)}

    return [sensor], clips
