"""How a dataset is to be cross-validated, and the folds that follow from that."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sensemble.core import limits
from sensemble.core.columns import find_column
from sensemble.core.errors import SensembleError, listing
from sensemble.core.folds import draw_folds, encode, merged_by_twins
from sensemble.core.own_metric import MetricFunction
from sensemble.core.schema import Schema
from sensemble.core.source import Source
from sensemble.core.windows import Windowing

_MOST_STRATA = 10


@dataclass(frozen=True)
class Validation:
    """How models on a dataset are to be cross-validated."""

    group: str | None = None
    folds: int | str = 5
    fold_column: str | None = None
    stratify: Sequence[str] = ()
    metric: str | MetricFunction | None = None
    """A name, `file.py:function`, or a function. By default, the source's."""
    higher_is_better: bool = True
    """For a function. The named metrics know their own direction."""
    schema: Schema = field(default_factory=Schema)
    windowing: Windowing | None = None
    """That by which the sources were cut."""


def assign_folds(
    source: Source,
    labels: Sequence[str],
    groups: Sequence[str] | None,
    twins: list[list[int]],
    validation: Validation,
) -> np.ndarray:
    """`twins` are the rows of identical clips."""
    if validation.fold_column is not None:
        folds = encode(filled_column(source, validation.fold_column))
        if folds.max() == 0:
            raise SensembleError(f"'{validation.fold_column}' names one fold; two are needed.")
        return folds
    if groups is not None and twins:
        groups = merged_by_twins(groups, twins)
        if len(set(groups)) < 2:
            copies = listing(source.ids[row] for row in twins[0])
            raise SensembleError(
                f"{source.origin}: identical clips, such as {copies}, tie all of its subjects "
                "together, so no folds can keep them apart. Drop the copies."
            )
    if validation.folds == "subject":
        if groups is None:
            raise SensembleError(
                f"One fold a subject needs subjects, and {source.origin} names none. "
                "Name their column with --group."
            )
        return encode(groups)
    if not str(validation.folds).isdecimal():
        raise SensembleError(f"--folds takes a number or 'subject', not '{validation.folds}'.")
    extra = [_binned(filled_column(source, name)) for name in validation.stratify]
    strata = list(map("\t".join, zip(labels, *extra, strict=True)))
    limits.FOLDS.check(int(validation.folds), "--folds")
    if groups is not None or not twins:
        return draw_folds(source.ids, strata, groups, int(validation.folds))
    leader = np.arange(len(labels))
    for rows in twins:
        leader[rows] = min(rows, key=source.ids.__getitem__)
    leaders, follows = np.unique(leader, return_inverse=True)
    ids, strata = ([values[row] for row in leaders] for values in (source.ids, strata))
    return draw_folds(ids, strata, None, int(validation.folds))[follows]


def filled_column(source: Source, name: str) -> Sequence[str]:
    column = str(find_column(source.origin, source.columns, name))
    return source.require_filled(f"'{column}'", source.columns[column])


def _binned(values: Sequence[str]) -> Sequence[str]:
    """A measurement, such as height, is balanced by its quartile."""
    if len(set(values)) <= _MOST_STRATA:
        return values
    try:
        numbers = np.array([value.replace(",", ".") for value in values], dtype=float)
    except ValueError:
        return values
    return np.digitize(numbers, np.quantile(numbers, [0.25, 0.5, 0.75])).astype(str).tolist()
