"""Finds channels that leak the label, such as a label's code that was left among the signals."""

from collections.abc import Sequence

import numpy as np

from ...core.ordering import encode
from ..clips import Clip
from ..sensors import Sensor

_MOST_CLIPS, _FEWEST_CLIPS = 2_000, 20
_NEARLY_ALL = 0.95


class ChannelMeans:
    """Keeps each channel's mean in some clips of every class, as the clips are stored."""

    def __init__(self, sensors: Sequence[Sensor], labels: Sequence[str]) -> None:
        self._sensors, self._labels = sensors, encode(labels if sensors else [])
        sizes = np.bincount(self._labels)
        order = self._labels.argsort(kind="stable")
        turn = np.empty_like(order)  # each clip's number within its class
        turn[order] = np.arange(len(order)) - np.repeat(sizes.cumsum() - sizes, sizes)
        share = max(4, _MOST_CLIPS // max(len(sizes), 1))
        self._is_kept = turn % -(-sizes // share)[self._labels] == 0
        self._means = list[np.ndarray]()

    def add(self, row: int, clip: Clip) -> None:
        """Record the channels' means, if this row is in the sample."""
        if self._is_kept[row]:
            self._means.append(np.concatenate([_means(sensor, clip) for sensor in self._sensors]))

    def leaking_channels(self) -> list[str]:
        """Name the channels whose level alone tells nearly every clip's class."""
        labels = self._labels[self._is_kept]
        order = labels.argsort(kind="stable")
        order = order[np.bincount(labels)[labels[order]] > 1]
        classes, labels = np.unique(labels[order], return_inverse=True)
        if len(order) < _FEWEST_CLIPS or len(classes) < 2:
            return []
        names = [name for sensor in self._sensors for name in channel_names(sensor)]
        means = np.stack(self._means)[order].T
        halves = np.arange(len(labels)) % 2 == 0, np.arange(len(labels)) % 2 == 1
        return [
            name
            for name, values in zip(names, means, strict=True)
            if _recall(values, labels, *halves) >= _NEARLY_ALL
            and _recall(values, labels, *halves[::-1]) >= _NEARLY_ALL
        ]


def channel_names(sensor: Sensor) -> Sequence[str]:
    """Name a sensor's columns, or else its points, or else its channels by number."""
    return (
        sensor.channels
        or sensor.points
        or [f"{sensor.name}[{number}]" for number in range(sensor.shape[0])]
    )


def _means(sensor: Sensor, clip: Clip) -> np.ndarray:
    values = np.asarray(clip[sensor.name], dtype=np.float32)
    values = values.reshape(len(values), len(sensor.channels) or sensor.shape[0], -1)
    with np.errstate(all="ignore"):  # infinite values are refused as they are stored
        means = values.mean(axis=(0, 2))
        if np.isnan(means).any():
            means = np.nansum(values, axis=(0, 2)) / (~np.isnan(values)).sum(axis=(0, 2))
    return np.where(np.isfinite(means), means, 0).astype(np.float32)


def _recall(values: np.ndarray, labels: np.ndarray, known: np.ndarray, asked: np.ndarray) -> float:
    """Return the mean recall on the `asked` rows of guessing the class with the nearest median."""
    sizes = np.bincount(labels[known])
    ordered = values[known][np.lexsort((values[known], labels[known]))].astype(np.float64)
    medians = ordered[sizes.cumsum() - sizes + sizes // 2]
    classes = medians.argsort()
    borders = (medians[classes][1:] + medians[classes][:-1]) / 2
    is_right = classes[borders.searchsorted(values[asked])] == labels[asked]
    return float((np.bincount(labels[asked], is_right) / np.bincount(labels[asked])).mean())
