"""Which rows make each of an epoch's batches, and which batches are prepared together."""

import math

import numpy as np
import torch

from ..data.clips import Clips
from ..data.sensors import values_a_frame
from .recipe import Recipe
from .runtime.shapes import wants_few_shapes

Device = torch.device | str

_LENGTH_BLUR = 0.3
"""A class often has its own length. On hand gestures, a nearly exact sort cost six points."""
_CPU_VALUES_AT_ONCE, _CPU_BATCHES_AT_ONCE = 2**19, 16
_GPU_VALUES_AT_ONCE, _GPU_BATCHES_AT_ONCE = 2**26, 64
_GPU_BATCHES_WITHOUT_GRADIENTS = 4


def steps_per_epoch(rows: int, batch_size: int) -> int:
    """Batches are evened out: no row is dropped, and batch norm never meets a batch of one."""
    return max(1, min(math.ceil(rows / batch_size), rows // 2))


def draw_batches(
    recipe: Recipe, clips: Clips, rows: np.ndarray, rng: np.random.Generator, device: Device = "cpu"
) -> list[np.ndarray]:
    """On a GPU all have one size: a batch that would be a row short gets a random row more."""
    rows, steps = rng.permutation(rows), steps_per_epoch(len(rows), recipe.batch_size)
    if wants_few_shapes(device):
        rows = np.concatenate([rows, rows[: -len(rows) % steps]])
    if not (recipe.similar_lengths and recipe.model.pads and keeps_several_lengths(recipe, clips)):
        return np.array_split(rows, steps)
    blurred = clips.lengths[rows] * rng.lognormal(0, _LENGTH_BLUR, len(rows))
    batches = np.array_split(rows[blurred.argsort()], steps)
    return [rng.permutation(batches[index]) for index in rng.permutation(steps)]


def batches_at_once(recipe: Recipe, clips: Clips, values_a_clip: int, device: Device) -> int:
    """A transform can cost more to call than to run, so batches share the call."""
    if wants_few_shapes(device):
        fitting = _GPU_VALUES_AT_ONCE // (recipe.batch_size * values_a_clip)
        return min(max(fitting, 1), _GPU_BATCHES_AT_ONCE)
    if keeps_several_lengths(recipe, clips):
        return 1  # together, all would be padded to the longest
    values = recipe.batch_size * int(clips.lengths.max()) * values_a_frame(clips.sensors)
    return min(max(_CPU_VALUES_AT_ONCE // values, 1), _CPU_BATCHES_AT_ONCE)


def clips_without_gradients(recipe: Recipe, device: Device) -> int:
    """The size of a batch that is only predicted, and so takes far less memory."""
    return recipe.batch_size * (_GPU_BATCHES_WITHOUT_GRADIENTS if wants_few_shapes(device) else 1)


def keeps_several_lengths(recipe: Recipe, clips: Clips) -> bool:
    return recipe.features.frames is None and bool(np.ptp(clips.lengths))
