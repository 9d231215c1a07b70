"""Packing lays the real steps of a batch end to end, so that no layer works on padding."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..runtime.shapes import prefers_static_shapes
from .layers import Padding, SelfAttention, over_time
from .placement import Placement, Segments

Branch = Callable[[Tensor, Any], Tensor]

_PIECE = 128
"""Lengths are rounded up to this, since oneDNN builds a kernel for each length that it meets."""


def packing_for(padding: Padding) -> "Packing | Unpacked":
    """Pack the real steps, unless a replay or a trace needs shapes that ignore the lengths."""
    is_replayed = prefers_static_shapes(padding.device) and not padding.is_padded
    return Unpacked(padding) if is_replayed or padding.is_traced else Packing(padding)


class Packing:
    """Converts between padded (B, T, C) steps and the (rows, C) real ones, and works on those."""

    def __init__(self, padding: Padding) -> None:
        self._padding, self._lengths = padding, padding.lengths
        self._clips = Segments(padding.lengths, padding.device)

    def packed(self, x: Tensor) -> Tensor:
        """Lay the steps end to end: (B, T, C) -> (rows, C)."""
        return self._padding.real.collect(x.flatten(0, 1))

    def padded(self, rows: Tensor) -> Tensor:
        """Undo `packed`: (rows, C) -> (B, T, C)."""
        return self._padding.real.spread(rows).unflatten(0, (len(self._lengths), -1))

    def residual(self, rows: Tensor, branch: Branch, drop_path: float) -> Tensor:
        """Add the branch to the rows. Clips that drop it never enter it, which saves work."""
        if not drop_path:
            return rows + branch(rows, self)
        kept, device = torch.rand(len(self._lengths)).numpy() >= drop_path, rows.device
        if not kept.any():
            return rows
        some = Placement(np.flatnonzero(np.repeat(kept, self._lengths)), len(rows), device)
        fewer = Packing(Padding.from_lengths(self._lengths[kept], self._padding.steps, device))
        change = branch(some.collect(rows), fewer)
        return torch.add(rows, some.spread(change), alpha=1 / (1 - drop_path))

    def mean(self, rows: Tensor) -> Tensor:
        """Average each clip's steps: (rows, C) -> (B, C)."""
        return self._clips.sum(rows) / self._padding.device_lengths[:, None]

    def scaled(self, rows: Tensor, by_clip: Tensor) -> Tensor:
        """Multiply (rows, C) by each clip's (B, C) factors."""
        return rows * self._clips.repeat(by_clip)

    def causal(self, conv: nn.Conv2d, rows: Tensor) -> Tensor:
        """Convolve all the clips in one pass, with enough zeros between them to part them."""
        gap, on_gpu = conv.kernel_size[0] - 1, prefers_static_shapes(rows.device)
        gaps_before = gap * np.repeat(np.arange(len(self._lengths)), self._lengths)
        slots = np.arange(len(rows)) + gaps_before
        length = -(-(slots[-1] + 1) // _PIECE) * _PIECE
        spaced = Placement(slots + gap, length + gap, rows.device).spread(rows)
        # A GPU wants many short pieces, each with the steps that come just before it.
        pieces = spaced.unfold(0, _PIECE + gap, _PIECE).mT if on_gpu else spaced[None]
        return Placement(slots, length, rows.device).collect(over_time(conv, pieces).flatten(0, 1))

    def attended(self, layer: SelfAttention, rows: Tensor) -> Tensor:
        """Apply attention: clip by clip on a CPU, and padded on a GPU, where calls cost more."""
        qkv = layer.qkv(rows)
        if prefers_static_shapes(rows.device):
            return layer.out(self.packed(layer.mixed(self.padded(qkv), self._padding.mask)))
        clips = qkv.split(self._lengths.tolist())
        return layer.out(torch.cat([layer.mixed(clip[None], None).flatten(0, 1) for clip in clips]))


class Unpacked:
    """The operations of `Packing` on all B * T steps, in shapes that ignore the lengths.

    A padded batch may only be predicted this way, since batch norm would learn from the padding.
    """

    def __init__(self, padding: Padding) -> None:
        self._padding = padding

    def packed(self, x: Tensor) -> Tensor:
        """Lay the steps end to end: (B, T, C) -> (rows, C)."""
        return x.flatten(0, 1)

    def padded(self, rows: Tensor) -> Tensor:
        """Undo `packed`: (rows, C) -> (B, T, C)."""
        return rows.unflatten(0, (-1, self._padding.steps))

    def residual(self, rows: Tensor, branch: Branch, drop_path: float) -> Tensor:
        change = self.padded(branch(rows, self))
        return rows + self.packed(F.dropout2d(change[:, None], drop_path)[:, 0])

    def mean(self, rows: Tensor) -> Tensor:
        return self._padding.mean(self.padded(rows))

    def scaled(self, rows: Tensor, by_clip: Tensor) -> Tensor:
        """Multiply (rows, C) by each clip's (B, C) factors."""
        return self.packed(self.padded(rows) * by_clip[:, None])

    def causal(self, conv: nn.Conv2d, rows: Tensor) -> Tensor:
        delayed = F.pad(self.padded(rows), (0, 0, conv.kernel_size[0] - 1, 0))
        return self.packed(over_time(conv, delayed))

    def attended(self, layer: SelfAttention, rows: Tensor) -> Tensor:
        return self.packed(layer(self.padded(rows), self._padding))
