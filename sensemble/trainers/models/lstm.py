"""`lstm` is a recurrent network that reads each clip in both directions."""

import torch.nn.functional as F
from pydantic import PositiveInt
from torch import nn

from ..batch import Batch
from .base import MODELS, Encoded, Inputs, Model
from .layers import BatchNorm, Patches
from .recurrent import run_recurrent


@MODELS.register("lstm")
class Lstm(Model):
    """An LSTM reads each clip forwards and backwards."""

    replayable = True
    width: PositiveInt = 64
    """Of each direction."""
    depth: PositiveInt = 1
    """Layers."""
    patch: PositiveInt = 1
    """Frames to a step."""

    def can_replay(self, padded: bool) -> bool:
        """A recurrent layer takes the lengths of padded clips from the host."""
        return super().can_replay(padded) and not padded

    def build(self, inputs: Inputs, fresh: bool) -> nn.Module:
        return _Network(self, inputs.channels)


class _Network(nn.Module):
    def __init__(self, options: Lstm, channels: int) -> None:
        super().__init__()
        width = options.width
        self.stem = Patches(channels, width, options.patch, bias=False)
        self.norm = BatchNorm(width)
        self.lstm = nn.LSTM(width, width, options.depth, batch_first=True, bidirectional=True)

    def forward(self, batch: Batch) -> Encoded:
        x, padding = self.stem(batch)
        x = run_recurrent(self.lstm, F.silu(self.norm(x, padding)), padding)
        return Encoded(x, self.stem.frames)
