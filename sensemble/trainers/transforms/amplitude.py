"""Transforms of the values themselves, for sensors of any kind."""

from abc import abstractmethod

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from sensemble.core.options import Probability, Range
from sensemble.trainers.batch import Batch
from sensemble.trainers.transforms.base import TRANSFORMS, Transform


class ChannelGain(Transform):
    @abstractmethod
    def gains(self, clips: int, channels: int, rng: np.random.Generator) -> np.ndarray:
        """clips × channels."""

    def draw(self, batch: Batch, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return {
            name: self.gains(len(batch), values.shape[2], rng)
            for name, values in batch.sensors.items()
        }

    def apply(self, batch: Batch, drawn: dict[str, np.ndarray]) -> Batch:
        return batch.map(lambda name, values: values * batch.tensor(drawn[name][:, None], values))


@TRANSFORMS.register("channel_drop")
class ChannelDrop(ChannelGain):
    """Blank each channel with probability `p`, but never all of a sensor's."""

    p: Probability = 0.15

    def gains(self, clips: int, channels: int, rng: np.random.Generator) -> np.ndarray:
        luck = rng.random((clips, channels))
        return (luck >= self.p) | (luck == luck.max(axis=1, keepdims=True))


@TRANSFORMS.register("channel_scale")
class ChannelScale(ChannelGain):
    """Multiply each channel by its own factor."""

    factor: Range[PositiveFloat] = (0.8, 1.2)

    def gains(self, clips: int, channels: int, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(*self.factor, (clips, channels))


@TRANSFORMS.register("gain_offset")
class GainOffset(Transform):
    """Add or subtract up to `db`, in the units of the raw data."""

    db: NonNegativeFloat = 3.0

    def draw(self, batch: Batch, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(-self.db, self.db, len(batch))

    def apply(self, batch: Batch, drawn: np.ndarray) -> Batch:
        offset = drawn[:, None] * batch.recorded
        return batch.map(
            lambda name, values: values + batch.tensor(offset, values) / batch.spreads[name]
        )


@TRANSFORMS.register("noise")
class Noise(Transform):
    """Add Gaussian noise at a random signal-to-noise ratio."""

    snr_db: Range[float] = (15.0, 25.0)

    def draw(self, batch: Batch, rng: np.random.Generator) -> tuple[np.ndarray, int]:
        return rng.uniform(*self.snr_db, len(batch)), int(rng.integers(2**32))

    def apply(self, batch: Batch, drawn: tuple[np.ndarray, int]) -> Batch:
        snr_db, seed = drawn
        generator = torch.Generator(batch.device).manual_seed(seed)
        level = 10 ** (-snr_db[:, None] / 20) * batch.recorded

        def add_noise(_: str, values: Tensor) -> Tensor:
            energy = values.square().sum(tuple(range(1, values.ndim)), keepdim=True)
            cells = batch.recorded.sum(axis=1) * values[0, 0].numel()
            strength = (energy / batch.tensor(cells, values)).sqrt() * batch.tensor(level, values)
            noise = torch.randn(values.shape, generator=generator, device=values.device)
            return values + strength * noise

        return batch.map(add_noise)
