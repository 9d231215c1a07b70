"""A stored dataset: clips with their labels, groups and folds, and unlabelled test clips."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json

from ..core.errors import SensembleError, option, unknown
from ..core.hashing import fingerprint, table_fingerprint
from ..core.ordering import numbered, positions_in
from ..core.plugins import Plugin
from ..scoring import checks
from ..scoring.custom_metric import CustomMetric
from ..scoring.metrics import METRICS, Accuracy, Metric, baseline, metric_named
from ..scoring.outputs import CLASS_GROUP, LABEL
from ..scoring.predictions import Predictions, locate, same_names
from .clips import Clips
from .columns import Keys
from .folds.fold import GAP, TRAIN_ONLY, Fold, keeps_apart
from .folds.subjects import group_columns, group_kind, possible_groups
from .layout import Layout, group_numbers
from .windows import RECORDING, Windowing


class Dataset:
    """A folder written by `write_dataset`. Every array has one entry a clip, in file order."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.facts = facts = from_json((folder / "dataset.json").read_bytes())
        self.name: str = facts["name"]
        self.fingerprint: str = facts["fingerprint"]
        """Of the training clips, labels, groups and folds."""
        self.identity: str = facts["identity"]
        """Of those, and of all else that runs depend on: test clips, columns, units and metric."""
        self.simulated: bool = facts["simulated"]
        self.clips = Clips.open(folder / "train")
        self.test = Clips.open(folder / "test") if (folder / "test").exists() else None
        self.ids = self.clips.ids
        self.classes, self.labels = numbered(facts["labels"])
        """The labels are positions in `classes`."""
        self.class_groups: dict[str, list[str]] = facts["class_groups"]
        self.keys = Keys(
            facts["id_column"],
            facts["label_column"],
            facts["time_column"],
            within=tuple(facts.get("id_within", ())),
        )
        self.unused_columns: list[str] = facts["unused_columns"]
        self.group_column: str | None = facts["group_column"]
        self.fold_of = np.array(facts["folds"], dtype=np.int64)
        """Each row's fold. It is negative, TRAIN_ONLY or GAP, for a row that is never scored."""
        self.windowing = facts["windowing"] and Windowing(**facts["windowing"])
        self.notes: list[str] = facts["notes"]
        """What its checks found when it was added."""
        self.metric = self._metric(**facts["metric"])

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Dataset {self.title}: {len(self):,} clips, {len(self.classes)} classes>"

    @property
    def title(self) -> str:
        return f"{self.name} (simulated)" if self.simulated else self.name

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """Facts about each clip, as text."""
        return self.clips.columns

    @property
    def groups(self) -> np.ndarray | None:
        """Each clip's subject, if the data names them."""
        return None if self.group_column is None else self.columns[self.group_column]

    @property
    def y(self) -> np.ndarray:
        """Each clip's class by name, to fit your own models on."""
        return np.array(self.classes)[self.labels]

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        held_out = (
            np.flatnonzero(self.fold_of == index) for index in range(self.fold_of.max() + 1)
        )
        return tuple(Fold(index, valid, self.fold_of) for index, valid in enumerate(held_out))

    def fold(self, fold: Fold | int) -> Fold:
        """By number, or checked to be one of this dataset's."""
        index = fold.index if isinstance(fold, Fold) else fold
        if index not in range(len(self.folds)):
            raise SensembleError(
                f"'{self.name}' has the folds 0 to {len(self.folds) - 1}, and no {index}."
            )
        if isinstance(fold, Fold) and not np.array_equal(fold.valid, self.folds[index].valid):
            raise SensembleError(
                f"This fold {index} belongs to another dataset than '{self.name}'."
            )
        return self.folds[index]

    @cached_property
    def folds_keep_groups_apart(self) -> bool:
        """False without groups, or where the user's own folds put a subject on both sides."""
        return self.subjects is not None and keeps_apart(self.fold_of, self.subjects)

    @cached_property
    def scored_rows(self) -> np.ndarray:
        """The rows that some fold holds out."""
        return np.flatnonzero(self.fold_of >= 0)

    @property
    def baseline(self) -> float:
        """The score of always guessing, on the rows that are scored."""
        return baseline(self.metric, self.labels[self.scored_rows], len(self.classes))

    @cached_property
    def unused_groups(self) -> list[str]:
        """The columns that could be the group. Beside people, only other people count."""
        columns = self.clips.column_text
        names = list(columns)
        if self.group_column and group_kind(self.group_column) == "person":
            names = [name for name in group_columns(names) if group_kind(name) == "person"]
        used = (self.group_column, RECORDING, self.facts.get("fold_column"))
        unused = {name: columns[name] for name in names if name not in used}
        return possible_groups(unused, self.facts["labels"])

    @property
    def has_original_rules(self) -> bool:
        """Whether it was stored by the first release, which knew fewer ways for data to leak."""
        return "population" not in self.facts

    @cached_property
    def subject_names(self) -> list[str]:
        """The distinct `groups`, in alphabetical order."""
        return sorted(set(self.clips.column_text[self.group_column])) if self.group_column else []

    @cached_property
    def subjects(self) -> np.ndarray | None:
        """Each row's position in `subject_names`."""
        if self.group_column is None:
            return None
        return positions_in(self.subject_names, self.clips.column_text[self.group_column])

    @property
    def population(self) -> str:
        """What cross-validation on these folds says something about."""
        if not self.has_original_rules:
            return self.facts["population"]
        if self.folds_keep_groups_apart and self.group_column == RECORDING:
            return "new recordings from the same people"
        return "new people" if self.folds_keep_groups_apart else "new clips from the same people"

    @property
    def group_of_class(self) -> np.ndarray | None:
        """Each class's position in `class_groups`."""
        return group_numbers(self.classes, self.class_groups)

    def layout(self, heads: Iterable[str] = ()) -> Layout:
        """With the classes of the label, and of these heads."""
        sizes = {name: len(its.values) for name, its in self.clips.annotations.items()}
        classes = {its: self.for_head(its).classes for its in sorted({LABEL, *heads} - set(sizes))}
        return Layout(
            self.fingerprint,
            self.clips.sensors,
            classes,
            sizes,
            self.class_groups,
            self.keys,
            self.unused_columns,
            self.windowing,
        )

    def for_head(self, head: str) -> "Dataset":
        """The same rows and folds, labelled with their class group or with another column."""
        if head == LABEL:
            return self
        other = copy.copy(self)
        if head == CLASS_GROUP:
            if (group_of_class := self.group_of_class) is None:
                raise SensembleError(
                    f"'{self.name}' was added without class groups ({option('schema')})."
                )
            other.classes, other.labels = tuple(self.class_groups), group_of_class[self.labels]
        elif head in self.columns:
            other.classes, other.labels = numbered(self.columns[head].tolist())
        else:
            raise SensembleError(unknown("head", head, [CLASS_GROUP, *self.columns]))
        other.class_groups = {}
        other.metric = self.metric if self.metric in METRICS.values() else Accuracy()
        return other

    def with_shared_ids(self, predictions: Predictions) -> Predictions:
        """Predictions for all the rows get the dataset's array of ids, which compares at once."""
        is_whole = same_names(predictions.ids, self.ids)
        return replace(predictions, ids=self.ids) if is_whole else predictions

    def rows(self, predictions: Predictions) -> np.ndarray:
        return locate(predictions.ids, self.ids)

    def rows_in(self, folds: Iterable[int]) -> np.ndarray:
        """The rows that these folds hold out, in order."""
        is_wanted = np.isin(np.arange(len(self.folds)), list(folds))
        return np.flatnonzero(self.by_row(is_wanted))

    def by_row(self, by_fold: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Give each row its fold's entry along the last axis, and zero if it is never scored."""
        zeros = np.zeros((*by_fold.shape[:-1], -GAP), by_fold.dtype)  # which negative folds index
        return np.concatenate([by_fold, zeros], axis=-1).take(self.fold_of[rows], axis=-1)

    def test_id_problems(self, ids: np.ndarray) -> list[str]:
        """Without test clips of its own, a dataset takes test predictions for any ids."""
        if self.test is None:
            return checks.id_problems(ids.tolist(), None)
        return checks.same_id_problems(ids, self.test.ids, "the test set")

    def subjects_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.subjects is None else self.subjects[rows]

    def units_of(self, rows: np.ndarray) -> np.ndarray | None:
        """Number the sets of rows that err together: subjects, overlapping clips or blocks."""
        return None if self._units is None else self._units[rows]

    @cached_property
    def _units(self) -> np.ndarray | None:
        return np.array(units) if (units := self.facts.get("units")) else self.subjects

    def score(self, predictions: Predictions) -> float:
        """The dataset's metric on the rows that were predicted."""
        labels = self.labels[self.rows(predictions)]
        return self.metric(labels, predictions.in_class_order(self.classes))

    def is_intact(self) -> bool:
        """Whether every stored value is still the one that was added."""
        splits = [self.clips] if self.test is None else [self.clips, self.test]
        if not len(self) == len(self.labels) == len(self.fold_of):
            return False
        found = fingerprints(self.facts, self.clips, self.test)
        return found.items() <= self.facts.items() and all(map(Clips.are_intact, splits))

    def close(self) -> None:
        """Let go of the mapped files, which Windows would not move. The clips are then gone."""
        del self.clips, self.test

    def summary(self) -> dict[str, Any]:
        lengths = self.clips.lengths
        return {
            "name": self.name,
            "simulated": self.simulated,
            "samples": len(self),
            "test_samples": 0 if self.test is None else len(self.test),
            "classes": list(self.classes),
            "class_counts": dict(zip(self.classes, np.bincount(self.labels).tolist(), strict=True)),
            "class_groups": self.class_groups,
            "groups": len(self.subject_names) or None,
            "group_column": self.group_column,
            "unused_groups": self.unused_groups,
            "population": self.population,
            "columns": list(self.clips.column_text),
            "annotations": list(self.clips.annotations),
            "unused_columns": self.unused_columns,
            "folds": len(self.folds),
            "fold_sizes": [len(fold.valid) for fold in self.folds],
            "train_only": int((self.fold_of == TRAIN_ONLY).sum()),
            "between_folds": int((self.fold_of == GAP).sum()),
            "sensors": [
                {
                    "name": sensor.name,
                    "kind": sensor.kind,
                    "shape": list(sensor.shape),
                    "missing_in": int((~self.clips.has(sensor.name)).sum()),
                }
                for sensor in self.clips.sensors
            ],
            "frames": {"min": int(lengths.min()), "max": int(lengths.max())},
            "metric": self.metric.name,
            "baseline": self.baseline,
            "fingerprint": self.fingerprint,
            "windowing": self.facts["windowing"],
            "notes": self.notes,
        }

    def _metric(self, name: str, plugin: Any = None, higher_is_better: bool = True) -> Metric:
        if plugin is None:
            return metric_named(name, self.group_of_class)
        return CustomMetric(name, Plugin(**plugin), higher_is_better)


def fingerprints(facts: Mapping[str, Any], train: Clips, test: Clips | None) -> dict[str, str]:
    """A dataset's `fingerprint` and `identity`."""
    group = facts["group_column"]
    groups = np.full(len(train), "") if group is None else train.columns[group]
    columns = [train.ids, np.array(facts["labels"], dtype=object), groups, np.array(facts["folds"])]
    training = table_fingerprint(train.fingerprint, columns, train.by_id)
    held_out = test and (test.fingerprint, test.side_facts())
    rest = held_out, facts["metric"], facts["class_groups"], train.side_facts()
    return {"fingerprint": training, "identity": fingerprint(training, *rest)}
