"""Validates probabilities that come from outside Sensemble, and reports all problems at once."""

from collections.abc import Collection, Sequence

import numpy as np

from ..core.errors import SensembleError, listing, repeats

_LOWEST, _HIGHEST = -1e-6, 1 + 1e-4


def id_problems(ids: Sequence[str], known: Collection[str] | None) -> list[str]:
    """Describe any empty, duplicate or unknown ids. If `known` is None, no id is unknown."""
    problems = []
    if "" in ids:
        empty = [row + 1 for row, name in enumerate(ids) if not name]
        problems.append(f"rows without an id: {listing(empty)}")
    if repeated := repeats(filter(None, ids)):
        problems.append(f"duplicate ids: {listing(repeated)}")
    if known is not None and (unknown_ids := [name for name in ids if name and name not in known]):
        problems.append(
            f"unknown ids: {listing(unknown_ids)} (the dataset's are like {min(known)})"
        )
    return problems


def same_id_problems(ids: np.ndarray, needed: np.ndarray, of: str) -> list[str]:
    """Describe how `ids` differ from the `needed` ids, ignoring their order."""
    if np.array_equal(ids, needed):
        return []
    names, known = ids.tolist(), needed.tolist()
    return id_problems(names, set(known)) + missing_id_problems(names, known, of)


def missing_id_problems(ids: Sequence[str], needed: Sequence[str], of: str) -> list[str]:
    """Describe the `needed` ids that are absent. `of` says whose ids they are, such as a fold's."""
    present = set(ids)
    missing = [name for name in needed if name not in present]
    return [f"missing ids of {of}: {listing(missing)}"] if missing else []


def value_problems(
    ids: Sequence[str] | np.ndarray, values: np.ndarray, whole: bool = True
) -> list[str]:
    """Describe the rows of `values` (rows × classes) that are not probability distributions.

    Set `whole` to False if some classes are missing, so that rows need not sum to 1.
    """

    def offenders(rows: np.ndarray) -> str:
        return listing(ids[row] for row in np.flatnonzero(rows).tolist())

    problems = []
    broken = outside = np.zeros(len(values), dtype=bool)
    if not _LOWEST <= values.min(initial=0) <= values.max(initial=0) <= _HIGHEST:  # or one is NaN
        broken = ~np.isfinite(values).all(axis=1)
        outside = ~broken & ((values < _LOWEST) | (values > _HIGHEST)).any(axis=1)
    if broken.any():
        problems.append(f"NaN, empty or non-numeric values for the ids {offenders(broken)}")
    if outside.any():
        problems.append(
            f"values outside 0 to 1 for the ids {offenders(outside)}. If these are logits, apply "
            "a softmax; if percentages, divide by 100"
        )
    rounding = 0.02 + 0.0005 * values.shape[1]
    unbalanced = ~broken & ~outside & (np.abs(_row_sums(values) - 1) > rounding)
    if whole and unbalanced.any():
        problems.append(
            f"rows that do not sum to 1 for the ids {offenders(unbalanced)}. Probabilities are "
            "needed, not logits or one-vs-rest scores"
        )
    return problems


def refuse(what: str, problems: Sequence[str]) -> None:
    """Raise one error that lists all the problems of `what`, if there are any."""
    if problems:
        raise SensembleError(f"{what} cannot be used:" + "".join(f"\n  {p}" for p in problems))


def normalised(values: np.ndarray) -> np.ndarray:
    """Rescale the rows that rounding left off 1, and keep the others bit for bit, as float32."""
    values = values.clip(min=0) if values.min(initial=0) < 0 else values
    result, sums = values.astype(np.float32, order="C"), _row_sums(values)
    rows = np.flatnonzero(np.abs(sums - 1) > 1e-5)
    result[rows] = values[rows] / sums[rows, None]
    return result


def _row_sums(values: np.ndarray) -> np.ndarray:
    return np.einsum("ij->i", values, dtype=np.float64)  # `sum` is slow on short rows
