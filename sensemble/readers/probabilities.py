"""Tables of probabilities: `id`, optionally `fold`, and one column a class."""

from collections.abc import Sequence

import numpy as np

from sensemble.core import checks
from sensemble.core.columns import Keys, find_column
from sensemble.core.dataset import Dataset
from sensemble.core.errors import listing
from sensemble.core.folds import encode
from sensemble.core.outputs import CLASS_GROUP
from sensemble.core.predictions import Predictions
from sensemble.readers.table import Table

_FOLD_NAMES = ("fold", "kfold")


def read_oof(table: Table, data: Dataset, id: str | None = None) -> tuple[Predictions, bool]:
    """Whole folds in the dataset's order, and whether a fold column confirmed them."""
    ids, values, problems = _read(table, data, id)
    known = set(data.ids.tolist())
    problems += checks.id_problems(ids, known)
    fold_of = data.fold_of[data.clips.rows(name for name in ids if name in known)]
    folds = tuple(np.unique(fold_of).tolist())
    needed = data.ids[np.isin(data.fold_of, folds)]
    problems += checks.missing_id_problems(ids, needed.tolist(), "folds that it has in part")
    fold_column = find_column(table.origin, table.columns, None, _FOLD_NAMES)
    if fold_column is not None and len(fold_of) == len(ids):
        problems += _fold_problems(ids, table.text(fold_column), fold_of)
    checks.refuse(table.origin, problems)
    found = Predictions(
        np.array(ids), data.classes, checks.normalised(values), data.fingerprint, folds
    )
    return found.select(needed), fold_column is not None


def read_test(table: Table, data: Dataset, id: str | None = None) -> Predictions:
    ids, values, problems = _read(table, data, id)
    checks.refuse(table.origin, problems + data.test_id_problems(ids))
    return Predictions(np.array(ids), data.classes, checks.normalised(values), data.fingerprint, ())


def _read(table: Table, data: Dataset, id: str | None) -> tuple[list[str], np.ndarray, list[str]]:
    id = Keys(id, like=data.keys).find(table.origin, table.columns).id
    if id is None:
        remedy = f"it has {listing(table.columns)}. Rows join by id, so name theirs with --id"
        checks.refuse(table.origin, [f"no column 'id'; {remedy}"])
    ids = table.text(str(id))
    exact = {name: name for name in data.classes if name in table.columns}
    spare = [name for name in table.columns if name not in exact and name != id]
    columns = {
        name: exact.get(name) or find_column(table.origin, spare, None, [name])
        for name in data.classes
    }
    problems = []
    if missing := [name for name, column in columns.items() if column is None]:
        unused = [name for name in spare if name not in (*columns.values(), *_FOLD_NAMES)]
        problems.append(f"missing classes: {listing(missing)}{_hint(data, unused)}")
    found = [table.numbers(column) for column in columns.values() if column is not None]
    values = np.stack(found, axis=1) if found else np.empty((len(ids), 0))
    return ids, values, problems + checks.value_problems(ids, values, whole=not missing)


def _hint(data: Dataset, unused: Sequence[str]) -> str:
    if data.class_groups and set(data.class_groups) <= set(unused):
        return f". Its columns are the class groups: import it with --head {CLASS_GROUP}"
    return f" (columns that name no class: {listing(unused)})" if unused else ""


def _fold_problems(ids: Sequence[str], stated: Sequence[str], fold_of: np.ndarray) -> list[str]:
    """The file may count its folds from 1, or name them, as long as their order is the same."""
    if (encode(stated) == np.unique(fold_of, return_inverse=True)[1]).all():
        return []
    wrong = [
        f"{name} ({theirs or 'empty'}, not {ours})"
        for name, theirs, ours in zip(ids, stated, fold_of, strict=True)
        if theirs != str(ours)
    ]
    return [
        f"its folds differ from the dataset's for the ids {listing(wrong)}. Train on the folds "
        "from `sensemble data folds`, or add the data with --fold-column"
    ]
