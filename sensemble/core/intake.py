"""Arrays from anyone's model, checked and keyed by id and class name."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sensemble.core import checks
from sensemble.core.columns import as_text
from sensemble.core.dataset import Dataset
from sensemble.core.errors import SensembleError, listing, repeats
from sensemble.core.folds import Fold, natural_order
from sensemble.core.predictions import Predictions


def fold_predictions(
    data: Dataset, fold: Fold, values: Any, classes: Iterable[Any] | None, ids: Iterable[Any]
) -> Predictions:
    """In the order of `fold.valid`."""
    own = data.ids[fold.valid]
    names = as_text(ids)
    problems = checks.id_problems(names, set(own.tolist()))
    problems += checks.missing_id_problems(names, own.tolist(), "this fold")
    what = f"The probabilities of fold {fold.index}"
    return _keyed(what, data, fold, values, classes, names, problems).select(own)


def test_predictions(
    data: Dataset,
    fold: Fold | None,
    values: Any,
    classes: Iterable[Any] | None,
    ids: Iterable[Any] | None,
) -> Predictions:
    """In the order of the dataset's test samples, or sorted by id where it has none."""
    if ids is None and data.test is None:
        raise SensembleError(
            f"'{data.name}' was added without test samples, so give the ids of the test rows too."
        )
    order = None if data.test is None else data.test.ids
    names = as_text(ids if ids is not None else () if order is None else order)
    found = _keyed(
        "The test probabilities", data, fold, values, classes, names, data.test_id_problems(names)
    )
    return found.select(np.array(natural_order(names)) if order is None else order)


def _keyed(
    what: str,
    data: Dataset,
    fold: Fold | None,
    values: Any,
    classes: Iterable[Any] | None,
    ids: Sequence[str],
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
    if strangers := [name for name in names if name not in data.classes]:
        problems.append(
            f"unknown classes: {listing(strangers)} (the dataset has {listing(data.classes)})"
        )
    if repeated := repeats(names):
        problems.append(f"duplicate classes: {listing(repeated)}")
    # A model need not know a class that its training rows lacked. It keeps its column, with zeros.
    taught = np.unique(data.labels if fold is None else data.labels[fold.train])
    if missing := [data.classes[label] for label in taught if data.classes[label] not in names]:
        problems.append(f"missing classes: {listing(missing)}")
    checks.refuse(what, problems + checks.value_problems(ids, matrix, whole=not missing))

    aligned = np.zeros((len(ids), len(data.classes)))
    aligned[:, [data.classes.index(name) for name in names]] = matrix
    folds = () if fold is None else (fold.index,)
    return Predictions(
        np.array(ids), data.classes, checks.normalised(aligned), data.fingerprint, folds
    )
