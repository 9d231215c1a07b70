"""These functions give rare classes more say in a fit, by weight or by drawing them more often."""

import numpy as np


def class_weights(labels: np.ndarray, classes: int, power: float) -> np.ndarray:
    """Return (K,) weights in proportion to count^-power, with a mean of 1 over these labels.

    A class without clips is weighted like one with a single clip.
    """
    weights = np.bincount(labels, minlength=classes).clip(min=1) ** -float(power)
    return (weights / weights[labels].mean()).astype(np.float32)


def balanced_rows(
    rows: np.ndarray, labels: np.ndarray, power: float, rng: np.random.Generator
) -> np.ndarray:
    """Draw as many rows as are given, with each class in proportion to count^(1 - power).

    The draws are evenly spaced, so each class gets its share to within one clip, and no clip
    repeats while another of its class is left out. `labels` has the class of each of `rows`.
    """
    if not power:
        return rows
    order = np.lexsort((rng.random(len(rows)), labels))
    ends = class_weights(labels, 0, power)[labels[order]].cumsum(dtype=np.float64)
    draws = (np.arange(len(rows)) + rng.random()) * (ends[-1] / len(rows))
    return rows[order[np.searchsorted(ends[:-1], draws, side="right")]]
