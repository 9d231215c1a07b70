"""Quota decoding picks classes when each occurs at most so many times in a bucket of samples."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from ..core.errors import SensembleError


def assign(probabilities: np.ndarray, quota: int) -> np.ndarray:
    """Pick the likeliest classes for one bucket, using no class more than `quota` times.

    If there are more rows than the quotas allow, every quota is filled and the remaining rows keep
    their likeliest class.

    Args:
        probabilities: The bucket's probabilities, of shape (rows, classes).
        quota: The most rows that one class may be given.

    Returns:
        Each row's class index, of shape (rows,).
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    if quota < 1:
        raise SensembleError(f"A quota must be at least 1, not {quota}.")
    rows, classes = probabilities.shape
    decisions = probabilities.argmax(axis=1)
    if np.bincount(decisions).max() <= quota:
        return decisions
    losses = -np.log(probabilities.astype(np.float64).clip(min=1e-30))
    # Relative to each row's best class, so that leaving a row without a slot costs nothing.
    regret = losses - losses.min(axis=1, keepdims=True)
    slots = np.repeat(np.arange(classes), min(quota, rows))  # (slots,): each slot's class
    placed, slot = linear_sum_assignment(regret[:, slots])
    decisions[placed] = slots[slot]
    return decisions


class OnlineDecoder:
    """An online decoder assigns a class to each sample as it arrives, under a quota.

    Earlier results are never revised, so they depend on the order of arrival.

    Args:
        quota: The most times that one class can occur in a bucket.
    """

    def __init__(self, quota: int) -> None:
        self._quota = quota
        self._seen: dict[Hashable, list[np.ndarray]] = defaultdict(list)

    def push(self, bucket: Hashable, probabilities: np.ndarray) -> int:
        """Add a sample to its bucket, and decode it with the bucket's earlier samples.

        Args:
            bucket: Any key that identifies the samples that share a quota, such as a subject's id.
            probabilities: The sample's class probabilities, of shape (classes,).

        Returns:
            The index of the class assigned to this sample.
        """
        self._seen[bucket].append(probabilities)
        return int(assign(np.stack(self._seen[bucket]), self._quota)[-1])


def decode(
    probabilities: np.ndarray, buckets: Sequence[Hashable], quota: int, online: bool = False
) -> np.ndarray:
    """Pick a class for every row, applying the quota within each bucket.

    Args:
        probabilities: The probabilities, of shape (rows, classes).
        buckets: The key of each row's bucket.
        quota: The most times that one class can occur in a bucket.
        online: Whether to decode the rows in order, each without sight of the later ones.

    Returns:
        Each row's class index, of shape (rows,).
    """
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
