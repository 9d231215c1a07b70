"""Tells when a fold's model learns a class from much less than a model of all the clips does."""

import numpy as np

from ..dataset import Dataset

_VERY_FEW_CLIPS = 3
"""A fold's model that has no more of a class than this lacks at least a quarter of it."""


def folds_train_on_very_few(data: Dataset) -> bool:
    """Tell whether most clips are scored by a model that saw very few clips of their class."""
    labels, classes = data.labels, len(data.classes)
    seen = [
        np.bincount(labels[fold.train], minlength=classes)[labels[fold.valid]]
        for fold in data.folds
    ]
    return bool((np.concatenate(seen) <= _VERY_FEW_CLIPS).mean() > 0.5)
