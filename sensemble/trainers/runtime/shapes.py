"""On a GPU, a fit pads its tensors to a few fixed shapes.

On a GPU each new shape costs cuDNN a plan and the training step a recording, so a little padding
repays itself. On a CPU padding is only more work.
"""

import torch

FEW_SHAPES_ON = {"cuda"}


def prefers_static_shapes(device: torch.device | str) -> bool:
    """Return whether padding to a few fixed shapes is faster on this device."""
    return torch.device(device).type in FEW_SHAPES_ON


def rounded_up(size: int, per_doubling: int, least_step: int = 1) -> int:
    """Round `size` up to one of `per_doubling` even steps between consecutive powers of two."""
    step = max(least_step, 2 ** (size.bit_length() - 1) // per_doubling)
    return -(-size // step) * step
