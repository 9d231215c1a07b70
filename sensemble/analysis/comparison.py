"""A comparison tells whether one model is better than another by more than noise."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sensemble.core.errors import SensembleError
from sensemble.data.dataset import Dataset
from sensemble.scoring.intervals import Difference, paired_difference
from sensemble.scoring.metrics import Metric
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
    left_out: dict[str, int] = field(default_factory=dict)
    """How many clips of a file were not scored, as `trained_on`, `overlapping` or `unlabelled`."""
    shared_subjects: tuple[str, ...] = ()
    """The scored subjects of a file who are also in either model's training data."""
    notes: tuple[str, ...] = ()
    """Sentences about what was left out of a file, and what limits the comparison."""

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
            `noise`, `verdict`, `rows`, `subjects`, `left_out`, `shared_subjects` and `notes`.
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
            "left_out": self.left_out,
            "shared_subjects": self.shared_subjects,
            "notes": self.notes,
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
    a, b = (part.in_class_order(data.classes) for part in (first, second.select(first.ids)))
    return paired(names, data.metric, labels, (a, b), groups, data.subjects is not None)


def paired(
    names: tuple[str, str],
    metric: Metric,
    labels: np.ndarray,
    probabilities: tuple[np.ndarray, np.ndarray],
    groups: np.ndarray | None,
    are_subjects: bool,
) -> Comparison:
    """Score two models' probabilities for the same rows. `groups` numbers the correlated rows."""
    a, b = (metric.condensed(labels, part) for part in probabilities)
    return Comparison(
        names,
        metric.name,
        (metric(labels, a), metric(labels, b)),
        paired_difference(metric, labels, a, b, groups),
        len(labels),
        int(np.count_nonzero(np.bincount(groups))) if groups is not None and are_subjects else None,
    )
