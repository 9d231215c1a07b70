"""`scan` is a loop over time that `torch.export` can trace at any length."""

from collections.abc import Callable

import torch
from torch import Tensor

Tensors = tuple[Tensor, ...]


def scan(
    step: Callable[[Tensors, Tensors], Tensors],
    state: Tensors,
    inputs: Tensors,
    reverse: bool = False,
) -> Tensors:
    """Carry a state through the frames of the (B, T, ...) inputs, and return it for every frame.

    `step` takes the state and one frame of each input, and returns the next state as new tensors.
    """
    if torch.compiler.is_exporting():  # a Python loop would be unrolled to the example's length
        from torch._higher_order_ops.scan import scan as traced_scan

        def traced_step(state: Tensors, frame: Tensors) -> tuple[Tensors, Tensors]:
            state = step(state, frame)
            return state, tuple(part.clone() for part in state)  # outputs may not share memory

        by_frame = tuple(values.transpose(0, 1) for values in inputs)  # (T, B, ...)
        _, stacked = traced_scan(traced_step, state, by_frame, reverse=reverse)
        return tuple(part.transpose(0, 1) for part in stacked)
    order = slice(None, None, -1 if reverse else 1)
    frames = list(zip(*(values.unbind(dim=1) for values in inputs), strict=True))
    states = []
    for frame in frames[order]:
        state = step(state, frame)
        states.append(state)
    return tuple(torch.stack(parts, dim=1) for parts in zip(*states[order], strict=True))
