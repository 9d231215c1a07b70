"""`conv-transformer` alternates causal convolutions and transformer blocks, and suits landmarks."""

from typing import Self

import torch.nn.functional as F
from pydantic import PositiveInt, model_validator
from torch import Tensor, nn

from ..batch import Batch
from .base import MODELS, Encoded, Inputs, Model
from .layers import (
    BatchNorm,
    DropRate,
    Padding,
    Patches,
    SelfAttention,
    ready_for_stride,
    require_whole_heads,
)
from .packing import Packing, packing_for


@MODELS.register("conv-transformer")
class ConvTransformer(Model):
    """Causal convolutions alternate with attention, and stand in for a position encoding."""

    replayable = True
    pads = False
    width: PositiveInt = 192
    """Channels of each step."""
    stages: PositiveInt = 2
    """Each ends in a transformer block."""
    convs: PositiveInt = 3
    """Convolution blocks before each stage's transformer block."""
    kernel: PositiveInt = 17
    """Steps that a convolution spans."""
    heads: PositiveInt = 4
    """Of attention. They must divide the width."""
    expand: PositiveInt = 2
    """How many times wider a block is inside."""
    patch: PositiveInt = 1
    """Frames to a step."""
    drop_path: DropRate = 0.2
    """The chance that a clip skips a block, in training."""

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        require_whole_heads(self.width, self.heads)
        return self

    def can_replay(self, padded: bool) -> bool:
        """Clips of several lengths are packed, into a new number of rows each step."""
        return super().can_replay(padded) and not padded

    def build(self, inputs: Inputs, fresh: bool) -> nn.Module:
        return _Network(self, inputs.channels)


class _Network(nn.Module):
    def __init__(self, options: ConvTransformer, channels: int) -> None:
        super().__init__()
        self.stem = Patches(channels, options.width, options.patch, bias=False)
        self.norm = BatchNorm(options.width)
        stage = [_Convolution] * options.convs + [_Attention, _FeedForward]
        self.branches = nn.ModuleList(branch(options) for branch in stage * options.stages)
        self.top = nn.Linear(options.width, 2 * options.width)
        self._drop_path = options.drop_path

    def forward(self, batch: Batch) -> Encoded:
        batch = ready_for_stride(batch, self.stem.frames)
        packing = packing_for(Padding.of(batch).strided(self.stem.frames))
        x = self.norm.of_rows(F.linear(packing.packed(self.stem.cut(batch)), self.stem.weight))
        for branch in self.branches:
            x = packing.residual(x, branch, self._drop_path if self.training else 0.0)
        return Encoded(packing.padded(self.top(x)), self.stem.frames)


class _Convolution(nn.Module):
    def __init__(self, options: ConvTransformer) -> None:
        super().__init__()
        inner = options.expand * options.width
        self.expand, self.project = nn.Linear(options.width, inner), nn.Linear(inner, options.width)
        self.conv = nn.Conv2d(inner, inner, (options.kernel, 1), groups=inner, bias=False)
        self.norm = BatchNorm(inner)
        self.channel_attention = nn.Conv1d(1, 1, 5, padding=2, bias=False)

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        y = self.norm.of_rows(packing.causal(self.conv, F.silu(self.expand(x))))
        gates = self.channel_attention(packing.mean(y)[:, None])[:, 0].sigmoid()
        return self.project(packing.scaled(y, gates))


class _Attention(nn.Module):
    def __init__(self, options: ConvTransformer) -> None:
        super().__init__()
        self.norm = BatchNorm(options.width)
        self.attend = SelfAttention(options.width, options.heads, bias=False)

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        return packing.attended(self.attend, self.norm.of_rows(x))


class _FeedForward(nn.Module):
    def __init__(self, options: ConvTransformer) -> None:
        super().__init__()
        width, inner = options.width, options.expand * options.width
        self.norm = BatchNorm(width)
        self.expand = nn.Linear(width, inner, bias=False)
        self.project = nn.Linear(inner, width, bias=False)

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        return self.project(F.silu(self.expand(self.norm.of_rows(x))))
