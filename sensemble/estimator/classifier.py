"""`AutoClassifier` runs `auto` on arrays, and predicts with the blend that it made."""

import time
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from sensemble.core.progress import Progress
from sensemble.data.columns import as_text
from sensemble.data.dataset import Dataset
from sensemble.estimator.aeon_support import AeonTags
from sensemble.estimator.inputs import (
    as_clips,
    checking_input,
    encode_groups,
    encode_labels,
    frame_shape,
)
from sensemble.estimator.portable_blend import PortableBlend
from sensemble.estimator.temporary_workspace import temporary_workspace
from sensemble.platform.tracking.records import SavedBlend
from sensemble.search.auto.budget import OutOfTimeError
from sensemble.workspace import Workspace

_LEAST_RETRY_SECONDS = 15.0


class AutoClassifier(AeonTags, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier that trains and blends suitable models within a time budget.

    Each `fit` runs `Workspace.auto` from scratch. The fitted estimator holds the blend's weights,
    so it needs no workspace and can be pickled.

    Args:
        budget: The seconds that `fit` may take. If they are too few for any model, it warns and
            takes longer.
        folds: The number of folds that score and weight the models. A tiny set gets fewer.
        metric: What the blend is chosen by: `accuracy`, `balanced_accuracy`, `macro_f1` or
            `log_loss`.
        max_ms: The most milliseconds that all the blend's models may take for one clip.
        max_mb: The most megabytes that all the blend's weights may take.
        workers: How many models train at once. By default, as many as the machine has room for.
        workspace: A folder in which each `fit` keeps its dataset and runs. By default, they are
            kept in a temporary folder that is then deleted.

    Attributes:
        classes_: The distinct labels, in the order and with the dtype that `np.unique` gives.
        n_classes_: The number of classes.
        n_features_in_: The length of the second axis of `X`: its channels, or if it has only two
            axes, its frames.
        estimate_: The blend's cross-validated score on `metric`.
        members_: The weight of each of the blend's members, by name.
        dataset_: The name of the dataset in `workspace`, or None without one.
        fit_time_millis_: How long `fit` took, as aeon's classifiers report it.

    Example:
        classifier = sensemble.AutoClassifier(budget=60).fit(X, y, groups=subjects)
        labels = classifier.predict(X_test)
    """

    def __init__(
        self,
        budget: float = 60,
        *,
        folds: int = 5,
        metric: str = "accuracy",
        max_ms: float | None = None,
        max_mb: float | None = None,
        workers: int | None = None,
        workspace: str | Path | None = None,
    ) -> None:
        self.budget = budget
        self.folds = folds
        self.metric = metric
        self.max_ms = max_ms
        self.max_mb = max_mb
        self.workers = workers
        self.workspace = workspace

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train the models and blend them. Nothing of an earlier `fit` is kept.

        Args:
            X: The clips: an array of shape (clips, channels, frames) or (clips, frames), a list of
                (channels, frames) arrays of any lengths, or a DataFrame. NaN is a missing value.
            y: The label of each clip.
            groups: The subject of each clip. Each subject then stays within one fold.

        Returns:
            The estimator itself.

        Raises:
            SensembleError: If the input or a parameter is not valid. This is also a ValueError.
        """
        started = time.monotonic()
        for fitted in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, fitted)
        with checking_input():
            self._check_parameters()
            clips = self._clips(X, reset=True)
            classes, codes = encode_labels(y, len(clips))
            subjects = None if groups is None else encode_groups(groups, len(clips))
        self._class_names = _names_of(classes)
        with self._open_workspace() as ws:
            data = self._add_data(ws, clips, codes, subjects)
            blend = self._train(ws, data, started)
            self._blend = PortableBlend(ws.experiment(data), blend)
            self.estimate_ = blend.estimate
            self.members_ = {member.run: share for member, share in blend.tree.shares()}
        self.dataset_ = None if self.workspace is None else data.name
        self.classes_, self.n_classes_ = classes, len(classes)
        self.fit_time_millis_ = round(1000 * (time.monotonic() - started))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class.

        Args:
            X: The clips, in any form that `fit` takes, with the channels that it was given.

        Returns:
            An array of shape (clips, classes), whose columns are in the order of `classes_`.
        """
        check_is_fitted(self, "classes_")
        with checking_input():
            clips = self._clips(X, reset=False)
        predictions = self._blend.predictor.predict({"X": _with_channels(clips)})
        probabilities = predictions.in_class_order(self._class_names).astype(float)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable class of each clip.

        Args:
            X: The clips, in any form that `fit` takes, with the channels that it was given.

        Returns:
            One of `classes_` for each clip.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy on labelled clips.

        Args:
            X: The clips, in any form that `fit` takes, with the channels that it was given.
            y: The label of each clip.
            sample_weight: How much each clip counts. By default, all count the same.

        Returns:
            The share of the clips that are predicted correctly.
        """
        predicted = self.predict(X)
        with checking_input():
            labels = column_or_1d(y)
            if predicted.dtype.kind == "f":  # `accuracy_score` would refuse a class such as 0.5
                labels, predicted = (
                    labels.astype(float).astype(str),
                    predicted.astype(float).astype(str),
                )
            return float(accuracy_score(labels, predicted, sample_weight=sample_weight))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        tags.non_deterministic = True  # the number of epochs depends on timing
        return tags

    def _check_parameters(self) -> None:
        if not (isinstance(self.budget, Real) and self.budget > 0):
            raise ValueError(f"budget= needs a number of seconds above 0, not {self.budget!r}.")
        if not (isinstance(self.folds, Integral) and self.folds >= 2):
            raise ValueError(f"folds= needs a whole number of at least 2, not {self.folds!r}.")

    def _clips(self, X: Any, reset: bool) -> np.ndarray | list[np.ndarray]:
        """Read `X`, and record its layout or compare that with the layout that `fit` recorded."""
        clips = as_clips(X)
        is_table, shape = clips[0].ndim == 1, frame_shape(clips[0])
        if reset:
            self._is_table, self._frame_shape = is_table, shape
            self.n_features_in_ = len(clips[0])
        elif shape != self._frame_shape:
            expected = ", ".join(map(str, [self._frame_shape[0], "frames", *self._frame_shape[1:]]))
            raise ValueError(
                f"The classifier was fitted on clips of shape ({expected}), and each clip of X has "
                f"the shape {clips[0].shape}. To predict a single clip, put it in a list."
            )
        if is_table and self._is_table:
            validate_data(self, X, reset=reset, skip_check_array=True)
        return clips

    def _open_workspace(self) -> AbstractContextManager[Workspace]:
        if self.workspace is None:
            return temporary_workspace()
        return nullcontext(Workspace(self.workspace, Progress()))

    def _add_data(
        self,
        ws: Workspace,
        clips: np.ndarray | list[np.ndarray],
        codes: np.ndarray,
        subjects: np.ndarray | None,
    ) -> Dataset:
        columns = {"X": _with_channels(clips), "y": np.array(self._class_names)[codes]}
        if subjects is not None:
            columns["subject"] = subjects
        # Identical clips stay in one fold, so they count once.
        distinct = {(code, hash(clip.tobytes())) for code, clip in zip(codes, clips, strict=True)}
        if len(distinct) == len(self._class_names):  # only the refits can learn every class
            columns["fold"] = codes % self.folds
        return ws.add_data(
            f"fit-{uuid4().hex[:8]}",  # `auto` would build on the runs of an earlier dataset
            columns,
            folds=min(int(self.folds), len(distinct)),
            fold_column="fold" if "fold" in columns else None,
            metric=self.metric,
            exact_labels=True,
            channels_first=True,
        )

    def _train(self, ws: Workspace, data: Dataset, started: float) -> SavedBlend:
        """Run `auto`, for longer if it must: a benchmark needs a model even on a busy machine."""
        budget = float(self.budget)
        auto = partial(ws.auto, data, max_ms=self.max_ms, max_mb=self.max_mb, workers=self.workers)
        while True:
            try:
                return auto(budget=budget, started=started)
            except OutOfTimeError:
                longer, started = max(2 * budget, _LEAST_RETRY_SECONDS), time.monotonic()
            ws.progress.warn(
                f"{budget:g} s were too few for any model, so `fit` takes up to {longer:g} s more. "
                "Raise budget=."
            )
            budget = longer


def _names_of(classes: np.ndarray) -> list[str]:
    """Name the classes by their labels, or by their numbers if two labels would read the same."""
    names = as_text(classes)
    is_usable = all(name.isprintable() and name for name in names) and len(set(names)) == len(names)
    return names if is_usable else list(map(str, range(len(classes))))


def _with_channels(clips: np.ndarray | list[np.ndarray]) -> list[np.ndarray]:
    return [np.atleast_2d(clip) for clip in clips]
