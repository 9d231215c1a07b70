"""A comparison tells whether one model is better than another by more than noise."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from sensemble.core.errors import SensembleError
from sensemble.data.dataset import Dataset
from sensemble.data.folds.nouns import SUBJECT, group_noun
from sensemble.scoring.intervals import Difference, paired_difference
from sensemble.scoring.metrics import Metric
from sensemble.scoring.predictions import Predictions, same_names

Outcome = Literal["better", "worse", "noise", "too few subjects"]

_ENOUGH_GROUPS = 6
"""Fewer cannot pass a sign test at the 5% level, even if one model wins on all of them."""


@dataclass(frozen=True)
class Groups:
    """Groups are the sets of compared rows whose errors are correlated, such as subjects."""

    numbers: np.ndarray
    """Each row's group."""
    noun: str
    """What one group is called, such as `recording`."""
    among_several: bool
    """Whether the models are meant for several groups, so that a single one settles nothing."""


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
    higher_is_better: bool = True
    """False if the metric is a loss. The gain is positive for the better model either way."""
    too_few: str | None = None
    """What the rows have too few of to tell, such as `subjects` or `recordings`, or else None."""

    @property
    def outcome(self) -> Outcome:
        """The first is `better` or `worse`, or there is only `noise`, or `too few subjects`."""
        if self.too_few == f"{SUBJECT}s":
            return "too few subjects"
        if self.too_few or self.difference.is_noise:
            return "noise"
        return "better" if self.difference.gain > 0 else "worse"

    @property
    def verdict(self) -> str:
        """The verdict is a sentence that says which is better, or why that cannot be told."""
        first, second = self.names
        if self.too_few:
            return f"There are too few {self.too_few} to tell '{first}' and '{second}' apart."
        if self.outcome == "noise":
            return f"The difference is noise: '{first}' and '{second}' cannot be told apart."
        better, worse = self.names if self.outcome == "better" else (second, first)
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
            `outcome`, `noise` (true unless the outcome is `better` or `worse`), `verdict`, `rows`,
            `subjects`, `left_out`, `shared_subjects` and `notes`.
        """
        return {
            "names": self.names,
            "metric": self.metric,
            "scores": self.scores,
            "difference": self.difference.gain,
            "standard_error": self.difference.standard_error,
            "interval": self.difference.interval,
            "outcome": self.outcome,
            "noise": self.outcome not in ("better", "worse"),
            "verdict": self.verdict,
            "rows": self.rows,
            "subjects": self.subjects,
            "left_out": self.left_out,
            "shared_subjects": self.shared_subjects,
            "notes": self.notes,
        }


def compare(
    data: Dataset, names: tuple[str, str], first: Predictions, second: Predictions
) -> Comparison:
    """Compare two sets of predictions on the rows that both predicted.

    Args:
        data: The dataset that holds the labels.
        names: The names to report for `first` and `second`.
        first: One model's out-of-fold predictions.
        second: The other model's.

    Returns:
        The two scores and their paired difference.
    """
    first = first.among(second.ids)
    if not len(first):
        raise SensembleError(f"'{names[0]}' and '{names[1]}' have no fold in common.")
    rows = data.rows(first)
    if len(first) < len(second) and same_names(second.ids, data.ids):  # spares a search by id
        second = replace(second, ids=first.ids, probabilities=second.probabilities[rows])
    a, b = (part.in_class_order(data.classes) for part in (first, second.select(first.ids)))
    return paired(names, data.metric, data.labels[rows], (a, b), _groups_of(data, rows))


def paired(
    names: tuple[str, str],
    metric: Metric,
    labels: np.ndarray,
    probabilities: tuple[np.ndarray, np.ndarray],
    groups: Groups | None,
) -> Comparison:
    """Score two models' probabilities for the same rows."""
    a, b = (metric.condensed(labels, part) for part in probabilities)
    difference = paired_difference(metric, labels, a, b, groups.numbers if groups else None)
    subjects = too_few = None
    if groups is not None:
        count = int(np.count_nonzero(np.bincount(groups.numbers)))
        subjects = count if groups.noun == SUBJECT else None
        hides_a_gap = (
            1 < count < _ENOUGH_GROUPS
            and difference.is_noise
            and not paired_difference(metric, labels, a, b).is_noise
        )
        if hides_a_gap or (count == 1 and groups.among_several):
            too_few = f"{groups.noun}s"
    return Comparison(
        names,
        metric.name,
        (metric(labels, a), metric(labels, b)),
        difference,
        len(labels),
        subjects,
        higher_is_better=metric.higher_is_better,
        too_few=too_few,
    )


def has_several_groups(data: Dataset) -> bool:
    """Return whether a dataset has more than one subject, or other group."""
    numbers = data.units_of(data.scored_rows)
    return numbers is not None and bool(np.ptp(numbers))


def _groups_of(data: Dataset, rows: np.ndarray) -> Groups | None:
    if (numbers := data.units_of(rows)) is None:
        return None
    among_several = bool(np.ptp(numbers)) or has_several_groups(data)
    return Groups(numbers, group_noun(data.group_column), among_several)
