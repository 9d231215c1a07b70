"""Each channel is standardised here, after which missing values are 0."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import torch
from torch import Tensor, nn

from ...data.sensors import Sensor
from ..batch import Batch
from .gaps import mean_known

Mode = Literal["clip", "train", "none"]
REST = "rest"


class Standardizer(nn.Module):
    """Z-scores each channel. The statistics are buffers, so they are saved with the model."""

    def __init__(self, modes: Mode | Mapping[str, Mode], sensors: Sequence[Sensor]) -> None:
        super().__init__()
        self._modes = [_mode_of(sensor, modes) for sensor in sensors]
        for number, sensor in enumerate(sensors):
            cells = [1 if _is_picture(sensor) else size for size in sensor.shape[1:]]
            self.register_buffer(f"mean_{number}", torch.zeros(1, 1, sensor.shape[0], *cells))
            self.register_buffer(f"spread_{number}", torch.ones(1, 1, sensor.shape[0], *cells))

    def fit(self, batches: Iterable[Batch]) -> None:
        """Learn the statistics of the sensors whose mode is `train`."""
        fitted = [number for number, mode in enumerate(self._modes) if mode == "train"]
        sums: dict[int, Tensor] = {}
        for batch in batches if fitted else ():
            sensors = list(batch.layout.values())
            for number in fitted:
                values = batch.sensors[sensors[number].name].double()
                powers = torch.stack([(~values.isnan()).double(), values, values.square()])
                axes = [1, *(axis + 1 for axis in _within_a_clip(sensors[number]))]
                sums[number] = powers.nansum(axes, keepdim=True) + sums.get(number, 0)
        for number, (count, total, squares) in sums.items():
            mean, power = total / count.clamp(min=1), squares / count.clamp(min=1)
            self.get_buffer(f"mean_{number}").copy_(mean)
            self.get_buffer(f"spread_{number}").copy_((power - mean.square()).clamp(min=0).sqrt())

    def forward(self, batch: Batch) -> Batch:
        sensors, spreads = {}, {}
        for name, (mean, spread) in self.statistics(batch).items():
            sensors[name] = (batch.sensors[name] - mean).div_(spread).nan_to_num_(0.0)
            spreads[name] = spread.expand(batch.lengths.shape[0], *spread.shape[1:])
        return replace(batch, sensors=sensors, spreads=spreads)

    def statistics(self, batch: Batch) -> dict[str, tuple[Tensor, Tensor]]:
        """Return each sensor's mean and standard deviation, which broadcast over its values."""
        statistics = {}
        for number, (name, values) in enumerate(batch.sensors.items()):
            if self._modes[number] == "clip":
                axes = _within_a_clip(batch.layout[name])
                mean = mean_known(values, axes)
                spread = mean_known((values - mean).square(), axes).sqrt()
            else:
                mean, spread = (self.get_buffer(f"{part}_{number}") for part in ("mean", "spread"))
            # A constant channel has only rounding error for a spread; do not blow that up.
            statistics[name] = mean, torch.where(spread > 1e-6 * mean.abs(), spread, 1.0)
        return statistics


def _mode_of(sensor: Sensor, modes: Mode | Mapping[str, Mode]) -> Mode:
    """The first entry that names the sensor, or else the sensor that it was derived from."""
    if not isinstance(modes, Mapping):
        return modes
    selectors = [selector for selector in modes if selector != REST]
    named = (
        modes[key]
        for candidate in (sensor, sensor.recorded)
        for key in selectors
        if candidate.matches(key)
    )
    return next(named, modes.get(REST, "train"))


def _is_picture(sensor: Sensor) -> bool:
    """Whether the cells of a channel share their statistics."""
    return sensor.kind in ("map", "grid")


def _within_a_clip(sensor: Sensor) -> tuple[int, ...]:
    return (1, *range(3, 2 + len(sensor.shape))) if _is_picture(sensor) else (1,)
