"""The real steps of a batch, end to end, so that no layer works on padding."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sensemble.trainers.models.layers import Padding, SelfAttention
from sensemble.trainers.models.placement import Placement, Segments
from sensemble.trainers.shapes import rounded_up, wants_few_shapes

Branch = Callable[[Tensor, Any], Tensor]

_ROUNDING = 128
"""oneDNN builds a kernel for each length that it meets."""


def packing_for(padding: Padding) -> "Packing | EqualLengths":
    is_replayed = wants_few_shapes(padding.device) and not padding.is_padded
    return EqualLengths(padding) if is_replayed else Packing(padding)


class Packing:
    """Between clips × steps × channels, and rows × channels."""

    def __init__(self, padding: Padding) -> None:
        self._padding, self._lengths = padding, padding.lengths
        self._clips = Segments(padding.lengths, padding.device)

    def packed(self, x: Tensor) -> Tensor:
        return self._padding.real.collect(x.flatten(0, 1))

    def padded(self, rows: Tensor) -> Tensor:
        return self._padding.real.spread(rows).unflatten(0, (len(self._lengths), -1))

    def residual(self, rows: Tensor, branch: Branch, drop_path: float) -> Tensor:
        """The clips that drop the branch never enter it, which saves their share of its work."""
        if not drop_path:
            return rows + branch(rows, self)
        kept, device = torch.rand(len(self._lengths)).numpy() >= drop_path, rows.device
        if not kept.any():
            return rows
        some = Placement(np.repeat(kept, self._lengths), device)
        fewer = Packing(Padding.from_lengths(self._lengths[kept], self._padding.steps, device))
        change = some.spread(branch(some.collect(rows), fewer))
        return torch.add(rows, change, alpha=1 / (1 - drop_path))

    def mean(self, rows: Tensor) -> Tensor:
        """clips × channels."""
        return self._clips.sum(rows) / self._padding.device_lengths[:, None]

    def scaled(self, rows: Tensor, by_clip: Tensor) -> Tensor:
        return rows * self._clips.repeat(by_clip)

    def causal(self, conv: nn.Conv2d, rows: Tensor) -> Tensor:
        """One pass over all the clips, with enough zeros before each to hide the one before."""
        gap, clips = conv.kernel_size[0] - 1, len(self._lengths)
        per_doubling = 8 if wants_few_shapes(rows.device) else 2**30
        is_real = np.zeros(rounded_up(len(rows) + gap * clips, per_doubling, _ROUNDING), bool)
        is_real[np.arange(len(rows)) + gap * np.repeat(np.arange(1, clips + 1), self._lengths)] = 1
        spaced = Placement(is_real, rows.device).spread(rows)
        return Placement(is_real[gap:], rows.device).collect(_over_time(conv, spaced[None]))

    def attended(self, layer: SelfAttention, rows: Tensor) -> Tensor:
        """On a CPU clip by clip. A GPU would rather pad than be called so often."""
        qkv = layer.qkv(rows)
        if wants_few_shapes(rows.device):
            return layer.out(self.packed(layer.mixed(self.padded(qkv), self._padding.mask)))
        clips = qkv.split(self._lengths.tolist())
        return layer.out(torch.cat([layer.mixed(clip[None], None).flatten(0, 1) for clip in clips]))


class EqualLengths:
    """The same for a batch without padding, in shapes that never change, so that it replays."""

    def __init__(self, padding: Padding) -> None:
        self._padding = padding

    def packed(self, x: Tensor) -> Tensor:
        return x.flatten(0, 1)

    def padded(self, rows: Tensor) -> Tensor:
        return rows.unflatten(0, (-1, self._padding.steps))

    def residual(self, rows: Tensor, branch: Branch, drop_path: float) -> Tensor:
        change = self.padded(branch(rows, self))
        return rows + self.packed(F.dropout2d(change[:, None], drop_path)[:, 0])

    def mean(self, rows: Tensor) -> Tensor:
        return self.padded(rows).mean(dim=1)

    def scaled(self, rows: Tensor, by_clip: Tensor) -> Tensor:
        return self.packed(self.padded(rows) * by_clip[:, None])

    def causal(self, conv: nn.Conv2d, rows: Tensor) -> Tensor:
        return _over_time(conv, F.pad(self.padded(rows), (0, 0, conv.kernel_size[0] - 1, 0)))

    def attended(self, layer: SelfAttention, rows: Tensor) -> Tensor:
        return self.packed(layer(self.padded(rows), self._padding))


def _over_time(conv: nn.Conv2d, x: Tensor) -> Tensor:
    """(B, T, C) -> (B × (T − kernel + 1), C)"""
    return conv(x[:, :, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(0, 2)
