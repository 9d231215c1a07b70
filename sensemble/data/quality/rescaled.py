"""Makes overlaps detectable in clips that were centred or scaled one by one."""

import numpy as np

from ..clips import Clip

_STEPS = 3
_LEVELS = 11.37
"""This is not a round number, so that no ratio of small integers falls on a rounding boundary."""


def comparable(clip: Clip) -> Clip:
    """Replace each sensor that was rescaled by a code that is invariant to scale and offset."""
    return {
        name: _shape(values) if _is_rescaled(values) else values for name, values in clip.items()
    }


def _is_rescaled(values: np.ndarray) -> bool:
    """Return whether the clip, or each of its channels, has a mean of 0 or spans 0 to 1."""
    if values.dtype.kind != "f" or len(values) <= _STEPS:
        return False
    if abs(values.mean()) < 1e-4 * np.abs(values[:_STEPS]).max():
        return True
    return bool(values.min() == 0 and values.max() == 1 and 0 < np.median(values) < 1)


def _shape(values: np.ndarray) -> np.ndarray:
    """Encode each step as its rounded share of the distance covered in the next few steps."""
    steps = np.diff(values.astype(np.float64), axis=0)
    count = len(steps) - _STEPS + 1
    distance = np.sum([np.abs(steps[start : start + count]) for start in range(_STEPS)], axis=0)
    shape = np.zeros(values.shape, dtype=np.float32)
    np.divide(steps[:count], distance, out=shape[:count], where=distance > 0, casting="unsafe")
    return np.round(_LEVELS * shape) + 0  # which turns -0 into 0
