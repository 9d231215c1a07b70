"""These functions split an epoch into batches, and decide how many are augmented in one call."""

import math

import numpy as np
import torch

from ..data.clips import Clips
from ..data.sensors import values_per_frame
from .recipe import Recipe
from .runtime.shapes import prefers_static_shapes

Device = torch.device | str

_LENGTH_JITTER = 0.3
"""Length often predicts the class, so an exact sort would give batches of a single class."""
_CPU_VALUES_AT_ONCE, _CPU_BATCHES_AT_ONCE = 2**19, 16
_GPU_VALUES_AT_ONCE, _GPU_BATCHES_AT_ONCE = 2**26, 64
_GPU_BATCHES_WITHOUT_GRADIENTS = 4


def steps_per_epoch(rows: int, batch_size: int) -> int:
    """Count an epoch's batches, so that no row is dropped and batch norm never gets only one."""
    return max(1, min(math.ceil(rows / batch_size), rows // 2))


def draw_batches(
    recipe: Recipe, clips: Clips, rows: np.ndarray, rng: np.random.Generator, device: Device = "cpu"
) -> list[np.ndarray]:
    """Shuffle `rows` into one epoch's batches. On a GPU, a few rows repeat to equalise sizes."""
    rows, steps = rng.permutation(rows), steps_per_epoch(len(rows), recipe.batch_size)
    if prefers_static_shapes(device):
        rows = np.concatenate([rows, rows[: -len(rows) % steps]])
    if not (recipe.similar_lengths and recipe.model.pads and keeps_several_lengths(recipe, clips)):
        return np.array_split(rows, steps)
    jittered = clips.lengths[rows] * rng.lognormal(0, _LENGTH_JITTER, len(rows))
    batches = np.array_split(rows[jittered.argsort()], steps)
    return [rng.permutation(batches[index]) for index in rng.permutation(steps)]


def batches_at_once(recipe: Recipe, clips: Clips, values_per_clip: int, device: Device) -> int:
    """Return how many batches to augment together, to spread each transform's call overhead."""
    if prefers_static_shapes(device):
        fitting = _GPU_VALUES_AT_ONCE // (recipe.batch_size * values_per_clip)
        return min(max(fitting, 1), _GPU_BATCHES_AT_ONCE)
    if keeps_several_lengths(recipe, clips):
        return 1  # together, all would be padded to the longest
    values = recipe.batch_size * int(clips.lengths.max()) * values_per_frame(clips.sensors)
    return min(max(_CPU_VALUES_AT_ONCE // values, 1), _CPU_BATCHES_AT_ONCE)


def clips_without_gradients(recipe: Recipe, device: Device) -> int:
    """Return the batch size for inference, which needs far less memory than training."""
    return recipe.batch_size * (
        _GPU_BATCHES_WITHOUT_GRADIENTS if prefers_static_shapes(device) else 1
    )


def keeps_several_lengths(recipe: Recipe, clips: Clips) -> bool:
    """Return whether clips still differ in length when they reach the model."""
    return recipe.features.frames is None and bool(np.ptp(clips.lengths))
