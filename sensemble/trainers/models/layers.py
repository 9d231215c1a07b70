"""Layers on clips × steps × channels, in none of which padding reaches a real step."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from sensemble.trainers.batch import Batch, within
from sensemble.trainers.transfer import sent

DropRate = Annotated[float, Field(ge=0, lt=1)]


@dataclass(frozen=True)
class Padding:
    """Where the clips of a batch end. Where none is padded, masking costs nothing."""

    lengths: np.ndarray
    steps: int
    device: torch.device

    @classmethod
    def of(cls, batch: Batch) -> "Padding":
        return cls(batch.lengths, batch.recorded.shape[1], batch.device)

    def strided(self, stride: int) -> "Padding":
        return Padding(-(-self.lengths // stride), -(-self.steps // stride), self.device)

    @cached_property
    def mask(self) -> Tensor | None:
        """clips × steps, true on real steps. None if all are."""
        if self.lengths.min() == self.steps:
            return None
        return sent(torch.from_numpy(within(self.lengths, self.steps)), self.device)

    @cached_property
    def real(self) -> Tensor:
        """The real steps' positions among all of the batch's."""
        positions = np.flatnonzero(within(self.lengths, self.steps))
        return sent(torch.from_numpy(positions), self.device)

    def zeroed(self, x: Tensor) -> Tensor:
        return x if self.mask is None else x * self.mask[:, :, None]

    def mean(self, x: Tensor) -> Tensor:
        if self.mask is None:
            return x.mean(dim=1)
        return self.zeroed(x).sum(dim=1) / self.mask.sum(dim=1, keepdim=True)


class BatchNorm(nn.BatchNorm1d):
    """With the statistics of the real steps alone. Padding comes out as 0."""

    def forward(self, x: Tensor, padding: Padding) -> Tensor:  # type: ignore[override]
        rows = x.flatten(0, 1)
        if padding.mask is None:
            return self.of_rows(rows).view_as(x)
        real = self.of_rows(rows.index_select(0, padding.real))
        return real.new_zeros(rows.shape).index_copy(0, padding.real, real).view_as(x)

    def of_rows(self, rows: Tensor) -> Tensor:
        learns = self.training and len(rows) > 1  # one step has no spread
        statistics = self.running_mean, self.running_var
        return F.batch_norm(rows, *statistics, self.weight, self.bias, learns, 0.1, self.eps)


class Conv(nn.Conv2d):
    """Over time, as a picture one pixel wide: on a CPU, depthwise is 7 × faster than in Conv1d."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int,
        *,
        depthwise: bool = False,
        stride: int = 1,
    ) -> None:
        super().__init__(
            inputs,
            outputs,
            (kernel, 1),
            stride=(stride, 1),
            padding=((kernel - 1) // 2, 0),
            groups=inputs if depthwise else 1,
            bias=False,
        )

    def forward(self, x: Tensor, padding: Padding) -> Tensor:  # type: ignore[override]
        x = padding.zeroed(x)
        x = x if self.kernel_size[0] % 2 else F.pad(x, (0, 0, 0, 1))
        picture = x.contiguous()[:, :, None].permute(0, 3, 1, 2)
        return super().forward(picture).permute(0, 2, 3, 1).flatten(2)


class DropPath(nn.Dropout2d):
    """Drops a residual branch for whole clips. timm has one, but takes two seconds to import."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x[:, None])[:, 0]


class Patches(nn.Linear):
    """Embeds each `frames` consecutive frames as one step."""

    def __init__(self, channels: int, width: int, frames: int, bias: bool = True) -> None:
        super().__init__(channels * frames, width, bias)
        self.frames = frames

    def forward(self, batch: Batch) -> tuple[Tensor, Padding]:  # type: ignore[override]
        return super().forward(self.cut(batch)), Padding.of(batch).strided(self.frames)

    def cut(self, batch: Batch) -> Tensor:
        x = batch.flat()
        x = F.pad(x, (0, 0, 0, -x.shape[1] % self.frames))
        return x.reshape(len(x), -1, self.in_features)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int, bias: bool) -> None:
        super().__init__()
        self.qkv = nn.Linear(width, 3 * width, bias)
        self.out = nn.Linear(width, width, bias)
        self._heads = heads

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        return self.out(self.mixed(self.qkv(x), padding.mask))

    def mixed(self, qkv: Tensor, mask: Tensor | None) -> Tensor:
        q, k, v = qkv.unflatten(2, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        visible = None if mask is None else mask[:, None, None]
        return F.scaled_dot_product_attention(q, k, v, visible).transpose(1, 2).flatten(2)


class EncoderLayer(nn.Module):
    """BERT's: attention, then a feed-forward layer, each added and then normalised."""

    def __init__(self, width: int, heads: int, expand: int, dropout: float) -> None:
        super().__init__()
        self.attend = SelfAttention(width, heads, bias=True)
        self.feed = nn.Sequential(
            nn.Linear(width, expand * width), nn.GELU(), nn.Linear(expand * width, width)
        )
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        x = self.norms[0](x + self.dropout(self.attend(x, padding)))
        return self.norms[1](x + self.dropout(self.feed(x)))


def run_recurrent(network: nn.RNNBase, x: Tensor, padding: Padding) -> Tensor:
    """The backward direction starts at each clip's own last step."""
    if padding.mask is None:
        return network(x)[0]
    lengths = torch.from_numpy(padding.lengths)
    packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    return pad_packed_sequence(network(packed)[0], batch_first=True, total_length=x.shape[1])[0]


def require_whole_heads(width: int, heads: int) -> None:
    if width % heads:
        raise ValueError(f"A width of {width} cannot be shared among {heads} heads.")
