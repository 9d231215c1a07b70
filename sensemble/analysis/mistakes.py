"""Where a model fails: by class, class group and subject, and which classes it confuses."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from sensemble.analysis.confusion import Confusion
from sensemble.analysis.separation import FoldEmbeddings, silhouettes, template_distance
from sensemble.core.ordering import natural_order
from sensemble.data.dataset import Dataset
from sensemble.scoring.predictions import Predictions


@dataclass(frozen=True)
class Slice:
    name: str
    rows: int
    accuracy: float
    silhouette: float | None


@dataclass(frozen=True)
class ConfusedPair:
    classes: tuple[str, str]
    confusions: tuple[int, int]
    """The first taken for the second, and the second for the first."""
    rate: float
    """Their share of the two classes' rows."""
    template_distance: float | None
    silhouette: float | None


@dataclass(frozen=True)
class Mistakes:
    """Each list starts with the worst."""

    rows: int
    accuracy: float
    classes: list[Slice]
    class_groups: list[Slice]
    subjects: list[Slice]
    pairs: list[ConfusedPair]

    def summary(self) -> dict[str, Any]:
        return asdict(self)


def mistakes(
    data: Dataset, oof: Predictions, embeddings: Sequence[FoldEmbeddings] = (), pairs: int = 10
) -> Mistakes:
    confusion = Confusion(data, oof)
    rows, labels = confusion.rows, confusion.labels
    correct, fit = labels == confusion.decisions, silhouettes(data, embeddings)[rows]

    def slices(names: Sequence[str], numbers: np.ndarray | None) -> list[Slice]:
        """`numbers` has each row's position among the names."""
        if numbers is None:
            return []
        parts = np.split(numbers.argsort(kind="stable"), np.bincount(numbers).cumsum()[:-1])
        by_name = {
            name: Slice(name, len(part), float(correct[part].mean()), _mean(fit[part]))
            for name, part in zip(names, parts, strict=False)
            if len(part)
        }
        return sorted(map(by_name.__getitem__, natural_order(by_name)), key=attrgetter("accuracy"))

    group_of_class = data.group_of_class
    return Mistakes(
        len(rows),
        float(correct.mean()),
        slices(data.classes, labels),
        slices([*data.class_groups], None if group_of_class is None else group_of_class[labels]),
        slices(data.subject_names, data.subjects_of(rows)),
        _confused_pairs(data, confusion, embeddings, pairs),
    )


def _confused_pairs(
    data: Dataset,
    confusion: Confusion,
    embeddings: Sequence[FoldEmbeddings],
    most: int,
) -> list[ConfusedPair]:
    counts = confusion.counts
    return [
        ConfusedPair(
            (data.classes[a], data.classes[b]),
            (int(counts[a, b]), int(counts[b, a])),
            float((counts[a, b] + counts[b, a]) / counts[[a, b]].sum()),
            template_distance(data, a, b),
            _mean(silhouettes(data, embeddings, classes=(a, b))),
        )
        for a, b in confusion.pairs()[:most]
    ]


def _mean(values: np.ndarray) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))
