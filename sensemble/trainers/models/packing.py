"""The real steps of a batch, end to end, so that no layer works on padding."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from sensemble.trainers.models.layers import Padding, SelfAttention
from sensemble.trainers.transfer import sent

_ROUNDING = 128
"""oneDNN builds a kernel for each length that it meets."""


class Packing:
    """Between clips × steps × channels, and rows × channels."""

    def __init__(self, padding: Padding) -> None:
        self.padding, self.clips = padding, len(padding.lengths)
        self._owners = np.repeat(np.arange(self.clips), padding.lengths)
        self._clip_of = self._sent(self._owners)
        self._lengths = self._sent(padding.lengths[:, None])

    def packed(self, x: Tensor) -> Tensor:
        return x.flatten(0, 1).index_select(0, self.padding.real)

    def padded(self, rows: Tensor) -> Tensor:
        blank = rows.new_zeros(self.clips * self.padding.steps, rows.shape[1])
        return blank.index_copy_(0, self.padding.real, rows).unflatten(0, (self.clips, -1))

    def only(self, kept: np.ndarray) -> tuple[Tensor, "Packing"]:
        """The rows of some of the clips, and their own packing."""
        fewer = replace(self.padding, lengths=self.padding.lengths[kept])
        return self._sent(np.flatnonzero(kept[self._owners])), Packing(fewer)

    def mean(self, rows: Tensor) -> Tensor:
        """clips × channels."""
        sums = rows.new_zeros(self.clips, rows.shape[1], dtype=torch.float32)
        return (sums.index_add_(0, self._clip_of, rows.float()) / self._lengths).to(rows.dtype)

    def scaled(self, rows: Tensor, by_clip: Tensor) -> Tensor:
        return rows * by_clip.index_select(0, self._clip_of)

    def causal(self, conv: nn.Conv2d, rows: Tensor) -> Tensor:
        """One pass over all the clips, with enough zeros before each to hide the one before."""
        gap = conv.kernel_size[0] - 1
        starts = self._sent(np.arange(len(rows)) + gap * self._owners)
        length = -(-(len(rows) + gap * self.clips) // _ROUNDING) * _ROUNDING
        spaced = rows.new_zeros(length, rows.shape[1]).index_copy_(0, starts + gap, rows)
        found = conv(spaced[None, :, None].permute(0, 3, 1, 2))
        return found.permute(0, 2, 3, 1).flatten(0, 2).index_select(0, starts)

    def attended(self, layer: SelfAttention, rows: Tensor) -> Tensor:
        """On a CPU clip by clip. A GPU would rather pad than be called so often."""
        qkv = layer.qkv(rows)
        if not rows.is_cpu:
            return layer.out(self.packed(layer.mixed(self.padded(qkv), self.padding.mask)))
        clips = qkv.split(self.padding.lengths.tolist())
        return layer.out(torch.cat([layer.mixed(clip[None], None).flatten(0, 1) for clip in clips]))

    def _sent(self, values: np.ndarray) -> Tensor:
        return sent(torch.from_numpy(values), self.padding.device)
