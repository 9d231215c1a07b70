"""Quota decoding, for protocols that record each class at most so many times in a bucket."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from ..core.errors import SensembleError


def assign(probabilities: np.ndarray, quota: int) -> np.ndarray:
    """The likeliest classes for one bucket's rows, with no class more than `quota` times.

    A bucket with more rows than slots fills every slot, and the rest keep their likeliest class.
    """
    from scipy.optimize import linear_sum_assignment  # which takes a fifth of a second

    if quota < 1:
        raise SensembleError(f"A quota must be at least 1, not {quota}.")
    rows, classes = probabilities.shape
    decisions = probabilities.argmax(axis=1)
    if np.bincount(decisions).max() <= quota:
        return decisions
    surprise = -np.log(probabilities.astype(np.float64).clip(min=1e-30))
    # Against each row's best, so that leaving a row without a slot costs nothing.
    regret = surprise - surprise.min(axis=1, keepdims=True)
    slots = np.repeat(np.arange(classes), min(quota, rows))
    placed, slot = linear_sum_assignment(regret[:, slots])
    decisions[placed] = slots[slot]
    return decisions


class OnlineDecoder:
    """Decisions each sample as it arrives, so the answers depend on the order of arrival."""

    def __init__(self, quota: int) -> None:
        self._quota = quota
        self._seen: dict[Hashable, list[np.ndarray]] = defaultdict(list)

    def push(self, bucket: Hashable, probabilities: np.ndarray) -> int:
        """Solve the bucket afresh, and return the class of the new sample."""
        self._seen[bucket].append(probabilities)
        return int(assign(np.stack(self._seen[bucket]), self._quota)[-1])


def decode(
    probabilities: np.ndarray, buckets: Sequence[Hashable], quota: int, online: bool = False
) -> np.ndarray:
    """Each row's class number. Online, the rows arrive in the order given."""
    if online:
        decoder = OnlineDecoder(quota)
        return np.array([decoder.push(*row) for row in zip(buckets, probabilities, strict=True)])
    rows_of = defaultdict(list)
    for row, bucket in enumerate(buckets):
        rows_of[bucket].append(row)
    decisions = np.empty(len(probabilities), dtype=np.int64)
    for rows in rows_of.values():
        decisions[rows] = assign(probabilities[rows], quota)
    return decisions
