"""Cross-validation folds are drawn once, and depend only on the data's content."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...core.errors import SensembleError
from ...core.ordering import encode
from .stratifying import stratified_folds, stratified_group_folds

TRAIN_ONLY = -1
"""The fold number of a row that every model trains on, and that none is scored on."""
GAP = -2
"""The fold number of a row between two blocks of time, which only a refit trains on."""


@dataclass(frozen=True, eq=False)
class Fold:
    """A fold is one split of a dataset into training rows and validation rows.

    Rows are numbered in the order of the file that the dataset was read from.

    Example:
        for fold in data.folds:
            model.fit(X[fold.train], data.y[fold.train])
    """

    index: int
    """The fold's number, counted from 0."""
    valid: np.ndarray
    """The numbers of the rows that this fold's model is scored on."""
    _fold_of: np.ndarray = field(repr=False)

    def __repr__(self) -> str:
        return f"<Fold {self.index}: {len(self.train):,} train rows, {len(self.valid):,} valid>"

    @cached_property
    def train(self) -> np.ndarray:
        """The numbers of the rows that this fold's model may train on."""
        return training_rows(self._fold_of, [self.index])


def training_rows(fold_of: np.ndarray, held_out: Sequence[int]) -> np.ndarray:
    """Give the rows that a model may train on if it is to be scored on these folds."""
    return np.flatnonzero(~np.isin(fold_of, [*held_out, GAP] if held_out else []))


def keeps_apart(fold_of: np.ndarray, groups: np.ndarray) -> bool:
    """Tell whether every group stays within one fold. Groups are numbered from 0."""
    some_fold, is_used = np.zeros(groups.max() + 1, dtype=np.int64), fold_of != GAP
    groups, fold_of = groups[is_used], fold_of[is_used]
    some_fold[groups] = fold_of
    return np.array_equal(some_fold[groups], fold_of)


def draw_folds(
    ids: Sequence[str], strata: Sequence[str], groups: Sequence[str] | None, count: int
) -> np.ndarray:
    """Assign each row a fold: stratified, with every group kept whole and no fold empty.

    A stratum with fewer rows than folds has each in another fold, unless groups prevent that.
    """
    if count < 2:
        raise SensembleError(f"Cross-validation needs at least 2 folds, not {count}.")
    if groups is not None and len(set(groups)) <= count:
        return encode(groups)

    by_id = np.argsort(np.array(ids, dtype=str))  # so that the order of the rows has no say
    stratum = encode(strata)[by_id]
    if np.bincount(stratum).max() < 2:
        raise SensembleError(
            "No class has the two clips that stratified folds need, one to learn from and one to "
            "score. Check that the labels are classes, and that no column to stratify by is unique."
        )
    folds = np.empty(len(ids), dtype=np.int64)
    if groups is None:
        folds[by_id] = stratified_folds(stratum, count)
    else:
        group = encode(groups)
        folds[by_id] = stratified_group_folds(stratum, group[by_id], count)
        _fill_empty_folds(folds, group, count)
    return folds


def merged_by_duplicates(groups: Sequence[str], duplicates: Sequence[Sequence[int]]) -> list[str]:
    """Merge the subjects whose clips share frames, under the first of their names."""
    from scipy.cluster.hierarchy import DisjointSet

    together = DisjointSet(groups)
    for first, *others in duplicates:
        for row in others:
            together.merge(groups[first], groups[row])
    leader = {name: min(names) for names in together.subsets() for name in names}
    return [leader[name] for name in groups]


def _fill_empty_folds(folds: np.ndarray, groups: np.ndarray, count: int) -> None:
    """Dealing groups can leave a fold empty: give it a group from the most crowded one."""
    for empty in np.setdiff1d(np.arange(count), folds):
        crowded = max((np.unique(groups[folds == fold]) for fold in range(count)), key=len)
        folds[groups == crowded[-1]] = empty
