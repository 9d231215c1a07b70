"""This module measures how far apart classes lie, in the raw input and in embeddings."""

from collections.abc import Sequence

import numpy as np

from sensemble.data.dataset import Dataset

FoldEmbeddings = tuple[np.ndarray, np.ndarray]
"""This pair holds one fold's ids, and their embeddings of shape (rows, features)."""

_TEMPLATE_FRAMES = 32


def template_distance(data: Dataset, first: int, second: int) -> float | None:
    """Return ‖μ_A − μ_B‖² / σ²_within of two classes' resampled raw clips, if there are any."""
    if not data.clips.sensors:
        return None
    frames = min(_TEMPLATE_FRAMES, int(data.clips.lengths.max()))
    means, scatter, counts = [], [], []
    for label in (first, second):
        count, total, squares = np.zeros((3, 1))
        for row in np.flatnonzero(data.labels == label).tolist():  # one clip in memory at a time
            values = _flat(data, row, frames)
            count, values = count + ~np.isnan(values), np.nan_to_num(values)
            total, squares = total + values, squares + values**2
        means.append(total / count.clip(min=1))
        scatter.append(squares - total * means[-1])
        counts.append(count)
    seen = (counts[0] > 0) & (counts[1] > 0)
    within = (np.add(*scatter)[seen] / np.add(*counts)[seen]).sum()
    return float((np.subtract(*means)[seen] ** 2).sum() / within) if within > 0 else None


def silhouettes(
    data: Dataset, embeddings: Sequence[FoldEmbeddings], classes: Sequence[int] | None = None
) -> np.ndarray:
    """Return each row's cosine silhouette among all or some classes, or NaN if it has none.

    Each fold's model has its own embedding space, so rows are compared only within their fold.
    """
    values = np.full(len(data), np.nan)
    for ids, points in embeddings:
        from sklearn.metrics import silhouette_samples  # slow to import

        rows = data.clips.rows(ids.tolist())
        kept = (
            np.ones(len(rows), dtype=bool)
            if classes is None
            else np.isin(data.labels[rows], classes)
        )
        labels = data.labels[rows[kept]]
        if 1 < len(set(labels)) < len(labels):
            values[rows[kept]] = silhouette_samples(points[kept], labels, metric="cosine")
    return values


def _flat(data: Dataset, row: int, frames: int) -> np.ndarray:
    picked = np.linspace(0, data.clips.lengths[row] - 1, frames).round().astype(np.int64)
    sensors = data.clips[row].values()
    return np.concatenate([values[picked].ravel() for values in sensors], dtype=np.float64)
