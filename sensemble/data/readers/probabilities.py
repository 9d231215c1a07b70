"""Reads tables of probabilities: `id`, optionally `fold`, and a column for each class."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import listing, option
from ...core.ordering import encode
from ...scoring import checks
from ...scoring.outputs import CLASS_GROUP
from ...scoring.predictions import Predictions
from ..columns import Keys, find_column
from ..dataset import Dataset
from .tables.table import Table

_FOLD_NAMES = ("fold", "kfold")


def read_oof(table: Table, data: Dataset, id: str | None = None) -> tuple[Predictions, bool]:
    """Read out-of-fold predictions, which must cover whole folds, in the dataset's order.

    The second result says whether the table had a fold column that confirmed the folds.
    """
    table = _without_unscored(table, data, id)
    ids, rows, values, problems = _read(table, data, id, data.ids)
    fold_of = data.fold_of[rows[rows >= 0]]
    folds = tuple(np.flatnonzero(np.bincount(fold_of)).tolist())
    is_needed = np.isin(data.fold_of, folds)
    if not _fills(rows, is_needed):
        names, needed = ids.to_pylist(), data.ids[is_needed].tolist()
        problems += checks.id_problems(names, set(data.ids.tolist()))
        problems += checks.missing_id_problems(names, needed, "folds that it has in part")
    fold_column = find_column(table.origin, table.columns, None, _FOLD_NAMES)
    if fold_column is not None and len(fold_of) == len(ids):
        problems += _fold_problems(ids, *table.coded(fold_column), fold_of)
    checks.refuse(table.origin, problems)
    needed_ids = data.ids if is_needed.all() else data.ids[is_needed]
    ordered = checks.normalised(values).take(rows.argsort(), axis=0)
    oof = Predictions(needed_ids, data.classes, ordered, data.fingerprint, folds)
    return oof, fold_column is not None


def read_test(table: Table, data: Dataset, id: str | None = None) -> Predictions:
    """Read test predictions in the order of the dataset's test clips, or else in the file's."""
    known = data.ids[:0] if data.test is None else data.test.ids
    ids, rows, values, problems = _read(table, data, id, known)
    if _fills(rows, np.ones(len(known), dtype=bool)):
        names, order = known, rows.argsort()
    else:
        names, order = np.array(ids.to_pylist()), np.arange(len(ids))
    checks.refuse(table.origin, problems + data.test_id_problems(names))
    ordered = checks.normalised(values).take(order, axis=0)
    return Predictions(names, data.classes, ordered, data.fingerprint, ())


def _without_unscored(table: Table, data: Dataset, id: str | None) -> Table:
    """Drop the rows that no fold holds out, whatever they were filled with."""
    id = Keys(id, like=data.keys).find(table.origin, table.columns).id
    if id is None or len(data.scored_rows) == len(data):
        return table
    is_kept = _positions(table.names(id), data.ids[data.fold_of < 0]) < 0
    if not is_kept.any():
        checks.refuse(table.origin, ["it has only rows that no fold scores"])
    return table.filtered(is_kept)


def _read(
    table: Table, data: Dataset, id: str | None, known: np.ndarray
) -> tuple[pa.ChunkedArray, np.ndarray, np.ndarray, list[str]]:
    """Return the table's ids, their positions in `known`, the probabilities, and any problems."""
    id = Keys(id, like=data.keys).find(table.origin, table.columns).id
    if id is None:
        remedy = (
            f"it has {listing(table.columns)}. Rows join by id, so name theirs with {option('id')}"
        )
        checks.refuse(table.origin, [f"no column 'id'; {remedy}"])
    ids = table.names(str(id))
    exact = {name: name for name in data.classes if name in table.columns}
    spare = [name for name in table.columns if name not in exact and name != id]
    columns = {
        name: exact.get(name) or find_column(table.origin, spare, None, [name])
        for name in data.classes
    }
    problems = []
    if missing := [name for name, column in columns.items() if column is None]:
        used = {*columns.values(), *_FOLD_NAMES}
        unused = [name for name in spare if name not in used]
        problems.append(f"missing classes: {listing(missing)}{_hint(data, unused)}")
    present = list(filter(None, columns.values()))
    values = np.empty((len(ids), len(present)), order="F")
    with ThreadPoolExecutor(1) as thread:  # shuffled ids take as long as the numbers
        rows = thread.submit(_positions, ids, known)
        for number, column in enumerate(present):
            values[:, number] = table.numbers(column)
        problems += checks.value_problems(ids, values, whole=not missing)
    return ids, rows.result(), values, problems


def _positions(ids: pa.ChunkedArray, among: np.ndarray) -> np.ndarray:
    """Return each id's position in `among`, or -1, without making Python strings of them."""
    known = pa.table({"id": among})["id"]
    if ids.equals(known):
        return np.arange(len(among))
    rows = pc.index_in(ids, known).fill_null(-1).to_numpy()
    pa.default_memory_pool().release_unused()  # the hash table, which Arrow would hold on to
    return rows


def _fills(rows: np.ndarray, is_needed: np.ndarray) -> bool:
    """Return whether `rows` holds exactly the needed positions, each once."""
    return rows.min() >= 0 and np.array_equal(
        np.bincount(rows, minlength=len(is_needed)), is_needed
    )


def _hint(data: Dataset, unused: Sequence[str]) -> str:
    if data.class_groups and set(data.class_groups) <= set(unused):
        return f". Its columns are the class groups: import it with {option('head', CLASS_GROUP)}"
    return f" (columns that name no class: {listing(unused)})" if unused else ""


def _fold_problems(
    ids: pa.ChunkedArray, names: list[str], stated: np.ndarray, fold_of: np.ndarray
) -> list[str]:
    """Describe the rows whose fold in the file differs from their fold in the dataset.

    The file may count its folds from 1, or name them, as long as their order is the same. `stated`
    has each row's position among the `names` that the file gives its folds.
    """
    rank_of_fold = (np.bincount(fold_of) > 0).cumsum() - 1
    if np.array_equal(encode(names)[stated], rank_of_fold[fold_of]):
        return []
    wrong = [
        f"{name} ({names[theirs] or 'empty'}, not {ours})"
        for name, theirs, ours in zip(ids.to_pylist(), stated, fold_of, strict=True)
        if names[theirs] != str(ours)
    ]
    return [
        f"its folds differ from the dataset's for the ids {listing(wrong)}. Train on the folds "
        f"from `sensemble data folds`, or add the data with {option('fold_column')}"
    ]
