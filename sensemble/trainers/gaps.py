"""Reading across the gaps of clips × frames × ... values, in which NaN marks what is missing."""

import math

import torch
from torch import Tensor


def delayed(values: Tensor, frames: int) -> Tensor:
    """What was so many frames earlier, or if negative, later."""
    result, kept = torch.full_like(values, math.nan), max(values.shape[1] - abs(frames), 0)
    if frames >= 0:
        result[:, values.shape[1] - kept :] = values[:, :kept]
    else:
        result[:, :kept] = values[:, values.shape[1] - kept :]
    return result


def filled_forward(values: Tensor) -> Tensor:
    frame = torch.arange(values.shape[1], device=values.device).view(-1, *[1] * (values.ndim - 2))
    return values.gather(1, (frame * ~values.isnan()).cummax(dim=1).values)


def filled_backward(values: Tensor) -> Tensor:
    return filled_forward(values.flip(1)).flip(1)


def first_known(values: Tensor) -> Tensor:
    """With a time axis of 1."""
    return values.gather(1, values.isnan().byte().argmin(dim=1, keepdim=True))
