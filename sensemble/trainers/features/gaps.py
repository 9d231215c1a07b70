"""These functions read across the gaps of (B, T, ...) values, where NaN marks what is missing."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def mean_known(values: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Compute `nanmean` with the axes kept, without the boolean passes that are slow on a CPU."""
    total, count = values.nan_to_num(0.0), (values * 0 + 1).nan_to_num_(0.0)
    for axis in axes:
        total, count = total.sum(axis, keepdim=True), count.sum(axis, keepdim=True)
    return total / count


def delayed(values: Tensor, frames: int) -> Tensor:
    """Return the values of so many frames earlier, or of later ones if `frames` is negative."""
    before, after = max(frames, 0), max(-frames, 0)
    edges = (0, 0) * (values.ndim - 2) + (before, after)
    return F.pad(values, edges, value=math.nan).narrow(1, after, values.shape[1])


def bridged(values: Tensor) -> Tensor:
    """Interpolate across gaps of at most twice the channel's usual step between readings.

    A sensor that is logged more slowly than the others would not survive resampling otherwise.
    """
    known, frame = ~values.isnan(), _frames(values)
    moments = frame.float().where(known, math.nan)
    before, after = filled_forward(moments), filled_backward(moments)
    usual = (before[:, -1:] - after[:, :1]) / (known.sum(dim=1, keepdim=True) - 1)
    earlier, later = filled_forward(values), filled_backward(values)
    between = earlier.lerp(later, (frame - before) / (after - before))
    result = between.where(after - before <= 2 * usual + 1, math.nan)
    result = later.where(before.isnan() & (after - frame < usual), result)
    result = earlier.where(after.isnan() & (frame - before < usual), result)
    return values.where(known, result)


def filled_forward(values: Tensor) -> Tensor:
    """Fill each gap with the last value before it."""
    return values.gather(1, (_frames(values) * ~values.isnan()).cummax(dim=1).values)


def filled_backward(values: Tensor) -> Tensor:
    """Fill each gap with the first value after it."""
    return filled_forward(values.flip(1)).flip(1)


def first_known(values: Tensor) -> Tensor:
    """Return each channel's first value that is not NaN: (B, T, ...) -> (B, 1, ...)."""
    return values.gather(1, values.isnan().byte().argmin(dim=1, keepdim=True))


def _frames(values: Tensor) -> Tensor:
    return torch.arange(values.shape[1], device=values.device).view(-1, *[1] * (values.ndim - 2))
