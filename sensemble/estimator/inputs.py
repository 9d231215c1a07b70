"""Checks an estimator's `X`, `y` and `groups`, and turns them into clips and class numbers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import assert_all_finite, check_array, column_or_1d

from sensemble.core.errors import SensembleError, counted, listing


class InvalidInputError(SensembleError, ValueError):
    """An estimator was given bad input, for which scikit-learn's callers expect a ValueError."""


@contextmanager
def checking_input() -> Iterator[None]:
    """Raise scikit-learn's complaints as Sensemble's errors, in the same words."""
    try:
        yield
    except ValueError as error:
        raise InvalidInputError(str(error)) from None


def as_clips(X: Any) -> np.ndarray | list[np.ndarray]:
    """Return float32 clips: a list of (channels, frames) arrays, or else `X` as one array."""
    if isinstance(X, pd.DataFrame) and X.index.nlevels == 2:  # a row for each clip and frame
        X = [frames.to_numpy().T for _, frames in X.groupby(level=0, sort=False)]
    elif isinstance(X, pd.DataFrame) and X.size and np.ndim(X.iat[0, 0]):  # a series in each cell
        X = [list(row) for row in X.itertuples(index=False)]
    elif isinstance(X, pd.Series) or (getattr(X, "ndim", 0) == 1 and X.dtype == object):
        X = list(X)
    if not (isinstance(X, list | tuple) and _holds_separate_clips(X)):
        return _as_floats(X)
    clips = [_as_floats(np.atleast_2d(clip)) for clip in X]
    if len(shapes := {frame_shape(clip) for clip in clips}) > 1:
        raise ValueError(
            "Each clip must have the shape (channels, frames), but these differ in their channels: "
            f"{listing(sorted(shape[0] for shape in shapes))}. If time comes first, transpose them."
        )
    return clips


def frame_shape(clip: np.ndarray) -> tuple[int, ...]:
    """Return a clip's shape without its frames. A row of a 2-D `X` has one channel."""
    return (1,) if clip.ndim == 1 else (clip.shape[0], *clip.shape[2:])


def encode_labels(y: Any, clips: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes as `np.unique` orders them, and the class number of each clip."""
    if y is None:
        raise ValueError("AutoClassifier requires y to be passed, but the target y is None.")
    classes, codes = _encoded(column_or_1d(y, warn=True), "y", clips)
    if classes.dtype.kind == "f" and (classes % 1).any() and 2 * len(classes) > clips:
        raise ValueError(
            "Unknown label type: continuous. y looks like a regression target. Bin it into classes."
        )
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes[0]}, and two classes are needed.")
    return classes, codes


def encode_groups(groups: Any, clips: int) -> np.ndarray:
    """Return the group number of each clip."""
    return _encoded(column_or_1d(groups, input_name="groups"), "groups", clips)[1]


def _encoded(values: np.ndarray, name: str, clips: int) -> tuple[np.ndarray, np.ndarray]:
    if len(values) != clips:
        raise ValueError(
            f"X has {counted(clips, 'clip')}, and {name} has {counted(len(values), 'value')}."
        )
    if pd.isna(values).any():
        raise ValueError(f"Input {name} contains NaN or None. Leave those clips out.")
    assert_all_finite(values, input_name=name)
    try:
        return np.unique(values, return_inverse=True)
    except TypeError:
        raise ValueError(f"{name} mixes numbers and strings. Use one or the other.") from None


def _holds_separate_clips(X: list[Any] | tuple[Any, ...]) -> bool:
    """Tell a list of clips from the rows of a table, which are flat and of one length."""
    shapes = {np.shape(entry) for entry in X}
    return len(shapes) > 1 or any(len(shape) > 1 for shape in shapes)


def _as_floats(values: Any) -> np.ndarray:
    return check_array(
        values, dtype=np.float32, allow_nd=True, ensure_all_finite="allow-nan", input_name="X"
    )
