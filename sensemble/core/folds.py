"""Cross-validation folds: drawn once, from content alone."""

import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sensemble.core.errors import SensembleError

SEED = 42


@dataclass(frozen=True, eq=False)
class Fold:
    index: int
    train: np.ndarray
    valid: np.ndarray
    """Row numbers, in the order of the file that the dataset was read from."""


def natural_order(names: Iterable[str]) -> list[str]:
    """The distinct names, sorted so that `2` comes before `10`."""

    def key(name: str) -> tuple[list[int | str], str]:
        parts = re.split(r"([0-9]+)", name)
        return [int(part) if index % 2 else part for index, part in enumerate(parts)], name

    return sorted(set(names), key=key)


def encode(values: Sequence[str]) -> np.ndarray:
    """Number the distinct values from 0, in natural order."""
    number = {name: index for index, name in enumerate(natural_order(values))}
    return np.array([number[value] for value in values], dtype=np.int64)


def draw_folds(
    ids: Sequence[str], strata: Sequence[str], groups: Sequence[str] | None, count: int
) -> np.ndarray:
    """Each row's fold: stratified, with every group kept whole and no fold empty."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    if count < 2:
        raise SensembleError(f"Cross-validation needs at least 2 folds, not {count}.")
    if groups is not None and len(set(groups)) <= count:
        return encode(groups)

    by_id = np.argsort(np.array(ids, dtype=str))  # so that the order of the rows has no say
    stratum = encode(strata)[by_id]
    if np.bincount(stratum).max() < count:
        raise SensembleError(
            f"No class has the {count} clips that {count} stratified folds need. "
            "Check that the labels are classes, or ask for fewer folds with --folds."
        )
    group = None if groups is None else encode(groups)[by_id]
    splitter = StratifiedKFold if group is None else StratifiedGroupKFold
    folds = np.empty(len(ids), dtype=np.int64)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # it keeps its column
        splits = splitter(count, shuffle=True, random_state=SEED).split(stratum, stratum, group)
        for index, (_, valid) in enumerate(splits):
            folds[valid] = index
    if group is not None:
        _fill_empty_folds(folds, group, count)
    return folds[np.argsort(by_id)]


def merged_by_twins(groups: Sequence[str], twins: Sequence[Sequence[int]]) -> list[str]:
    """Subjects who share an identical clip become one, under the first of their names."""
    from scipy.cluster.hierarchy import DisjointSet

    together = DisjointSet(groups)
    for first, *others in twins:
        for row in others:
            together.merge(groups[first], groups[row])
    leader = {name: min(names) for names in together.subsets() for name in names}
    return [leader[name] for name in groups]


def _fill_empty_folds(folds: np.ndarray, groups: np.ndarray, count: int) -> None:
    """StratifiedGroupKFold can leave a fold empty: give it a group from the most crowded one."""
    for empty in np.setdiff1d(np.arange(count), folds):
        crowded = max((np.unique(groups[folds == fold]) for fold in range(count)), key=len)
        folds[groups == crowded[-1]] = empty
