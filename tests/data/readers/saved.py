"""Simulated recordings whose true values are known, and ways to save and compare them."""

import re
import shlex
from itertools import product

import numpy as np
import pandas as pd

AXES = ["acc_x", "acc_y", "acc_z"]
LABELS, SUBJECTS = ["lift", "sit_down"], ["p01", "p02", "p03", "p04", "p05"]


def signal(label, frames=24, channels=3, seed=0):
    """Smooth waves, which are faster for the second label."""
    phases = np.arange(frames)[:, None] * 0.3 * (1 + LABELS.index(label)) + 2 * np.arange(channels)
    return (np.sin(phases) + np.random.default_rng(seed).normal(0, 0.05, phases.shape)).round(3)


def clips(frames=24, channels=3):
    """Maps each label and subject to a clip."""
    keys = enumerate(product(LABELS, SUBJECTS))
    return {key: signal(key[0], frames, channels, seed) for seed, key in keys}


def as_csv(file, values):
    pd.DataFrame(values, columns=AXES).to_csv(file, index=False)


def save(folder, name="{subject}/{label}_1.csv", write=as_csv, **sizes):
    for (label, subject), values in (truth := clips(**sizes)).items():
        (file := folder / name.format(label=label, subject=subject)).parent.mkdir(
            parents=True, exist_ok=True
        )
        write(file, values)
    return truth


def values_of(clip):
    return np.hstack([values.reshape(len(values), -1) for values in clip.values()])


def assert_holds(data, truth):
    """The dataset has exactly these clips, each under its label and, if any, its subject."""
    assert len(data) == len(truth)
    for (label, subject), expected in truth.items():
        (row,) = (
            row
            for row in range(len(data))
            if (values := values_of(data.clips[row])).shape == expected.shape
            and np.allclose(values, expected, atol=1e-5)
        )
        assert data.y[row] == label
        assert data.group_column != "subject" or data.groups[row] == subject


def advice(text, keyword):
    """The value that a message gives for a keyword, as in pattern='...'."""
    return shlex.split(re.search(rf"{keyword}=('[^']*')", str(text))[1])[0]
