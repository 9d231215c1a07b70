"""Validates arrays of probabilities from a user's model, and keys them by id and class name."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..core.errors import SensembleError, listing, repeats
from ..core.ordering import natural_order
from ..scoring import checks
from ..scoring.predictions import Predictions
from .columns import as_text
from .dataset import Dataset
from .folds.fold import Fold


def fold_predictions(
    data: Dataset, fold: Fold, values: Any, classes: Iterable[Any] | None, ids: np.ndarray | None
) -> Predictions:
    """Validate one fold's probabilities (rows × classes), and order them like `fold.valid`.

    `values` must already be in that order, unless `ids` names its rows.
    """
    needed = data.ids[fold.valid]
    problems = [] if ids is None else checks.same_id_problems(ids, needed, "this fold")
    what = f"The probabilities of fold {fold.index}"
    keyed = _keyed(what, data, fold, values, classes, needed if ids is None else ids, problems)
    return keyed.select(needed)


def test_predictions(
    data: Dataset,
    fold: Fold | None,
    values: Any,
    classes: Iterable[Any] | None,
    ids: np.ndarray | None,
) -> Predictions:
    """Validate test probabilities (rows × classes), and order them like the dataset's test clips.

    If the dataset has no test clips, the rows are sorted by id.
    """
    order = None if data.test is None else data.test.ids
    if (ids := order if ids is None else ids) is None:
        raise SensembleError(
            f"'{data.name}' was added without test samples, so give the ids of the test rows too."
        )
    problems = data.test_id_problems(ids)
    keyed = _keyed("The test probabilities", data, fold, values, classes, ids, problems)
    return keyed.select(np.array(natural_order(ids.tolist())) if order is None else order)


def as_ids(ids: Iterable[Any] | None) -> np.ndarray | None:
    """Convert ids of any type to an array of strings."""
    return None if ids is None else np.array(as_text(ids), dtype=str)


def _keyed(
    what: str,
    data: Dataset,
    fold: Fold | None,
    values: Any,
    classes: Iterable[Any] | None,
    ids: np.ndarray,
    problems: list[str],
) -> Predictions:
    classes = getattr(values, "columns", None) if classes is None else classes
    if classes is None:
        raise SensembleError(
            f"{what} need classes=, since columns join by name, never by position."
        )
    names, matrix = as_text(classes), np.asarray(values, dtype=np.float64)
    if matrix.shape != (len(ids), len(names)):
        expected = f"{len(ids)} rows × {len(names)} classes"
        checks.refuse(what, [*problems, f"their shape is {matrix.shape}, not {expected}"])
    column_of = {name: column for column, name in enumerate(data.classes)}
    if unknown_classes := [name for name in names if name not in column_of]:
        problems.append(
            f"unknown classes: {listing(unknown_classes)} (the dataset has {listing(data.classes)})"
        )
    if repeated := repeats(names):
        problems.append(f"duplicate classes: {listing(repeated)}")
    # A model need not know a class that its training rows lacked. It keeps its column, with zeros.
    if missing := sorted(column_of.keys() - names, key=column_of.__getitem__):
        trained_on = set(
            np.unique(data.labels if fold is None else data.labels[fold.train]).tolist()
        )
        if missing := [name for name in missing if column_of[name] in trained_on]:
            problems.append(f"missing classes: {listing(missing)}")
    checks.refuse(what, problems + checks.value_problems(ids, matrix, whole=not missing))

    aligned = checks.normalised(matrix)
    if tuple(names) != data.classes:
        given, aligned = aligned, np.zeros((len(ids), len(data.classes)), dtype=np.float32)
        aligned[:, [column_of[name] for name in names]] = given
    folds = () if fold is None else (fold.index,)
    return Predictions(ids, data.classes, aligned, data.fingerprint, folds)
