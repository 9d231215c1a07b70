"""What each change to a recipe does, over several seeds."""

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
    name: str
    scores: list[float]
    """For each seed, of all the OOF rows pooled."""
    against: str | None
    difference: Difference | None
    """Above 0, the variant is the better one."""
    subjects: dict[str, float]
    """Each subject's score, averaged over the seeds."""

    @property
    def mean(self) -> float:
        return fmean(self.scores)

    @property
    def spread(self) -> float | None:
        return stdev(self.scores) if len(self.scores) > 1 else None


@dataclass(frozen=True)
class Effects:
    data: str
    metric: str
    population: str
    variants: list[Effect]

    def summary(self) -> dict[str, Any]:
        variants = [asdict(its) | {"mean": its.mean, "spread": its.spread} for its in self.variants]
        return asdict(self) | {"variants": variants}


def effects(
    data: Dataset, seeds: Mapping[str, Sequence[Predictions]], against: Mapping[str, str]
) -> Effects:
    """`seeds` holds each variant's OOF predictions, with the seeds in the same order for all."""
    scored, metric = data.scored_rows, data.metric
    labels, groups = data.labels[scored], None if data.groups is None else data.groups[scored]
    values = {
        name: [oof.select(data.ids[scored]).in_class_order(data.classes) for oof in its]
        for name, its in seeds.items()
    }
    subjects = {} if groups is None else {its: groups == its for its in natural_order(groups)}

    def scores(name: str, rows: np.ndarray | slice) -> list[float]:
        return [metric(labels[rows], its[rows]) for its in values[name]]

    variants = [
        Effect(
            name,
            scores(name, slice(None)),
            other := against.get(name),
            seeded_difference(metric, labels, own, values[other], groups) if other else None,
            {str(subject): fmean(scores(name, rows)) for subject, rows in subjects.items()},
        )
        for name, own in values.items()
    ]
    return Effects(data.title, metric.name, data.population, variants)
