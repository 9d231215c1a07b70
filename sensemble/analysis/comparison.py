"""A comparison tells whether one model is better than another by more than noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sensemble.core.errors import SensembleError
from sensemble.data.dataset import Dataset
from sensemble.scoring.intervals import Difference, paired_difference
from sensemble.scoring.predictions import Predictions


@dataclass(frozen=True)
class Comparison:
    """A comparison holds two models' scores on the same rows, and their paired difference."""

    names: tuple[str, str]
    """The names of the two runs or blends."""
    metric: str
    """The name of the metric."""
    scores: tuple[float, float]
    """The two scores, in the order of `names`."""
    difference: Difference
    """The gain of the first over the second, with its standard error and 95% interval."""
    rows: int
    """The number of rows that both predicted."""
    subjects: int | None
    """The number of subjects that the interval is based on, or None if it is not by subject."""
    flattered: tuple[str, ...] = ()
    """The names whose scores may be optimistic, as training may have seen the scored rows."""

    @property
    def verdict(self) -> str:
        """The verdict is a sentence that says which is better, or that the difference is noise."""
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
        """Convert the comparison to plain values, as `--json` prints it.

        Returns:
            A dictionary of `names`, `metric`, `scores`, `difference`, `standard_error`, `interval`,
            `noise`, `verdict`, `rows` and `subjects`.
        """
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
    """Compare two sets of predictions on the rows that both predicted.

    Args:
        data: The dataset that holds the labels.
        names: The names to report for `first` and `second`.
        first: One model's out-of-fold predictions.
        second: The other model's.
        by_subject: Whether the interval treats subjects, rather than clips, as independent.

    Returns:
        The two scores and their paired difference.
    """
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
