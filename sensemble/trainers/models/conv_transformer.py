"""Causal convolution blocks with a transformer block after every few: the landmark model."""

from typing import Self

import torch.nn.functional as F
from pydantic import PositiveInt, model_validator
from torch import Tensor, nn

from sensemble.trainers.batch import Batch
from sensemble.trainers.models.base import MODELS, Encoded, Inputs, Model
from sensemble.trainers.models.layers import (
    BatchNorm,
    Conv,
    DropPath,
    DropRate,
    Padding,
    Patches,
    SelfAttention,
    require_whole_heads,
)


@MODELS.register("conv-transformer")
class ConvTransformer(Model):
    """It has no position encoding: the convolutions carry the order."""

    width: PositiveInt = 192
    stages: PositiveInt = 2
    convs: PositiveInt = 3
    """Convolution blocks before each stage's transformer block."""
    kernel: PositiveInt = 17
    heads: PositiveInt = 4
    expand: PositiveInt = 2
    patch: PositiveInt = 1
    drop_path: DropRate = 0.2

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        require_whole_heads(self.width, self.heads)
        return self

    def build(self, inputs: Inputs, fresh: bool) -> nn.Module:
        return _Network(self, inputs.channels)


class _Network(nn.Module):
    def __init__(self, options: ConvTransformer, channels: int) -> None:
        super().__init__()
        self.stem = Patches(channels, options.width, options.patch, bias=False)
        self.norm = BatchNorm(options.width)
        stage = [_ConvBlock] * options.convs + [_TransformerBlock]
        self.blocks = nn.ModuleList(block(options) for block in stage * options.stages)
        self.top = nn.Linear(options.width, 2 * options.width)

    def forward(self, batch: Batch) -> Encoded:
        x, padding = self.stem(batch)
        x = self.norm(x, padding)
        for block in self.blocks:
            x = block(x, padding)
        return Encoded(self.top(x), self.stem.frames)


class _ConvBlock(nn.Module):
    def __init__(self, options: ConvTransformer) -> None:
        super().__init__()
        inner = options.expand * options.width
        self.expand, self.project = nn.Linear(options.width, inner), nn.Linear(inner, options.width)
        self.conv = Conv(inner, inner, options.kernel, depthwise=True, causal=True)
        self.norm = BatchNorm(inner)
        self.channel_attention = nn.Conv1d(1, 1, 5, padding=2, bias=False)
        self.drop = DropPath(options.drop_path)

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        y = self.norm(self.conv(F.silu(self.expand(x)), padding), padding)
        y = y * self.channel_attention(padding.mean(y)[:, None]).sigmoid()
        return x + self.drop(self.project(y))


class _TransformerBlock(nn.Module):
    def __init__(self, options: ConvTransformer) -> None:
        super().__init__()
        width, inner = options.width, options.expand * options.width
        self.attend = SelfAttention(width, options.heads, bias=False)
        self.feed = nn.Sequential(
            nn.Linear(width, inner, bias=False), nn.SiLU(), nn.Linear(inner, width, bias=False)
        )
        self.norms = nn.ModuleList([BatchNorm(width), BatchNorm(width)])
        self.drop = DropPath(options.drop_path)

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        x = x + self.drop(self.attend(self.norms[0](x, padding), padding))
        return x + self.drop(self.feed(self.norms[1](x, padding)))
