"""Keeping a fit to few tensor shapes.

On a GPU each new shape costs cuDNN a plan and the training step a recording, so a little padding
repays itself. On a CPU padding is only more work.
"""

import torch

FEW_SHAPES_ON = {"cuda"}


def wants_few_shapes(device: torch.device | str) -> bool:
    return torch.device(device).type in FEW_SHAPES_ON


def rounded_up(size: int, per_doubling: int, least_step: int = 1) -> int:
    """The next size on a ladder that has `per_doubling` rungs from one power of two to the next."""
    step = max(least_step, 2 ** (size.bit_length() - 1) // per_doubling)
    return -(-size // step) * step
