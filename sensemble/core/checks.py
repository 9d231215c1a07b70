"""Other people's probabilities are checked at the door, and every fault is listed at once."""

from collections.abc import Collection, Sequence

import numpy as np

from sensemble.core.errors import SensembleError, listing, repeats


def id_problems(ids: Sequence[str], known: Collection[str] | None) -> list[str]:
    """`known` is None where any id will do."""
    problems = []
    if empty := [row + 1 for row, name in enumerate(ids) if not name]:
        problems.append(f"rows without an id: {listing(empty)}")
    if repeated := repeats(filter(None, ids)):
        problems.append(f"duplicate ids: {listing(repeated)}")
    if known is not None and (strangers := [name for name in ids if name and name not in known]):
        problems.append(f"unknown ids: {listing(strangers)} (the dataset's are like {min(known)})")
    return problems


def missing_id_problems(ids: Sequence[str], needed: Sequence[str], of: str) -> list[str]:
    present = set(ids)
    missing = [name for name in needed if name not in present]
    return [f"missing ids of {of}: {listing(missing)}"] if missing else []


def value_problems(ids: Sequence[str], values: np.ndarray, whole: bool = True) -> list[str]:
    """`whole` is false where classes are missing, so that no row could sum to 1."""

    def offenders(rows: np.ndarray) -> str:
        return listing(ids[row] for row in np.flatnonzero(rows).tolist())

    problems = []
    if (broken := ~np.isfinite(values).all(axis=1)).any():
        problems.append(f"NaN, empty or non-numeric values for the ids {offenders(broken)}")
    if (outside := ~broken & ((values < -1e-6) | (values > 1 + 1e-4)).any(axis=1)).any():
        problems.append(
            f"values outside 0 to 1 for the ids {offenders(outside)}. If these are logits, apply "
            "a softmax; if percentages, divide by 100"
        )
    rounding = 0.02 + 0.0005 * values.shape[1]
    unbalanced = ~broken & ~outside & (np.abs(values.sum(axis=1) - 1) > rounding)
    if whole and unbalanced.any():
        problems.append(
            f"rows that do not sum to 1 for the ids {offenders(unbalanced)}. Probabilities are "
            "needed, not logits or one-vs-rest scores"
        )
    return problems


def refuse(what: str, problems: Sequence[str]) -> None:
    if problems:
        raise SensembleError(f"{what} cannot be used:" + "".join(f"\n  {p}" for p in problems))


def normalised(values: np.ndarray) -> np.ndarray:
    """Mend the rows that rounding left off 1, and leave the others bit for bit."""
    values = np.ascontiguousarray(values, dtype=np.float64).clip(min=0)
    sums = values.sum(axis=1, keepdims=True)
    return np.where(np.abs(sums - 1) > 1e-5, values / sums, values).astype(np.float32)
