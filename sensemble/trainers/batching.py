"""Which rows make each of an epoch's batches, and which batches are prepared together."""

import math
from collections.abc import Sequence

import numpy as np

from sensemble.core.clips import Clips
from sensemble.trainers.recipe import Recipe

_LENGTH_BLUR = 0.08
"""A class often has its own length. Sorted exactly, a batch would hold few classes."""
_VALUES_AT_ONCE, _MOST_AT_ONCE = 2**19, 16
_VALUES_TO_SORT, _MOST_TO_SORT = 2**24, 4


def steps_per_epoch(rows: int, batch_size: int) -> int:
    """Batches are evened out: no row is dropped, and batch norm never meets a batch of one."""
    return max(1, min(math.ceil(rows / batch_size), rows // 2))


def batches_at_once(recipe: Recipe, clips: Clips) -> int:
    """On small clips a transform costs more to call than to run, so batches share the call."""
    channels = sum(math.prod(sensor.shape) for sensor in clips.sensors)
    values = recipe.batch_size * int(clips.lengths.max()) * channels
    if _by_length(recipe):  # augmentation changes lengths, so these are sorted again after it
        return min(max(_VALUES_TO_SORT // values, 1), _MOST_TO_SORT)
    return min(max(_VALUES_AT_ONCE // values, 1), _MOST_AT_ONCE)


def draw_groups(
    recipe: Recipe, clips: Clips, rows: np.ndarray, rng: np.random.Generator
) -> list[tuple[np.ndarray, int]]:
    """The rows that are prepared together, and how many batches they make."""
    rows, at_once = rng.permutation(rows), batches_at_once(recipe, clips)
    if _by_length(recipe):
        rows = rows[_roughly_sorted(clips.lengths[rows], rng)]
    batches = np.array_split(rows, steps_per_epoch(len(rows), recipe.batch_size))
    groups = [batches[first : first + at_once] for first in range(0, len(batches), at_once)]
    return [(np.concatenate(groups[at]), len(groups[at])) for at in rng.permutation(len(groups))]


def split_group(
    recipe: Recipe, lengths: np.ndarray, count: int, rng: np.random.Generator
) -> Sequence[np.ndarray | slice]:
    """Each batch's positions in a prepared group."""
    if not _by_length(recipe):
        return [slice(its[0], its[-1] + 1) for its in np.array_split(range(len(lengths)), count)]
    batches = np.array_split(_roughly_sorted(lengths, rng), count)
    return [rng.permutation(batches[at]) for at in rng.permutation(count)]


def _by_length(recipe: Recipe) -> bool:
    return recipe.similar_lengths and recipe.features.frames is None


def _roughly_sorted(lengths: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (lengths * rng.lognormal(0, _LENGTH_BLUR, len(lengths))).argsort()
