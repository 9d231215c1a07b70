"""An ablation measures what each change to a recipe does, over several seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean, stdev
from typing import Any

import numpy as np

from sensemble.core.ordering import natural_order
from sensemble.data.dataset import Dataset
from sensemble.scoring.intervals import Difference, seeded_difference
from sensemble.scoring.predictions import Predictions


@dataclass(frozen=True)
class Effect:
    """An effect holds one variant's scores, and its gain over the variant it is compared with."""

    name: str
    """The variant's name."""
    scores: list[float]
    """One score for each seed, computed over all the out-of-fold rows."""
    against: str | None
    """The name of the variant that this one is compared with, or None for the base."""
    difference: Difference | None
    """The paired difference from `against`. A gain above 0 means that this variant is better."""
    subjects: dict[str, float]
    """Each subject's score, averaged over the seeds."""

    @property
    def mean(self) -> float:
        """This is the mean of the seeds' scores."""
        return fmean(self.scores)

    @property
    def spread(self) -> float | None:
        """This is the standard deviation of the seeds' scores, or None with only one seed."""
        return stdev(self.scores) if len(self.scores) > 1 else None


@dataclass(frozen=True)
class Effects:
    """This is the result of an ablation on one dataset."""

    data: str
    """The dataset's title."""
    metric: str
    """The name of the metric."""
    population: str
    """The kind of data that the scores apply to, such as "new people"."""
    variants: list[Effect]
    """The result for each variant."""

    def summary(self) -> dict[str, Any]:
        """Convert the result to plain values.

        Returns:
            A dictionary of the fields, in which each variant also has its `mean` and `spread`.
        """
        variants = [
            asdict(effect) | {"mean": effect.mean, "spread": effect.spread}
            for effect in self.variants
        ]
        return asdict(self) | {"variants": variants}


def effects(
    data: Dataset, seeds: Mapping[str, Sequence[Predictions]], against: Mapping[str, str]
) -> Effects:
    """Score each variant, and compare it with another by clip and seed.

    Args:
        data: The dataset that the variants were trained on.
        seeds: Each variant's out-of-fold predictions, with the seeds in the same order for all.
        against: For each variant to compare, the name of the variant to compare it with.

    Returns:
        The variants' scores and paired differences.
    """
    scored, metric = data.scored_rows, data.metric
    labels, groups = data.labels[scored], None if data.groups is None else data.groups[scored]
    values = {
        name: [oof.select(data.ids[scored]).in_class_order(data.classes) for oof in oofs]
        for name, oofs in seeds.items()
    }
    subjects = (
        {} if groups is None else {subject: groups == subject for subject in natural_order(groups)}
    )

    def scores(name: str, rows: np.ndarray | slice) -> list[float]:
        return [metric(labels[rows], probabilities[rows]) for probabilities in values[name]]

    variants = [
        Effect(
            name,
            scores(name, slice(None)),
            other := against.get(name),
            seeded_difference(metric, labels, by_seed, values[other], groups) if other else None,
            {str(subject): fmean(scores(name, rows)) for subject, rows in subjects.items()},
        )
        for name, by_seed in values.items()
    ]
    return Effects(data.title, metric.name, data.population, variants)
