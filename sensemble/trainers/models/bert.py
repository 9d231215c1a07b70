"""`bert` is a transformer encoder in the manner of BERT, with frames in place of words."""

from typing import Self

import torch
from pydantic import PositiveInt, model_validator
from torch import nn

from ..batch import Batch
from .base import MODELS, Encoded, Inputs, Model
from .layers import (
    DropRate,
    EncoderLayer,
    Patches,
    require_whole_heads,
)


@MODELS.register("bert")
class Bert(Model):
    """A transformer encoder with learnt positions sums the clip up in its first token."""

    replayable = True
    width: PositiveInt = 64
    """Channels of each step."""
    depth: PositiveInt = 2
    """Encoder layers."""
    heads: PositiveInt = 4
    """Of attention. They must divide the width."""
    expand: PositiveInt = 2
    """How many times wider a layer's feed-forward part is."""
    patch: PositiveInt = 1
    """Frames to a step."""
    positions: PositiveInt = 128
    """Later steps share the last position."""
    inner_dropout: DropRate = 0.0
    """Within the encoder layers."""

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        require_whole_heads(self.width, self.heads)
        return self

    def build(self, inputs: Inputs, fresh: bool) -> nn.Module:
        return _Network(self, inputs.channels)


class _Network(nn.Module):
    def __init__(self, options: Bert, channels: int) -> None:
        super().__init__()
        width = options.width
        self.stem = Patches(channels, width, options.patch)
        self.summary = nn.Parameter(torch.zeros(width))
        self.positions = nn.Embedding.from_pretrained(
            _waves(options.positions, width), freeze=False
        )
        self.norm = nn.LayerNorm(width)
        self.layers = nn.ModuleList(
            EncoderLayer(width, options.heads, options.expand, options.inner_dropout)
            for _ in range(options.depth)
        )

    def forward(self, batch: Batch) -> Encoded:
        x, padding = self.stem(batch)
        places = torch.arange(x.shape[1], device=x.device)
        x = x + self.positions(places.clamp(max=self.positions.num_embeddings - 1))
        x = self.norm(torch.cat([self.summary.expand(x.shape[0], 1, -1), x], dim=1))
        padding = padding.lengthened(1)
        for layer in self.layers:
            x = layer(x, padding)
        return Encoded(x[:, 1:], self.stem.frames, pooled=x[:, 0])


def _waves(positions: int, width: int) -> torch.Tensor:
    """Positions start as sinusoids, since a small dataset cannot teach which are neighbours."""
    channel = torch.arange(width)
    pace = 100.0 ** (-(channel // 2 * 2) / width)
    return (torch.arange(positions)[:, None] * pace + channel % 2 * torch.pi / 2).sin() / 2
