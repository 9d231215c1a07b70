"""Builds sensors and clips from one matrix of clips × frames for each named channel."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from ....core.errors import SensembleError, listing
from ...clips import Clip
from ...columns import plain_name
from ...sensors import Sensor
from ..reading import Reading
from .axes import X, without_padding

SensorsAndClips = tuple[list[Sensor], Callable[[], Iterator[Clip]]]


def sensors_and_clips(
    origin: str, channels: Mapping[str, np.ndarray], reading: Reading
) -> SensorsAndClips:
    """Group the channels into sensors by name. A lone channel is `X`, as in the UCR archive."""
    by_name = {plain_name(name): values for name, values in channels.items()}

    def values_of(sensor: Sensor) -> np.ndarray:
        names = list(map(plain_name, sensor.channels)) or list(by_name)
        if lacking := [name for name in names if name not in by_name]:
            raise SensembleError(f"{origin} lacks the training data's channels {listing(lacking)}.")
        if not sensor.channels and (len(names),) != sensor.shape:
            raise SensembleError(f"{origin} has {listing(names)}, and the training data {sensor}.")
        stacked = np.stack([by_name[name] for name in names], axis=-1, dtype=np.float32)
        return stacked.reshape(*stacked.shape[:2], *sensor.shape)

    if reading.sensors is not None:
        sensors = [replace(sensor, dtype="float32") for sensor in reading.sensors]
    elif len(channels) == 1:
        sensors = [Sensor(X, "plain", (1,), rate=reading.schema.rate)]
    else:
        from ..tables.channels import sensors_of, with_gravity  # which need Arrow

        sensors = [
            replace(with_gravity(sensor, values_of, reading.schema), rate=reading.schema.rate)
            for sensor in sensors_of(origin, list(channels), reading.schema)
        ]
    values = {sensor.name: values_of(sensor) for sensor in sensors}

    def clips() -> Iterator[Clip]:
        for parts in zip(*values.values(), strict=True):
            frames = max(len(without_padding(part)) for part in parts)
            yield {name: part[:frames] for name, part in zip(values, parts, strict=True)}

    return sensors, clips
