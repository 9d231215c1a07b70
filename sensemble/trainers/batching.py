"""Which rows make each of an epoch's batches, and which batches are prepared together."""

import math

import numpy as np

from sensemble.core.clips import Clips
from sensemble.core.sensors import values_a_frame
from sensemble.trainers.recipe import Recipe

_LENGTH_BLUR = 0.3
"""A class often has its own length. On hand gestures, a nearly exact sort cost six points."""
_VALUES_AT_ONCE = 2**19
_MOST_AT_ONCE = 16


def steps_per_epoch(rows: int, batch_size: int) -> int:
    """Batches are evened out: no row is dropped, and batch norm never meets a batch of one."""
    return max(1, min(math.ceil(rows / batch_size), rows // 2))


def draw_batches(
    recipe: Recipe, clips: Clips, rows: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    rows, steps = rng.permutation(rows), steps_per_epoch(len(rows), recipe.batch_size)
    if not (recipe.similar_lengths and recipe.model.pads and _is_padded(recipe, clips)):
        return np.array_split(rows, steps)
    blurred = clips.lengths[rows] * rng.lognormal(0, _LENGTH_BLUR, len(rows))
    batches = np.array_split(rows[blurred.argsort()], steps)
    return [rng.permutation(batches[index]) for index in rng.permutation(steps)]


def batches_at_once(recipe: Recipe, clips: Clips) -> int:
    """On small clips a transform costs more to call than to run, so batches share the call."""
    if _is_padded(recipe, clips):
        return 1  # together, all would be padded to the longest
    values = recipe.batch_size * int(clips.lengths.max()) * values_a_frame(clips.sensors)
    return min(max(_VALUES_AT_ONCE // values, 1), _MOST_AT_ONCE)


def _is_padded(recipe: Recipe, clips: Clips) -> bool:
    return recipe.features.frames is None and bool(np.ptp(clips.lengths))
