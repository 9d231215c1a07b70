"""`rocket` uses random convolutions, after MiniRocket and Hydra (Dempster, Schmidt and Webb)."""

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from ..batch import Batch
from .base import MODELS, Inputs
from .frozen import DilatedModel, FixedFeatures, random_mixes, visited

_TAPS = 9
_RIVALS = 4
_STEEPNESS = 10
_FAINTEST = 1e-3
"""Responses below this, in standard deviations of the data, may be rounding errors."""
_FEW_CHANNELS = 8


@MODELS.register("rocket")
class Rocket(DilatedModel):
    """The kernels learn nothing. A ridge regression on how they respond is solved in one go."""

    groups: PositiveInt = 64
    """Random mixes of a few channels, for each dilation. Four rival kernels read each mix."""
    moments: PositiveInt = 3
    """Cosines that responses are pooled by. The first is flat, and the others tell when."""
    gain: NonNegativeFloat = 0.0
    """Above 0, each mix is scaled to responses of this mean size, so that faint detail counts."""

    def build_features(self, inputs: Inputs) -> FixedFeatures:
        return RandomKernels(self, inputs)


class RandomKernels(FixedFeatures):
    """This network pools the responses of fixed random kernels over time."""

    def __init__(self, options: Rocket, inputs: Inputs) -> None:
        super().__init__()
        self._moments, self._gain = options.moments, options.gain
        scales = options.dilations_and_strides(_TAPS, inputs)
        self.banks = nn.ModuleList(
            _Bank(inputs.channels, options.groups, *scale) for scale in scales
        )

    def draw(self, batch: Batch) -> None:
        """Set each kernel's threshold to a random quantile of its responses to these clips."""
        x = batch.flat()
        for bank in self.banks:
            assert isinstance(bank, _Bank)
            places = visited(batch.frames, bank.stride, torch.device("cpu")).numpy()
            real = batch.tensor(np.flatnonzero(places < batch.lengths[:, None]))
            responses = bank.respond(x).flatten(0, 1).index_select(0, real)
            if self._gain:
                scale = self._gain / (responses.abs().mean(dim=(0, 1)) + _FAINTEST)
                bank.mix *= scale
                responses *= scale
            responses = responses.flatten(1)
            drawn = torch.randint(len(responses), (1, responses.shape[1]), device=batch.device)
            bank.thresholds.copy_(responses.gather(0, drawn).view_as(bank.thresholds))

    def features(self, batch: Batch) -> Tensor:
        x, lengths = batch.flat(), batch.device_lengths[:, None, None].double()
        middles = torch.arange(x.shape[1], dtype=lengths.dtype, device=x.device) + 0.5
        moments = torch.arange(self._moments, device=x.device)[:, None]
        cosines = (moments * (torch.pi * middles / lengths)).cos()  # (B, moments, T)
        pooling = (cosines * batch.mask[:, None]).float()
        return torch.cat([bank(x, pooling) for bank in self.banks], dim=1)


class _Bank(nn.Module):
    mix: Tensor
    kernels: Tensor
    thresholds: Tensor

    def __init__(self, channels: int, groups: int, dilation: int, stride: int) -> None:
        super().__init__()
        self._dilation, self.stride = dilation, stride
        self.register_buffer("mix", random_mixes(channels, groups))
        kernels = torch.randn(_RIVALS * groups, 1, _TAPS, 1)
        kernels -= kernels.mean(dim=2, keepdim=True)
        self.register_buffer("kernels", F.normalize(kernels, dim=2))
        self.register_buffer("thresholds", torch.zeros(_RIVALS, groups))

    def respond(self, x: Tensor) -> Tensor:
        """Apply every kernel at S steps: (B, T, C) -> (B, S, rivals, groups)."""
        if x.shape[2] <= _FEW_CHANNELS or self.stride > 1:
            return self._by_one_product(x)
        picture = (x @ self.mix).repeat(1, 1, _RIVALS)[:, :, None].permute(0, 3, 1, 2)
        responses = F.conv2d(
            picture,
            self.kernels,
            padding=(_TAPS // 2 * self._dilation, 0),
            dilation=(self._dilation, 1),
            groups=len(self.kernels),
        )
        return responses.permute(0, 2, 3, 1).flatten(2).unflatten(2, (_RIVALS, -1))

    def _by_one_product(self, x: Tensor) -> Tensor:
        reach, device = _TAPS // 2 * self._dilation, x.device
        starts = visited(x.shape[1], self.stride, device)
        taps = self._dilation * torch.arange(_TAPS, device=device)
        padded = F.pad(x, (0, 0, reach, reach + 2 * self.stride))
        pieces = padded[:, starts[:, None] + taps]  # (B, S, taps, C)
        weights = self.kernels[:, 0, :, 0].T[:, None] * self.mix.repeat(1, _RIVALS)
        return (pieces.flatten(2) @ weights.flatten(0, 1)).unflatten(2, (_RIVALS, -1))

    def forward(self, x: Tensor, pooling: Tensor) -> Tensor:
        """How often each kernel is above its threshold, and how often it beats its rivals.

        The steps are steep ramps, so that a rounding error cannot flip a count.
        """
        responses, edge = self.respond(x), 1 / _STEEPNESS
        places = visited(x.shape[1], self.stride, x.device)
        pooling = F.pad(pooling, (0, 2 * self.stride))[:, :, places]
        pooling = _STEEPNESS * pooling / pooling[:, :1].sum(dim=2, keepdim=True)
        wins = (responses - responses.amax(dim=2, keepdim=True)).clamp_(min=-edge)
        above = responses.sub_(self.thresholds).clamp_(-edge, edge)
        return torch.cat([(pooling @ ramp.flatten(2)).flatten(1) for ramp in (above, wins)], dim=1)
