"""Scoring a selection honestly: each fold is scored by a choice made on the other folds."""

from collections.abc import Sequence

import numpy as np

from sensemble.core.uncertainty import score_interval
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.selection import Selection
from sensemble.ensemble.tree import Scores


def evaluate(
    pool: Pool, selection: Selection, uncorrected: Sequence[str] = ()
) -> tuple[np.ndarray, Scores]:
    """The weights chosen on all the folds, and their scores."""
    data = pool.data
    weights = selection.choose(pool, [fold.index for fold in data.folds])
    rows, probabilities = pool.mix(weights, np.arange(len(data)))
    oof = data.metric(data.labels[rows], probabilities)

    rows, probabilities = cross_fit(pool, selection)
    groups = data.groups[rows] if data.groups is not None else None
    return weights, Scores(
        metric=data.metric.name,
        oof=oof,
        estimate=data.metric(data.labels[rows], probabilities),
        interval=score_interval(data.metric, data.labels[rows], probabilities, groups),
        population=data.population,
        rows=len(rows),
        uncorrected=tuple(uncorrected),
    )


def cross_fit(pool: Pool, selection: Selection) -> tuple[np.ndarray, np.ndarray]:
    """Rows and their probabilities, from members and weights that were chosen without them."""
    folds = pool.data.folds
    parts = [
        pool.mix(
            selection.choose(pool, [other.index for other in folds if other is not fold]),
            fold.valid,
        )
        for fold in folds
    ]
    rows, probabilities = zip(*parts, strict=True)
    return np.concatenate(rows), np.concatenate(probabilities)
