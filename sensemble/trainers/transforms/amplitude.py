"""These transforms change the values of any kind of sensor, and leave the time axis alone."""

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from ...core.options import Range
from ...data.sensors import Selectors, Sensor
from ..batch import Batch
from ..features.gaps import mean_known
from .base import TRANSFORMS, SensorTransform

Drawn = dict[str, np.ndarray]


@TRANSFORMS.register("channel_scale")
class ChannelScale(SensorTransform):
    """Multiply each channel by a separate random factor."""

    factor: Range[PositiveFloat] = (0.8, 1.2)
    """Each factor is drawn from this range."""

    def draw(self, batch: Batch, rng: np.random.Generator) -> Drawn:
        return {
            sensor.name: rng.uniform(*self.factor, (len(batch), 1, sensor.shape[0]))  # (B, 1, C)
            for sensor in self.sensors(batch)
        }

    def apply(self, batch: Batch, drawn: Drawn) -> Batch:
        return batch.map(
            lambda name, values: values * batch.tensor(drawn[name], values), of=list(drawn)
        )


@TRANSFORMS.register("channel_offset")
class ChannelOffset(SensorTransform):
    """Add a random constant to each channel, with standard deviation `sigma` in its units."""

    sigma: NonNegativeFloat = 0.1

    def draw(self, batch: Batch, rng: np.random.Generator) -> Drawn:
        return {
            sensor.name: rng.normal(0, self.sigma, (len(batch), 1, sensor.shape[0]))  # (B, 1, C)
            for sensor in self.sensors(batch)
        }

    def apply(self, batch: Batch, drawn: Drawn) -> Batch:
        def add(name: str, values: Tensor) -> Tensor:
            return _added(batch, values, batch.tensor(drawn[name], values))

        return batch.map(add, of=list(drawn))


@TRANSFORMS.register("channel_leak")
class ChannelLeak(SensorTransform):
    """Let a plain sensor's channels leak into each other, as the axes of a tilted device do."""

    needs_raw = True
    of: Selectors = ("plain",)
    sigma: NonNegativeFloat = 0.2
    """This is the standard deviation of what a channel receives from all the others together."""

    def sensors(self, batch: Batch) -> list[Sensor]:
        return [sensor for sensor in super().sensors(batch) if sensor.kind == "plain"]

    def draw(self, batch: Batch, rng: np.random.Generator) -> Drawn:
        drawn = {}
        for sensor in self.sensors(batch):
            if (channels := sensor.shape[0]) > 1:
                leaks = rng.normal(
                    0, self.sigma / (channels - 1) ** 0.5, (len(batch), *[channels] * 2)
                )
                drawn[sensor.name] = leaks * (1 - np.eye(channels))  # (B, C, C)
        return drawn

    def apply(self, batch: Batch, drawn: Drawn) -> Batch:
        def leak(name: str, values: Tensor) -> Tensor:
            # Channels are mixed as z-scores, since their units may differ.
            signal = values - mean_known(values, (1,))
            spread = mean_known(signal.square(), (1,)).sqrt()  # (B, T, C) -> (B, 1, C)
            return values + spread * ((signal / spread).nan_to_num(0.0) @ batch.tensor(drawn[name]))

        return batch.map(leak, of=list(drawn))


@TRANSFORMS.register("gain_offset")
class GainOffset(SensorTransform):
    """Add or subtract up to `db`, in the units of the raw data."""

    db: NonNegativeFloat = 3.0

    def draw(self, batch: Batch, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(-self.db, self.db, len(batch))

    def apply(self, batch: Batch, drawn: np.ndarray) -> Batch:
        def add(name: str, values: Tensor) -> Tensor:
            offset = batch.tensor(drawn, values) / batch.spreads.get(name, 1)
            return _added(batch, values, offset)

        return batch.map(add, of=[sensor.name for sensor in self.sensors(batch)])


@TRANSFORMS.register("noise")
class Noise(SensorTransform):
    """Add Gaussian noise at a random signal-to-noise ratio."""

    snr_db: Range[float] = (15.0, 25.0)
    """The ratio is drawn from this range, in decibels."""

    def draw(self, batch: Batch, rng: np.random.Generator) -> tuple[np.ndarray, int]:
        return rng.uniform(*self.snr_db, len(batch)), int(rng.integers(2**32))

    def apply(self, batch: Batch, drawn: tuple[np.ndarray, int]) -> Batch:
        snr_db, seed = drawn
        generator = torch.Generator(batch.device).manual_seed(seed)
        level = 10 ** (-snr_db[:, None] / 20) * batch.recorded  # (B, T)

        def add_noise(_: str, values: Tensor) -> Tensor:
            # Raw values are centred first, because a channel's mean is not signal.
            signal = values if batch.spreads else values - values.nanmean(dim=1, keepdim=True)
            energy = signal.square().nansum(tuple(range(1, values.ndim)), keepdim=True)
            cells = batch.recorded.sum(axis=1) * values[0, 0].numel()
            strength = (energy / batch.tensor(cells, values)).sqrt() * batch.tensor(level, values)
            noise = torch.randn(values.shape, generator=generator, device=values.device)
            return values + strength * noise

        return batch.map(add_noise, of=[sensor.name for sensor in self.sensors(batch)])


def _added(batch: Batch, values: Tensor, offset: Tensor) -> Tensor:
    """Add the offset, but leave padding, masked frames and missing sensors blank."""
    is_present = values.abs().sum(tuple(range(1, values.ndim)), keepdim=True) != 0
    offset = offset * is_present
    if not batch.recorded.all():
        offset = offset * batch.tensor(batch.recorded, values)
    return values + offset
