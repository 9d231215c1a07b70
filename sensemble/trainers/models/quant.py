"""`quant` takes quantiles over intervals, after QUANT (Dempster, Schmidt and Webb)."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor

from ..batch import Batch
from .base import MODELS, Inputs
from .frozen import FixedFeatures, FrozenModel

_FRAMES_A_QUANTILE = 4
_SIGNALS = 4
_SMOOTHING = 5


@MODELS.register("quant")
class Quant(FrozenModel):
    """It reads each channel, its first and second differences, and its spectrum."""

    needs_one_length = True
    classifier: Literal["ridge", "trees"] = "trees"
    """What is fitted on the quantiles: a ridge regression, or extremely randomised trees."""
    depth: PositiveInt = 6
    """The intervals are the whole clip, its halves, its quarters and so on, to so many levels."""
    most_features: PositiveInt = 8000
    """Long or wide clips get fewer quantiles and levels, to stay near this number."""

    def build_features(self, inputs: Inputs) -> FixedFeatures:
        return _Quantiles(self, inputs.channels)


class _Quantiles(FixedFeatures):
    def __init__(self, options: Quant, channels: int) -> None:
        super().__init__()
        self._each = options.most_features / (_SIGNALS * channels)  # for a signal of one channel
        self._depth = min(options.depth, max(1, int(math.log2(max(self._each / 4, 1)))))

    def features(self, batch: Batch) -> Tensor:
        x = batch.flat().mT  # (B, C, T)
        first = _difference(x)
        edged = F.pad(first, (_SMOOTHING // 2,) * 2, "replicate")
        # In single precision, a spectrum's rounding errors would depend on the batch.
        spectrum = torch.fft.rfft(x.double()).abs().float()
        signals = x, F.avg_pool1d(edged, _SMOOTHING, 1), _difference(first), spectrum
        levels = range(self._depth)
        return torch.cat([self._level(signal, level) for signal in signals for level in levels], 1)

    def _level(self, signal: Tensor, level: int) -> Tensor:
        """Take intervals that overlap by half. Every other quantile is relative to the mean."""
        frames, count = signal.shape[2], 2 ** (level + 1) - 1
        size = max(frames >> level, 1)
        starts = torch.linspace(0, frames - size, min(count, frames)).round().long()
        intervals = signal[:, :, (starts[:, None] + torch.arange(size)).to(signal.device)]
        most = math.ceil(self._each / self._depth / count)
        quantiles = min(math.ceil(size / _FRAMES_A_QUANTILE), most)
        ranks = (
            torch.linspace(0, size - 1, quantiles) if quantiles > 1 else torch.tensor([size / 2])
        )
        values = intervals.sort(dim=3).values[..., ranks.long().to(signal.device)]
        is_relative = torch.arange(quantiles, device=signal.device) % 2
        return (values - is_relative * intervals.mean(dim=3, keepdim=True)).flatten(1)


def _difference(x: Tensor) -> Tensor:
    return x.diff(dim=2) if x.shape[2] > 1 else x
