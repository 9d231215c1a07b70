"""A stored dataset: clips with their labels, groups and folds, and unlabelled test clips."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sensemble.core.clips import Clips
from sensemble.core.folds import Fold, encode, natural_order
from sensemble.core.metrics import metric_named
from sensemble.core.predictions import Predictions, locate


class Dataset:
    """A folder written by `write_dataset`. Every array has one entry a clip, in file order."""

    def __init__(self, folder: Path) -> None:
        facts = json.loads((folder / "dataset.json").read_text(encoding="utf-8"))
        self.name: str = facts["name"]
        self.fingerprint: str = facts["fingerprint"]
        """Of the training clips, labels, groups and folds."""
        self.simulated: bool = facts["simulated"]
        self.metric = metric_named(facts["metric"])
        self.clips = Clips(folder / "train")
        self.test = Clips(folder / "test") if (folder / "test").exists() else None
        self.ids = self.clips.ids
        self.classes = tuple(natural_order(facts["labels"]))
        self.labels = encode(facts["labels"])
        """Positions in `classes`."""
        self.columns = {name: np.array(values) for name, values in facts["columns"].items()}
        self.group_column: str | None = facts["group_column"]
        self.groups = None if self.group_column is None else self.columns[self.group_column]
        self.fold_of = np.array(facts["folds"], dtype=np.int64)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Dataset {self.title}: {len(self):,} clips, {len(self.classes)} classes>"

    @property
    def title(self) -> str:
        return f"{self.name} (simulated)" if self.simulated else self.name

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        return tuple(
            Fold(
                index, np.flatnonzero(self.fold_of != index), np.flatnonzero(self.fold_of == index)
            )
            for index in range(self.fold_of.max() + 1)
        )

    @cached_property
    def folds_keep_groups_apart(self) -> bool:
        """False without groups, or where the user's own folds put a subject on both sides."""
        if self.groups is None:
            return False
        return len(set(zip(self.groups, self.fold_of, strict=True))) == len(set(self.groups))

    @property
    def population(self) -> str:
        """What cross-validation on these folds says something about."""
        return "new people" if self.folds_keep_groups_apart else "new clips from the same people"

    def rows(self, predictions: Predictions) -> np.ndarray:
        return locate(predictions.ids, self.ids)

    def score(self, predictions: Predictions) -> float:
        """The dataset's metric on the rows that were predicted."""
        labels = self.labels[self.rows(predictions)]
        return self.metric(labels, predictions.in_class_order(self.classes))

    def summary(self) -> dict[str, Any]:
        lengths = self.clips.lengths
        return {
            "name": self.name,
            "simulated": self.simulated,
            "samples": len(self),
            "test_samples": 0 if self.test is None else len(self.test),
            "classes": list(self.classes),
            "groups": None if self.groups is None else len(set(self.groups)),
            "group_column": self.group_column,
            "folds": len(self.folds),
            "fold_sizes": [len(fold.valid) for fold in self.folds],
            "sensors": [
                {"name": sensor.name, "kind": sensor.kind, "shape": list(sensor.shape)}
                for sensor in self.clips.sensors
            ],
            "frames": {"min": int(lengths.min()), "max": int(lengths.max())},
            "metric": self.metric.name,
            "fingerprint": self.fingerprint,
        }
