"""Assigns rows to stratified folds, exactly as scikit-learn 1.9's shuffled splitters do.

Stored datasets are recognised by their folds, so no release of a library may change those.
"""

import numpy as np

SEED = 42


def stratified_folds(strata: np.ndarray, count: int) -> np.ndarray:
    """Return each row's fold, as `StratifiedKFold` would. Strata are numbered from 0."""
    _, first_rows, stratum_of = np.unique(strata, return_index=True, return_inverse=True)
    first_alike = first_rows[stratum_of]  # strata take their turns in the order of appearance
    rows = first_alike.argsort(kind="stable")
    dealt, rng = np.arange(len(rows)) % count, np.random.RandomState(SEED)
    for share in np.split(dealt, np.flatnonzero(np.diff(first_alike[rows])) + 1):
        share.sort()
        rng.shuffle(share)
    folds = np.empty_like(dealt)
    folds[rows] = dealt
    return folds


def stratified_group_folds(strata: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Return each row's fold, as `StratifiedGroupKFold` would. Strata and groups count from 0.

    The least even group goes first, and each goes to the fold that keeps the strata most even.
    """
    sizes = np.bincount(strata)
    cells, counts = np.unique(groups * len(sizes) + strata, return_counts=True)
    bounds = np.searchsorted(cells, np.arange(groups.max() + 2) * len(sizes))

    def strata_of(group: int) -> np.ndarray:
        span = slice(bounds[group], bounds[group + 1])
        return np.bincount(cells[span] % len(sizes), counts[span], minlength=len(sizes))

    shuffled = np.random.RandomState(SEED).permutation(len(bounds) - 1).tolist()
    held, fold_of_group = np.zeros((count, len(sizes))), np.empty(len(shuffled), dtype=np.int64)
    for group in sorted(shuffled, key=lambda group: -strata_of(group).std()):
        added = strata_of(group)
        fold_of_group[group] = fold = evenest_fold(held, added, sizes)
        held[fold] += added
    return fold_of_group[groups]


def evenest_fold(held: np.ndarray, added: np.ndarray, sizes: np.ndarray) -> int:
    """Choose the fold for a group. Of folds that do about equally well, the smaller one wins.

    `held` has shape (folds, strata), and `added` and `sizes` have shape (strata,).
    """
    best, least_spread, least_rows = 0, np.inf, np.inf
    for fold, rows in enumerate(held.sum(axis=1).tolist()):
        held[fold] += added
        spread = float((held / sizes).std(axis=0).mean())
        held[fold] -= added
        is_close = abs(spread - least_spread) <= 1e-8 + 1e-5 * least_spread
        if spread < least_spread or (is_close and rows < least_rows):
            best, least_spread, least_rows = fold, spread, rows
    return best
