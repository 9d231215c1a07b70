"""These functions give what the sensors would have read on a turned or mirrored device or body."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..batch import Batch
from ..landmark_points import Pairs, mirror_partners
from . import quaternions
from .gaps import delayed, filled_forward, first_known


def with_continuous_quaternions(batch: Batch) -> Batch:
    """Choose between q and −q, which are one rotation, so that w starts ≥ 0 and q never jumps."""

    def continuous(_: str, values: Tensor) -> Tensor:
        q = quaternions.unit(values)
        jumps = (q * delayed(filled_forward(q), 1)).sum(dim=2, keepdim=True) < 0
        flips = jumps.cumsum(dim=1) + (first_known(q[..., :1]) < 0)
        return q * (1 - 2 * (flips % 2))

    return batch.map(continuous, of=["quaternion"])


def turned(batch: Batch, degrees: np.ndarray) -> Batch:
    """Turn each clip's device about its own axes, by (B, 3) rotation vectors."""
    turn = _rotations(batch, degrees)
    back = quaternions.inverse(turn)
    batch = batch.map(lambda _, q: quaternions.multiply(q, turn), of=["quaternion"])
    return batch.map(lambda _, vectors: quaternions.rotate(back, vectors), of=["vector"])


def headed(batch: Batch, degrees: np.ndarray) -> Batch:
    """Turn each clip's wearer about the world's vertical, which only a quaternion notices."""
    turn = _rotations(batch, degrees[:, None] * np.array([0.0, 0.0, 1.0]))
    return batch.map(lambda _, q: quaternions.multiply(turn, q), of=["quaternion"])


def mirrored(batch: Batch, pairs: Pairs = ()) -> Batch:
    """Reflect x. Landmarks change sides with their partners, by name or by `pairs`."""

    def reflect(name: str, values: Tensor) -> Tensor:
        sensor = batch.layout[name]
        if sensor.kind == "landmarks":
            x = values[..., :1]
            x = 2 * x.nanmean(dim=(1, 2), keepdim=True) - x
            partners = batch.tensor(mirror_partners(sensor, pairs))
            return torch.cat([x, values[..., 1:]], dim=-1).index_select(2, partners)
        # A rotation's axis reflects the other way round from a direction.
        signs = [1.0, -1.0, -1.0] if sensor.measures == "rotation_rate" else [-1.0, 1.0, 1.0]
        if sensor.kind == "quaternion":
            signs = [1.0, 1.0, -1.0, -1.0]
        return values * batch.tensor(np.array(signs))

    return batch.map(reflect, of=["vector", "quaternion", "landmarks"])


def swapped(batch: Batch, pairs: Sequence[tuple[int, int]]) -> Batch:
    """Exchange channels, counted from 1, in each plain or grid sensor that has them."""

    def swap(_: str, values: Tensor) -> Tensor:
        order = np.arange(values.shape[2])
        for first, second in pairs:
            if max(first, second) <= len(order):
                order[[first - 1, second - 1]] = order[[second - 1, first - 1]]
        return values.index_select(2, batch.tensor(order))

    return batch.map(swap, of=["plain", "grid"]) if pairs else batch


def _rotations(batch: Batch, degrees: np.ndarray) -> Tensor:
    return quaternions.from_rotation_vector(batch.tensor(np.radians(degrees)[:, None]))
