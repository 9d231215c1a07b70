"""Layers on clips × steps × channels, in none of which padding reaches a real step."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from ..batch import Batch, within
from ..runtime.shapes import prefers_static_shapes
from ..runtime.transfer import sent
from .placement import Placement

DropRate = Annotated[float, Field(ge=0, lt=1)]
_MOMENTUM = 0.1


@dataclass(frozen=True)
class Padding:
    """Where the clips of a batch end. Where none is padded, masking costs nothing."""

    lengths: np.ndarray
    """On the host. A layer that reads these cannot be replayed."""
    device_lengths: Tensor
    steps: int
    is_padded: bool
    """Whether the batch was, before any stride. One recording serves all such batches."""

    @classmethod
    def of(cls, batch: Batch) -> "Padding":
        return cls(batch.lengths, batch.device_lengths, batch.frames, batch.is_padded)

    @classmethod
    def from_lengths(cls, lengths: np.ndarray, steps: int, device: torch.device) -> "Padding":
        return cls(lengths, sent(torch.tensor(lengths), device), steps, lengths.min() < steps)

    @property
    def device(self) -> torch.device:
        return self.device_lengths.device

    def strided(self, stride: int) -> "Padding":
        return self if stride == 1 else self._changed(lambda size: (size + (stride - 1)) // stride)

    def lengthened(self, steps: int) -> "Padding":
        return self._changed(lambda size: size + steps)

    def _changed(self, change: Callable[[Any], Any]) -> "Padding":
        sizes = self.lengths, self.device_lengths, self.steps
        return Padding(*map(change, sizes), self.is_padded)  # type: ignore[call-arg]

    @cached_property
    def mask(self) -> Tensor | None:
        """clips × steps, true on real steps. None for a batch without padding."""
        if not self.is_padded:
            return None
        return torch.arange(self.steps, device=self.device) < self.device_lengths[:, None]

    @cached_property
    def real(self) -> Placement:
        """Where the real steps lie among all of the batch's."""
        is_real = within(self.lengths, self.steps)
        return Placement(np.flatnonzero(is_real), is_real.size, self.device)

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
        if prefers_static_shapes(x.device):
            return self._masked(rows, padding.mask.view(-1, 1)).view_as(x)
        return padding.real.spread(self.of_rows(padding.real.collect(rows))).view_as(x)

    def _masked(self, rows: Tensor, is_real: Tensor) -> Tensor:
        """The same by arithmetic, in which no shape depends on the number of real steps."""
        if not self.training:
            return self.of_rows(rows) * is_real
        count, values = is_real.sum(), rows.float()
        mean = (values * is_real).sum(dim=0) / count
        centred = (values - mean) * is_real
        variance = centred.square().sum(dim=0) / count
        assert self.running_mean is not None
        assert self.running_var is not None
        with torch.no_grad():
            self.running_mean.lerp_(mean, _MOMENTUM)
            self.running_var.lerp_(variance * count / (count - 1).clamp(min=1), _MOMENTUM)
        scale = self.weight * (variance + self.eps).rsqrt()
        return torch.addcmul(self.bias * is_real, centred, scale).to(rows.dtype)

    def of_rows(self, rows: Tensor) -> Tensor:
        learns = self.training and len(rows) > 1  # one step has no spread
        statistics = self.running_mean, self.running_var
        return F.batch_norm(rows, *statistics, self.weight, self.bias, learns, _MOMENTUM, self.eps)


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
        return over_time(self, x)


def over_time(conv: nn.Conv2d, x: Tensor) -> Tensor:
    """(B, T, C) -> (B, T', C'), by a convolution whose kernel is one pixel wide."""
    if conv.groups > 1 and prefers_static_shapes(x.device):
        # With channels first, torch's own depthwise kernel runs. cuDNN's runs once a channel.
        geometry: Any = conv.stride[0], conv.padding[0], 1, conv.groups
        return F.conv1d(x.mT.contiguous(), conv.weight[..., 0], None, *geometry).mT.contiguous()
    picture = x.contiguous()[:, :, None].permute(0, 3, 1, 2)
    return conv._conv_forward(picture, conv.weight, None).permute(0, 2, 3, 1).flatten(2)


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
        if short := -x.shape[1] % self.frames:
            x = F.pad(x, (0, 0, 0, short))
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
    # Autocast would run cuDNN's RNNs in fp16 whatever it is asked for, and nothing scales the loss.
    with torch.autocast(x.device.type, enabled=False):
        if not padding.is_padded:
            return network(x.float())[0]
        lengths = torch.from_numpy(padding.lengths)
        packed = pack_padded_sequence(x.float(), lengths, batch_first=True, enforce_sorted=False)
        return pad_packed_sequence(network(packed)[0], batch_first=True, total_length=x.shape[1])[0]


def require_whole_heads(width: int, heads: int) -> None:
    if width % heads:
        raise ValueError(f"A width of {width} cannot be shared among {heads} heads.")
