"""MixUp, and CutMix along time, mix each clip with its neighbour in the shuffled batch."""

from dataclasses import replace
from typing import Self

import numpy as np
import torch
from pydantic import PositiveFloat, model_validator
from torch import Tensor

from ...core.options import Options, Probability
from ..batch import Batch


class Mixing(Options):
    """These options say how often, and how strongly, batches get MixUp or CutMix."""

    mixup: Probability = 0.0
    """This share of the batches gets MixUp."""
    cutmix: Probability = 0.0
    """This share of the batches gets CutMix. Those that get neither stay unmixed."""
    mixup_alpha: PositiveFloat = 0.4
    """MixUp's weight is drawn from Beta(alpha, alpha). Near 0, one clip dominates."""
    cutmix_alpha: PositiveFloat = 1.0
    """The share of its frames that a clip keeps in CutMix is drawn from Beta(alpha, alpha)."""

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.mixup + self.cutmix > 1 + 1e-9:
            raise ValueError(
                "mixup and cutmix are shares of the batches, so they add up to at most 1."
            )
        return self

    def __call__(self, batch: Batch, rng: np.random.Generator) -> tuple[Batch, np.ndarray]:
        """Return the mixed batch, and the (B,) weight of each original clip in its mix."""
        uniform = rng.random()
        if uniform < self.mixup:
            return mixup(batch, rng.beta(self.mixup_alpha, self.mixup_alpha))
        if uniform < self.mixup + self.cutmix:
            return cutmix(batch, rng.beta(self.cutmix_alpha, self.cutmix_alpha), rng)
        return batch, np.ones(len(batch))


def mixup(batch: Batch, share: float) -> tuple[Batch, np.ndarray]:
    """Blend each clip, at weight `share`, with its partner. Frame labels are the heavier one's."""
    mixed = replace(
        batch.map(lambda _, values: torch.lerp(values.roll(1, 0), values, share)),
        lengths=np.maximum(batch.lengths, partner(batch.lengths)),
        recorded=batch.recorded | partner(batch.recorded),
        annotations={
            name: codes if share >= 0.5 else partner(codes)
            for name, codes in batch.annotations.items()
        },
    )
    return mixed, np.full(len(batch), share)


def cutmix(batch: Batch, share: float, rng: np.random.Generator) -> tuple[Batch, np.ndarray]:
    """Replace a band of each clip's frames by its partner's. Returned shares count whole frames."""
    shared = np.minimum(batch.lengths, partner(batch.lengths))
    width = np.minimum(np.floor(batch.lengths * (1 - share)).astype(np.int64), shared)
    start = rng.integers(0, shared - width, endpoint=True)
    frame = np.arange(batch.frames)
    band = (frame >= start[:, None]) & (frame < (start + width)[:, None])  # (B, T)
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
    """Return, for each clip, the entry of the clip that it is mixed with: the one before it."""
    return np.roll(array, 1, axis=0)
