"""MixUp, and CutMix of a band of time. Each clip mixes with its neighbour in the shuffled batch."""

from dataclasses import replace
from typing import Self

import numpy as np
import torch
from pydantic import PositiveFloat, model_validator
from torch import Tensor

from ...core.options import Options, Probability
from ..batch import Batch


class Mixing(Options):
    mixup: Probability = 0.0
    """The share of batches that get MixUp."""
    cutmix: Probability = 0.0
    """The share of batches that get CutMix. The rest stay clean."""
    mixup_alpha: PositiveFloat = 0.4
    """Of the Beta distribution that the mix is drawn from. Near 0, one clip dominates."""
    cutmix_alpha: PositiveFloat = 1.0
    """The same, for the share of a clip's frames that stay its own."""

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.mixup + self.cutmix > 1 + 1e-9:
            raise ValueError(
                "mixup and cutmix are shares of the batches, so they add up to at most 1."
            )
        return self

    def __call__(self, batch: Batch, rng: np.random.Generator) -> tuple[Batch, np.ndarray]:
        """The mixed batch, and each clip's share of its own row."""
        luck = rng.random()
        if luck < self.mixup:
            return mixup(batch, rng.beta(self.mixup_alpha, self.mixup_alpha))
        if luck < self.mixup + self.cutmix:
            return cutmix(batch, rng.beta(self.cutmix_alpha, self.cutmix_alpha), rng)
        return batch, np.ones(len(batch))


def mixup(batch: Batch, own: float) -> tuple[Batch, np.ndarray]:
    """Each frame keeps the annotations of the clip that makes up most of it."""
    mixed = replace(
        batch.map(lambda _, values: torch.lerp(values.roll(1, 0), values, own)),
        lengths=np.maximum(batch.lengths, partner(batch.lengths)),
        recorded=batch.recorded | partner(batch.recorded),
        annotations={
            name: codes if own >= 0.5 else partner(codes)
            for name, codes in batch.annotations.items()
        },
    )
    return mixed, np.full(len(batch), own)


def cutmix(batch: Batch, own: float, rng: np.random.Generator) -> tuple[Batch, np.ndarray]:
    """The shares count whole frames, so they differ a little from `own`."""
    shared = np.minimum(batch.lengths, partner(batch.lengths))
    width = np.minimum(np.floor(batch.lengths * (1 - own)).astype(np.int64), shared)
    start = rng.integers(0, shared - width, endpoint=True)
    frame = np.arange(batch.frames)
    band = (frame >= start[:, None]) & (frame < (start + width)[:, None])
    in_band = batch.tensor(band)

    def swapped(_: str, values: Tensor) -> Tensor:
        return values.roll(1, 0).where(in_band.view(band.shape + (1,) * (values.ndim - 2)), values)

    mixed = replace(
        batch.map(swapped),
        recorded=np.where(band, partner(batch.recorded), batch.recorded),
        annotations={
            name: np.where(band, partner(codes), codes) for name, codes in batch.annotations.items()
        },
    )
    return mixed, 1 - width / batch.lengths


def partner(array: np.ndarray) -> np.ndarray:
    return np.roll(array, 1, axis=0)
