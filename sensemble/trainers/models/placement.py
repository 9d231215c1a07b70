"""Moving rows about by gathers alone, in the backward pass too.

Autograd answers a gather with a scatter, for which a deterministic GPU first sorts the indices.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sensemble.trainers.transfer import sent

LinearMap = Callable[[Tensor], Tensor]


class Placement:
    """Where some rows lie, in their order, among a larger number of slots."""

    def __init__(self, is_taken: np.ndarray, device: torch.device) -> None:
        self._is_taken, self._device = is_taken, device
        self._slots = _sent(np.flatnonzero(is_taken), device)

    def collect(self, slots: Tensor) -> Tensor:
        """(slots, C) -> (rows, C)"""
        return _WithAdjoint.apply(slots, self._collect, self._spread)

    def spread(self, rows: Tensor) -> Tensor:
        """(rows, C) -> (slots, C), with zeros in the empty slots."""
        return _WithAdjoint.apply(rows, self._spread, self._collect)

    def _collect(self, slots: Tensor) -> Tensor:
        return slots.index_select(0, self._slots)

    def _spread(self, rows: Tensor) -> Tensor:
        row_of_slot, empty = self._inverse
        return rows.index_select(0, row_of_slot).index_fill_(0, empty, 0)

    @cached_property
    def _inverse(self) -> tuple[Tensor, Tensor]:
        row_of_slot, empty = (self._is_taken.cumsum() - 1).clip(0), np.flatnonzero(~self._is_taken)
        return _sent(row_of_slot, self._device), _sent(empty, self._device)


class Segments:
    """Runs of rows that lie end to end, such as the steps of each clip."""

    def __init__(self, lengths: np.ndarray, device: torch.device) -> None:
        self._starts = _sent(lengths.cumsum() - lengths, device)
        self._segment_of_row = _sent(np.repeat(np.arange(len(lengths)), lengths), device)

    def sum(self, rows: Tensor) -> Tensor:
        """(rows, C) -> (segments, C)"""
        return _WithAdjoint.apply(rows, self._sum, self._repeat)

    def repeat(self, segments: Tensor) -> Tensor:
        """(segments, C) -> (rows, C)"""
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


def _sent(values: np.ndarray, device: torch.device) -> Tensor:
    return sent(torch.from_numpy(values), device)
