"""This module finds where a model fails: by class, class group, subject and pair of classes."""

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
    """A slice holds a model's results on one class, class group or subject."""

    name: str
    """The name of the class, class group or subject."""
    rows: int
    """The number of rows in the slice."""
    accuracy: float
    """The share of those rows that were predicted correctly."""
    silhouette: float | None
    """The rows' mean silhouette in the model's embeddings, or None without embeddings."""


@dataclass(frozen=True)
class ConfusedPair:
    """A confused pair is two classes that a model mistakes for each other."""

    classes: tuple[str, str]
    """The names of the two classes."""
    confusions: tuple[int, int]
    """How often the first was predicted as the second, and the second as the first."""
    rate: float
    """The share of the two classes' rows that were confused in this way."""
    template_distance: float | None
    """The squared distance of the classes' mean raw clips over their variance, if known."""
    silhouette: float | None
    """How well the embeddings separate the two, from -1 to 1, or None without embeddings."""


@dataclass(frozen=True)
class Mistakes:
    """This is an error analysis of a run or blend. Each list starts with the worst."""

    rows: int
    """The number of out-of-fold rows."""
    accuracy: float
    """The accuracy over all of those rows."""
    classes: list[Slice]
    """The results on each class."""
    class_groups: list[Slice]
    """The results on each class group, if the data has any."""
    subjects: list[Slice]
    """The results on each subject, if the data has any."""
    pairs: list[ConfusedPair]
    """The pairs of classes that are confused most often."""

    def summary(self) -> dict[str, Any]:
        """Convert the analysis to plain values.

        Returns:
            A dictionary of the fields, as `--json` prints it.
        """
        return asdict(self)


def mistakes(
    data: Dataset, oof: Predictions, embeddings: Sequence[FoldEmbeddings] = (), pairs: int = 10
) -> Mistakes:
    """Analyse the errors in out-of-fold predictions.

    Args:
        data: The dataset that holds the labels.
        oof: The out-of-fold predictions.
        embeddings: Each fold's ids and embeddings, from which silhouettes are computed.
        pairs: The most confused pairs to report.

    Returns:
        The results by class, class group, subject and pair.
    """
    confusion = Confusion(data, oof)
    rows, labels = confusion.rows, confusion.labels
    correct, silhouette = labels == confusion.decisions, silhouettes(data, embeddings)[rows]

    def slices(names: Sequence[str], numbers: np.ndarray | None) -> list[Slice]:
        """Make a slice for each name. `numbers` has each row's index in `names`."""
        if numbers is None:
            return []
        parts = np.split(numbers.argsort(kind="stable"), np.bincount(numbers).cumsum()[:-1])
        by_name = {
            name: Slice(name, len(part), float(correct[part].mean()), _mean(silhouette[part]))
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
