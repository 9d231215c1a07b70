"""`rocket` uses random convolutions, after MiniRocket and Hydra (Dempster, Schmidt and Webb)."""

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor, nn

from ..batch import Batch
from ..optim.ridge import RidgeSolver
from .base import MODELS, Inputs, Model
from .layers import Padding

_TAPS = 9
_RIVALS = 4
_MOST_MIXED = 16


@MODELS.register("rocket")
class Rocket(Model):
    """The kernels learn nothing. A ridge regression on how they respond is solved in one go."""

    has_embedding = False
    groups: PositiveInt = 64
    """Random mixes of a few channels, for each dilation. Four rival kernels read each mix."""
    dilations: PositiveInt = 5
    """From 1 up to the one whose kernels span the whole clip, or 64 frames if lengths vary."""
    moments: PositiveInt = 3
    """Cosines that responses are pooled by. The first is flat, and the others tell when."""

    def build(self, inputs: Inputs, fresh: bool) -> nn.Module:
        return RandomKernels(self, inputs.channels, inputs.frames or 64)

    def build_solver(self) -> RidgeSolver:
        """Draw the kernels' thresholds, then fit the head by ridge regression."""
        return RidgeSolver(initialise=RandomKernels.draw_thresholds)


class RandomKernels(nn.Module):
    """This network pools the responses of fixed random kernels over time."""

    def __init__(self, options: Rocket, channels: int, frames: int) -> None:
        super().__init__()
        self._moments = options.moments
        dilations = np.geomspace(1, max(1, frames / (_TAPS - 1)), options.dilations)
        self.banks = nn.ModuleList(
            _Bank(channels, options.groups, round(dilation)) for dilation in dilations
        )

    def draw_thresholds(self, batch: Batch) -> None:
        """Set each kernel's threshold to a random quantile of its responses to these clips."""
        real = Padding.of(batch).real
        for bank in self.banks:
            assert isinstance(bank, _Bank)
            responses = real.collect(bank.respond(batch.flat()).flatten(0, 1)).flatten(1)
            places = torch.randint(len(responses), (1, responses.shape[1]), device=batch.device)
            bank.thresholds.copy_(responses.gather(0, places).view_as(bank.thresholds))

    def forward(self, batch: Batch) -> Tensor:
        x, lengths = batch.flat(), batch.device_lengths[:, None, None].double()
        middles = torch.arange(x.shape[1], dtype=lengths.dtype, device=x.device) + 0.5
        moments = torch.arange(self._moments, device=x.device)[:, None]
        cosines = (moments * (torch.pi * middles / lengths)).cos()  # (B, moments, T)
        pooling = (cosines * batch.mask[:, None] / lengths).float()
        return torch.cat([bank(x, pooling) for bank in self.banks], dim=1)


class _Bank(nn.Module):
    mix: Tensor
    kernels: Tensor
    thresholds: Tensor

    def __init__(self, channels: int, groups: int, dilation: int) -> None:
        super().__init__()
        self._dilation = dilation
        counts = (min(channels, _MOST_MIXED) + 1) ** torch.rand(groups)
        mix = torch.randn(channels, groups)
        mix *= torch.rand(channels, groups).argsort(dim=0) < counts.long()
        kernels = torch.randn(_RIVALS * groups, 1, _TAPS, 1)
        kernels -= kernels.mean(dim=2, keepdim=True)
        self.register_buffer("mix", F.normalize(mix, dim=0))
        self.register_buffer("kernels", F.normalize(kernels, dim=2))
        self.register_buffer("thresholds", torch.zeros(_RIVALS, groups))

    def respond(self, x: Tensor) -> Tensor:
        """Apply every kernel: (B, T, C) -> (B, T, rivals, groups)."""
        picture = (x @ self.mix).repeat(1, 1, _RIVALS)[:, :, None].permute(0, 3, 1, 2)
        responses = F.conv2d(
            picture,
            self.kernels,
            padding=(_TAPS // 2 * self._dilation, 0),
            dilation=(self._dilation, 1),
            groups=len(self.kernels),
        )
        return responses.permute(0, 2, 3, 1).reshape(*x.shape[:2], _RIVALS, -1)

    def forward(self, x: Tensor, pooling: Tensor) -> Tensor:
        """How often each kernel is above its threshold, and how often it beats its rivals.

        The steps are steep ramps, so that a rounding error cannot flip a count.
        """
        responses = self.respond(x)
        above = (responses - self.thresholds).mul_(10).clamp_(-1, 1)
        wins = (responses - responses.amax(dim=2, keepdim=True)).mul_(10).clamp_(min=-1)
        return torch.cat([(pooling @ ramp.flatten(2)).flatten(1) for ramp in (above, wins)], dim=1)
