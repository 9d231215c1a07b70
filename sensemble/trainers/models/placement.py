"""These classes move rows by gathers alone, in the backward pass too.

Autograd answers a gather with a scatter, for which a deterministic GPU first sorts the indices.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..runtime.transfer import sent

LinearMap = Callable[[Tensor], Tensor]


class Placement:
    """A placement says where some rows lie, in their order, among a larger number of slots."""

    def __init__(self, taken: np.ndarray, slots: int, device: torch.device) -> None:
        row_of_slot = np.full(slots, -1)
        row_of_slot[taken] = np.arange(len(taken))
        row_of_slot[empty := np.flatnonzero(row_of_slot < 0)] = 0
        self._taken, self._row_of_slot, self._empty = _sent(device, taken, row_of_slot, empty)

    def collect(self, slots: Tensor) -> Tensor:
        """Take the rows out of their slots: (slots, C) -> (rows, C)."""
        return _WithAdjoint.apply(slots, self._collect, self._spread)

    def spread(self, rows: Tensor) -> Tensor:
        """Put the rows into their slots, and zeros into the others: (rows, C) -> (slots, C)."""
        return _WithAdjoint.apply(rows, self._spread, self._collect)

    def _collect(self, slots: Tensor) -> Tensor:
        return slots.index_select(0, self._taken)

    def _spread(self, rows: Tensor) -> Tensor:
        return rows.index_select(0, self._row_of_slot).index_fill_(0, self._empty, 0)


class Segments:
    """Segments are runs of rows that lie end to end, such as the steps of each clip."""

    def __init__(self, lengths: np.ndarray, device: torch.device) -> None:
        segment_of_row = np.repeat(np.arange(len(lengths)), lengths)
        self._starts, self._segment_of_row = _sent(
            device, lengths.cumsum() - lengths, segment_of_row
        )

    def sum(self, rows: Tensor) -> Tensor:
        """Add up the rows of each segment: (rows, C) -> (segments, C)."""
        return _WithAdjoint.apply(rows, self._sum, self._repeat)

    def repeat(self, segments: Tensor) -> Tensor:
        """Give each row its segment's values: (segments, C) -> (rows, C)."""
        return _WithAdjoint.apply(segments, self._repeat, self._sum)

    def _sum(self, rows: Tensor) -> Tensor:
        every_row = torch.arange(len(rows), device=rows.device)
        return F.embedding_bag(every_row, rows.detach().contiguous(), self._starts, mode="sum")

    def _repeat(self, segments: Tensor) -> Tensor:
        return segments.index_select(0, self._segment_of_row)


class _WithAdjoint(torch.autograd.Function):
    """A linear map whose transpose is known."""

    @staticmethod
    def forward(context: Any, x: Tensor, function: LinearMap, adjoint: LinearMap) -> Tensor:
        context.adjoint = adjoint
        return function(x)

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return context.adjoint(upstream), None, None


def _sent(device: torch.device, *indices: np.ndarray) -> tuple[Tensor, ...]:
    """Send the indices in one transfer, since the host pays for each transfer and not its size."""
    return sent(torch.from_numpy(np.concatenate(indices)), device).split([*map(len, indices)])
