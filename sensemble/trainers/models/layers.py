"""These layers work on (B, T, C) tensors, and keep padding from reaching any real step."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from ..batch import Batch, real_frames, within
from ..runtime.shapes import prefers_static_shapes
from ..runtime.transfer import sent
from .placement import Placement

DropRate = Annotated[float, Field(ge=0, lt=1)]
_MOMENTUM = 0.1


@dataclass(frozen=True)
class Padding:
    """This says where the clips of a batch end. If none is padded, masking costs nothing."""

    lengths: np.ndarray
    """On the host. A layer that reads these cannot be replayed."""
    device_lengths: Tensor
    steps: int
    is_padded: bool
    """Whether the batch was, before any stride. One recording serves all such batches."""

    @classmethod
    def of(cls, batch: Batch) -> "Padding":
        """Describe the padding of a batch."""
        return cls(batch.lengths, batch.device_lengths, batch.frames, batch.is_padded)

    @classmethod
    def from_lengths(cls, lengths: np.ndarray, steps: int, device: torch.device) -> "Padding":
        """Describe clips of these lengths, padded to `steps`."""
        return cls(lengths, sent(torch.tensor(lengths), device), steps, lengths.min() < steps)

    @property
    def is_traced(self) -> bool:
        """Whether `torch.export` is tracing, so that no shape may depend on the lengths."""
        return isinstance(self.lengths, Tensor)

    @property
    def device(self) -> torch.device:
        return self.device_lengths.device

    def strided(self, stride: int) -> "Padding":
        """Describe the padding after a layer that makes one step of `stride`."""
        return self if stride == 1 else self._changed(lambda size: (size - 1) // stride + 1)

    def lengthened(self, steps: int) -> "Padding":
        """Describe the padding after every clip has gained so many steps."""
        return self._changed(lambda size: size + steps)

    def _changed(self, change: Callable[[Any], Any]) -> "Padding":
        sizes = self.lengths, self.device_lengths, self.steps
        return Padding(*map(change, sizes), self.is_padded)  # type: ignore[call-arg]

    @cached_property
    def mask(self) -> Tensor | None:
        """The (B, T) mask is true on real steps. A batch without padding has none."""
        if not self.is_padded:
            return None
        return real_frames(self.device_lengths, self.steps)

    @cached_property
    def real(self) -> Placement:
        """Where the real steps lie among all of the batch's."""
        is_real = within(self.lengths, self.steps)
        return Placement(np.flatnonzero(is_real), is_real.size, self.device)

    def zeroed(self, x: Tensor) -> Tensor:
        """Set the padding of (B, T, C) to 0."""
        return x if self.mask is None else x * self.mask[:, :, None]

    def mean(self, x: Tensor) -> Tensor:
        """Average each clip's real steps: (B, T, C) -> (B, C)."""
        return x.mean(dim=1) if self.mask is None else masked_mean(x, self.mask[:, :, None])


def ready_for_stride(batch: Batch, stride: int) -> Batch:
    """Pad a batch that is being traced by one step, which changes no result.

    `torch.export` refuses a length that the stride may or may not reduce to a single step.
    """
    return batch.with_frames(batch.frames + stride) if batch.is_traced and stride > 1 else batch


def masked_mean(x: Tensor, weights: Tensor) -> Tensor:
    """Average over time once for each of K masks or weightings, and join the results.

    (B, T, C), (B, T, K) -> (B, K * C)
    """
    shares = weights / weights.sum(dim=1, keepdim=True).clamp(min=1e-6)
    return (shares.mT.to(x.dtype) @ x).flatten(1)


class BatchNorm(nn.BatchNorm1d):
    """Batch norm with the statistics of the real steps alone. Padding comes out as 0."""

    def forward(self, x: Tensor, padding: Padding) -> Tensor:  # type: ignore[override]
        rows = x.flatten(0, 1)
        if padding.mask is None:
            return self.of_rows(rows).view_as(x)
        if padding.is_traced or prefers_static_shapes(x.device):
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
        """Normalise (rows, C), all of which are real steps."""
        learns = self.training and len(rows) > 1  # one step has no spread
        statistics = self.running_mean, self.running_var
        return F.batch_norm(rows, *statistics, self.weight, self.bias, learns, _MOMENTUM, self.eps)


class Conv(nn.Conv2d):
    """A convolution over time that treats a clip as a picture one pixel wide.

    On a CPU, the depthwise form is 7 × faster that way than as a `Conv1d`.
    """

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
    """Apply a convolution whose kernel is one pixel wide: (B, T, C) -> (B, T', C')."""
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
        batch = ready_for_stride(batch, self.frames)
        return super().forward(self.cut(batch)), Padding.of(batch).strided(self.frames)

    def cut(self, batch: Batch) -> Tensor:
        """Join consecutive frames: (B, T, C) -> (B, ceil(T / frames), frames * C)."""
        x = batch.flat()
        if self.frames == 1:
            return x
        steps = (x.shape[1] - 1) // self.frames + 1
        if batch.is_traced:  # a trace cannot ask how many frames the last step lacks
            frames = self.frames * torch.arange(steps)[:, None] + torch.arange(self.frames)
            return F.pad(x, (0, 0, 0, self.frames - 1))[:, frames].flatten(2)
        if short := steps * self.frames - x.shape[1]:
            x = F.pad(x, (0, 0, 0, short))
        return x.reshape(len(x), steps, self.in_features)


class SelfAttention(nn.Module):
    """Multi-head self-attention that never attends to padding."""

    def __init__(self, width: int, heads: int, bias: bool) -> None:
        super().__init__()
        self.qkv = nn.Linear(width, 3 * width, bias)
        self.out = nn.Linear(width, width, bias)
        self._heads = heads

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        return self.out(self.mixed(self.qkv(x), padding.mask))

    def mixed(self, qkv: Tensor, mask: Tensor | None) -> Tensor:
        """Attend with projected queries, keys and values: (B, T, 3 * C) -> (B, T, C)."""
        q, k, v = qkv.unflatten(2, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        visible = None if mask is None else mask[:, None, None]
        return F.scaled_dot_product_attention(q, k, v, visible).transpose(1, 2).flatten(2)


class EncoderLayer(nn.Module):
    """As in BERT, attention and then a feed-forward layer are each added and then normalised."""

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


def require_whole_heads(width: int, heads: int) -> None:
    """Refuse a width that the attention heads do not divide."""
    if width % heads:
        raise ValueError(f"A width of {width} cannot be shared among {heads} heads.")
