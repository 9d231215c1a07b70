"""`conv1d` is a small convolutional network over time, and the first model to try."""

import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor, nn

from ..batch import Batch
from .base import MODELS, Encoded, Inputs, Model
from .layers import BatchNorm, Conv, DropPath, DropRate, Padding, Patches

_COSINES = 4


@MODELS.register("conv1d")
class Conv1d(Model):
    """Each residual block applies a long depthwise convolution and mixes the channels."""

    replayable = True
    width: PositiveInt = 64
    """Channels of each step."""
    depth: PositiveInt = 4
    """Blocks."""
    kernel: PositiveInt = 17
    """Steps that a convolution spans."""
    patch: PositiveInt = 1
    """Frames to a step."""
    drop_path: DropRate = 0.0
    """The chance that a clip skips a block, in training."""
    timed: bool = False
    """Tell each step how far through its clip it lies."""

    def build(self, inputs: Inputs, fresh: bool) -> nn.Module:
        return _Network(self, inputs.channels)


class _Network(nn.Module):
    def __init__(self, options: Conv1d, channels: int) -> None:
        super().__init__()
        self.stem = Patches(channels, options.width, options.patch, bias=False)
        self.norm = BatchNorm(options.width)
        self.clock = nn.Linear(_COSINES, options.width, bias=False) if options.timed else None
        self.blocks = nn.ModuleList(_Block(options) for _ in range(options.depth))
        self.top = nn.Linear(options.width, 2 * options.width)

    def forward(self, batch: Batch) -> Encoded:
        x, padding = self.stem(batch)
        x = self.norm(x, padding)
        if self.clock is not None:
            middles = torch.arange(padding.steps, device=x.device) + 0.5
            progress = middles[:, None] / padding.device_lengths[:, None, None]  # (B, T, 1)
            frequencies = torch.pi * torch.arange(1, _COSINES + 1, device=x.device)
            x = x + self.clock((progress * frequencies).cos())
        for block in self.blocks:
            x = block(x, padding)
        return Encoded(F.relu(self.top(x)), self.stem.frames)


class _Block(nn.Module):
    def __init__(self, options: Conv1d) -> None:
        super().__init__()
        width = options.width
        self.mix_in, self.mix_out = nn.Linear(width, width), nn.Linear(width, width)
        self.conv = Conv(width, width, options.kernel, depthwise=True)
        self.norm = BatchNorm(width)
        self.drop = DropPath(options.drop_path)

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        y = self.norm(self.conv(F.relu(self.mix_in(x)), padding), padding)
        return x + self.drop(self.mix_out(F.relu(y)))
