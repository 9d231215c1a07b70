"""Whether one model is really better than another."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sensemble.core.errors import SensembleError
from sensemble.data.dataset import Dataset
from sensemble.scoring.intervals import Difference, paired_difference
from sensemble.scoring.predictions import Predictions


@dataclass(frozen=True)
class Comparison:
    names: tuple[str, str]
    metric: str
    scores: tuple[float, float]
    difference: Difference
    rows: int
    subjects: int | None
    flattered: tuple[str, ...] = ()
    """Those of the names whose predictions may have seen their own rows."""

    @property
    def verdict(self) -> str:
        first, second = self.names
        if self.difference.is_noise:
            return f"The difference is noise: '{first}' and '{second}' cannot be told apart."
        better, worse = self.names if self.difference.gain > 0 else (second, first)
        if better in self.flattered:
            return (
                f"'{better}' scores higher than '{worse}', but unverified folds or stopping on the "
                "validation fold may be why."
            )
        return f"'{better}' is better than '{worse}', by more than noise."

    def summary(self) -> dict[str, Any]:
        return {
            "names": self.names,
            "metric": self.metric,
            "scores": self.scores,
            "difference": self.difference.gain,
            "standard_error": self.difference.standard_error,
            "interval": self.difference.interval,
            "noise": self.difference.is_noise,
            "verdict": self.verdict,
            "rows": self.rows,
            "subjects": self.subjects,
        }


def compare(
    data: Dataset,
    names: tuple[str, str],
    first: Predictions,
    second: Predictions,
    by_subject: bool = True,
) -> Comparison:
    """On the rows that both predicted."""
    first = first.among(second.ids)
    if not len(first):
        raise SensembleError(f"'{names[0]}' and '{names[1]}' have no fold in common.")
    rows = data.rows(first)
    labels, groups = data.labels[rows], data.units_of(rows) if by_subject else None
    a, b = (
        data.metric.condensed(labels, part.in_class_order(data.classes))
        for part in (first, second.select(first.ids))
    )
    return Comparison(
        names,
        data.metric.name,
        (data.metric(labels, a), data.metric(labels, b)),
        paired_difference(data.metric, labels, a, b, groups),
        len(rows),
        None
        if groups is None or data.subjects is None
        else int(np.count_nonzero(np.bincount(groups))),
    )
