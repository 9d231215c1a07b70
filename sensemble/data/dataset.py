"""`Dataset` reads a stored dataset: labelled clips with their folds, and test clips."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic_core import from_json

from ..core.errors import SensembleError, listing, option, unknown
from ..core.hashing import fingerprint, table_fingerprint
from ..core.notebook import html_card
from ..core.ordering import numbered, positions_in
from ..core.plugins import Plugin
from ..scoring import checks
from ..scoring.custom_metric import CustomMetric
from ..scoring.metrics import METRICS, Accuracy, Metric, baseline, metric_named
from ..scoring.outputs import CLASS_GROUP, LABEL
from ..scoring.predictions import Predictions, locate, same_names
from .as_arrays import channels_first, chosen_sensors, flat_channel_names, stacked
from .clips import Clips
from .columns import Keys
from .file_options import FileOptions
from .folds.fold import GAP, TRAIN_ONLY, Fold, keeps_apart
from .folds.subjects import group_columns, group_kind, possible_groups
from .layout import Layout, group_numbers
from .lineage import InputFile
from .sensors import values_per_frame
from .windows import RECORDING, Windowing

if TYPE_CHECKING:
    import pandas as pd


class Dataset:
    """A dataset holds labelled clips and their folds. Get one from `add_data` or `Workspace.data`.

    A clip is one sequence to classify. Arrays such as `ids`, `y` and `groups` have an entry for
    each training clip, in the order of the file that was read. `len(data)` counts those clips.

    Attributes:
        name: The dataset's name in the workspace.
        ids: Each clip's id, as text.
        classes: The class names.
        labels: Each clip's class, as a position in `classes`.
        class_groups: The classes in each group of classes, if the schema declares any.
        clips: The training clips. `data.clips[row]` maps each sensor's name to its frames.
        test: The test clips in the same form, or None.
        fold_of: Each clip's fold. It is negative for a clip that is never scored.
        group_column: The column that names the subjects, or None.
        metric: The metric that scores every run. Its `name` says which it is.
        notes: What the checks reported when the dataset was added.
        simulated: Whether the clips came from the simulator.
        file_options: The pattern, column names and order of axes by which later files are read.
        files: The files that it was read from, each with its `path`, `bytes`, `checksum` and
            `role` (`train`, `test`, `spans` or `labels`). Many files are listed as their folder,
            with their `count`. It is empty for data from memory or from an earlier release.
        parent: The name of the dataset that this one corrects or extends, or None.
        is_preview: Whether it came from a dry run, and so is not in any workspace.
        fingerprint: A hash of the training clips, labels, groups and folds.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.is_preview = folder, False
        self.facts = facts = from_json((folder / "dataset.json").read_bytes())
        self.name: str = facts["name"]
        self.fingerprint: str = facts["fingerprint"]
        self.identity: str = facts["identity"]
        """A hash of the fingerprint and the test clips, columns, units and metric."""
        self.simulated: bool = facts["simulated"]
        self.clips = Clips.open(folder / "train")
        self.test = Clips.open(folder / "test") if (folder / "test").exists() else None
        self.ids = self.clips.ids
        self.classes, self.labels = numbered(facts["labels"])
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
        self.windowing = facts["windowing"] and Windowing(**facts["windowing"])
        self.file_options = FileOptions.from_json(facts.get("file_options"))
        self.notes: list[str] = facts["notes"]
        self.files: list[InputFile] = facts.get("files", [])
        self.parent: str | None = facts.get("parent")
        self.metric = self._metric(**facts["metric"])

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Dataset {self.title}: {len(self):,} clips, {len(self.classes)} classes>"

    def _repr_html_(self) -> str:
        sensors, lengths = self.clips.sensors, self.clips.lengths
        shapes = [f"{sensor.name} ({' × '.join(map(str, sensor.shape))})" for sensor in sensors]
        facts = {
            "clips": f"{len(self):,}",
            "test clips": None if self.test is None else f"{len(self.test):,}",
            "classes": listing(self.classes, most=10),
            "sensors": listing(shapes, most=10) or None,
            "frames": f"{lengths.min():,} to {lengths.max():,}" if sensors else None,
            "groups": self.group_column and f"{len(self.subject_names):,}, by {self.group_column}",
            "folds": f"{len(self.folds)}, whose scores hold for {self.population}",
            "metric": self.metric.name,
            "notes": " ".join(self.notes) or None,
        }
        return html_card(f"Dataset {self.title}", facts)

    def to_frame(self) -> "pd.DataFrame":
        """Describe each training clip in a DataFrame. The sensor values are in `clips`.

        Returns:
            A row for each clip, indexed by `id`, with `label`, `fold`, `frames` if there are
            sensors, and all `columns`. A column whose name is one of these becomes `columns.NAME`.
        """
        import pandas as pd

        table = {"label": self.y, "fold": self.fold_of}
        if self.clips.sensors:
            table["frames"] = self.clips.lengths
        for name, values in self.columns.items():
            table[f"columns.{name}" if name in table else name] = values
        return pd.DataFrame(table, index=pd.Index(self.ids, name="id"))

    def to_numpy(
        self,
        frames: int | None = None,
        *,
        split: str = "train",
        sensors: str | Sequence[str] | None = None,
    ) -> np.ndarray:
        """Stack the clips into one array, for aeon, LightGBM or your own training loop.

        Args:
            frames: The length to which each clip is resampled, by linear interpolation. By default,
                the median length of the training clips, so that both splits have the same shape.
            split: `train` for the clips of `y` and `ids`, or `test` for those of `test.ids`.
            sensors: The names or kinds of the sensors to include. By default, all of them.

        Returns:
            A float32 array of (clips, channels, frames), with NaN where values are missing. A frame
            of landmarks or of a map is flattened into channels, which `channel_names` lists.

        Example:
            X, X_test = data.to_numpy(), data.to_numpy(split="test")
        """
        frames = round(float(np.median(self.clips.lengths))) if frames is None else frames
        return stacked(self._split(split), chosen_sensors(self.clips, sensors), frames)

    def to_list(
        self, *, split: str = "train", sensors: str | Sequence[str] | None = None
    ) -> list[np.ndarray]:
        """List the clips at their own lengths, as aeon takes clips of unequal length.

        Args:
            split: `train` for the clips of `y` and `ids`, or `test` for those of `test.ids`.
            sensors: The names or kinds of the sensors to include. By default, all of them.

        Returns:
            A float32 array of (channels, frames) for each clip, with NaN where values are missing.
        """
        return list(channels_first(self._split(split), chosen_sensors(self.clips, sensors)))

    def channel_names(self, sensors: str | Sequence[str] | None = None) -> list[str]:
        """Name the channels of `to_numpy` and `to_list`.

        Args:
            sensors: The names or kinds of the sensors to include. By default, all of them.

        Returns:
            A name for each channel, in order. It is the column's name if there was one.
        """
        chosen = chosen_sensors(self.clips, sensors)
        return [name for sensor in chosen for name in flat_channel_names(sensor)]

    def _split(self, split: str) -> Clips:
        if split not in ("train", "test"):
            raise SensembleError(unknown("split", split, ["train", "test"]))
        if (clips := self.clips if split == "train" else self.test) is None:
            raise SensembleError(f"'{self.name}' was added without test clips.")
        return clips

    @property
    def title(self) -> str:
        """The name, marked if the data is simulated."""
        return f"{self.name} (simulated)" if self.simulated else self.name

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """Each clip's metadata, such as its subject, as arrays of text by column name."""
        return self.clips.columns

    @property
    def groups(self) -> np.ndarray | None:
        """Each clip's subject, or None if the data names no subjects."""
        return None if self.group_column is None else self.columns[self.group_column]

    @property
    def y(self) -> np.ndarray:
        """Each clip's class by name, to fit your own models on."""
        return np.array(self.classes)[self.labels]

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        """The cross-validation folds, in order."""
        held_out = (
            np.flatnonzero(self.fold_of == index) for index in range(self.fold_of.max() + 1)
        )
        return tuple(Fold(index, valid, self.fold_of) for index, valid in enumerate(held_out))

    def fold(self, fold: Fold | int) -> Fold:
        """Look up a fold.

        Args:
            fold: The fold's index, or a `Fold` to check against this dataset.

        Returns:
            The fold.
        """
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
        """Whether there are subjects, and each of them stays within one fold."""
        return self.subjects is not None and keeps_apart(self.fold_of, self.subjects)

    @cached_property
    def scored_rows(self) -> np.ndarray:
        """The numbers of the rows that some fold validates on."""
        return np.flatnonzero(self.fold_of >= 0)

    @property
    def baseline(self) -> float:
        """The score of a constant guess, such as the commonest class, on the scored rows."""
        return baseline(self.metric, self.labels[self.scored_rows], len(self.classes))

    @cached_property
    def unused_groups(self) -> list[str]:
        """Other columns that could group the folds. If people do, only other people count."""
        columns = self.clips.column_text
        names = list(columns)
        if self.group_column and group_kind(self.group_column) == "person":
            names = [name for name in group_columns(names) if group_kind(name) == "person"]
        used = (self.group_column, RECORDING, self.facts.get("fold_column"))
        unused = {name: columns[name] for name in names if name not in used}
        return possible_groups(unused, self.facts["labels"])

    @property
    def has_legacy_rules(self) -> bool:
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
        """What the cross-validated scores generalise to, such as `new people`."""
        if not self.has_legacy_rules:
            return self.facts["population"]
        if self.folds_keep_groups_apart and self.group_column == RECORDING:
            return "new recordings from the same people"
        return "new people" if self.folds_keep_groups_apart else "new clips from the same people"

    @property
    def group_of_class(self) -> np.ndarray | None:
        """Each class's position in `class_groups`."""
        return group_numbers(self.classes, self.class_groups)

    def layout(self, heads: Iterable[str] = ()) -> Layout:
        """Describe the sensors, and the classes of the label and these heads, for a model."""
        sizes = {
            name: len(annotation.values) for name, annotation in self.clips.annotations.items()
        }
        classes = {
            head: self.for_head(head).classes for head in sorted({LABEL, *heads} - set(sizes))
        }
        return Layout(
            self.fingerprint,
            self.clips.sensors,
            classes,
            sizes,
            self.class_groups,
            self.keys,
            self.unused_columns,
            self.windowing,
            self.file_options,
        )

    def for_head(self, head: str) -> "Dataset":
        """Relabel the same clips and folds with another target.

        Args:
            head: What is predicted: `label`, `class_group` or a column of the dataset.

        Returns:
            A dataset whose `classes`, `labels` and `y` are those of that target.
        """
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
        """Give predictions for all the rows the dataset's array of ids, which compares faster."""
        is_whole = same_names(predictions.ids, self.ids)
        return replace(predictions, ids=self.ids) if is_whole else predictions

    def rows(self, predictions: Predictions) -> np.ndarray:
        """Find the dataset's rows that some predictions belong to.

        Args:
            predictions: Predictions for training clips, such as a run's out-of-fold predictions.

        Returns:
            The row number of each prediction.
        """
        return locate(predictions.ids, self.ids)

    def rows_in(self, folds: Iterable[int]) -> np.ndarray:
        """Return the rows that these folds hold out, in order."""
        is_wanted = np.isin(np.arange(len(self.folds)), list(folds))
        return np.flatnonzero(self.by_row(is_wanted))

    def by_row(self, by_fold: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Give each row its fold's entry along the last axis, and zero if it is never scored."""
        zeros = np.zeros((*by_fold.shape[:-1], -GAP), by_fold.dtype)  # which negative folds index
        return np.concatenate([by_fold, zeros], axis=-1).take(self.fold_of[rows], axis=-1)

    def test_id_problems(self, ids: np.ndarray) -> list[str]:
        """Check the ids of test predictions. A dataset without test clips accepts any ids."""
        if self.test is None:
            return checks.id_problems(ids.tolist(), None)
        return checks.same_id_problems(ids, self.test.ids, "the test set")

    def subjects_of(self, rows: np.ndarray) -> np.ndarray | None:
        """Return these rows' subjects as numbers, or None if the data names no subjects."""
        return None if self.subjects is None else self.subjects[rows]

    def units_of(self, rows: np.ndarray) -> np.ndarray | None:
        """Number the sets of rows with correlated errors: subjects, overlapping clips or blocks."""
        return None if self._units is None else self._units[rows]

    @cached_property
    def _units(self) -> np.ndarray | None:
        return np.array(units) if (units := self.facts.get("units")) else self.subjects

    def score(self, predictions: Predictions) -> float:
        """Score predictions by the dataset's metric.

        Args:
            predictions: Predictions for some or all of the training clips.

        Returns:
            The score on the rows that were predicted.
        """
        labels = self.labels[self.rows(predictions)]
        return self.metric(labels, predictions.in_class_order(self.classes))

    def is_intact(self) -> bool:
        """Check that every stored value is still the one that was added."""
        splits = [self.clips] if self.test is None else [self.clips, self.test]
        if not len(self) == len(self.labels) == len(self.fold_of):
            return False
        hashes = fingerprints(self.facts, self.clips, self.test)
        return hashes.items() <= self.facts.items() and all(map(Clips.are_intact, splits))

    def close(self) -> None:
        """Release the memory-mapped clips, because Windows cannot move a mapped file."""
        del self.clips, self.test

    def summary(self) -> dict[str, Any]:
        """Describe the dataset, as `sensemble data show --json` does.

        Returns:
            Its sizes, classes, sensors, folds and metric, as plain values.
        """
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
            "channels": values_per_frame(self.clips.sensors),
            "rate": next((sensor.rate for sensor in self.clips.sensors), None),
            "labels_from": self.facts.get("label_origin") or self.keys.label,
            "pattern": self.file_options.pattern,
            "metric": self.metric.name,
            "baseline": self.baseline,
            "fingerprint": self.fingerprint,
            "windowing": self.facts["windowing"],
            "parent": self.parent,
            "changes": self.facts.get("changes"),
            "files": self.files,
            "notes": self.notes,
        }

    def _metric(self, name: str, plugin: Any = None, higher_is_better: bool = True) -> Metric:
        if plugin is None:
            return metric_named(name, self.group_of_class)
        return CustomMetric(name, Plugin(**plugin), higher_is_better)


def fingerprints(facts: Mapping[str, Any], train: Clips, test: Clips | None) -> dict[str, str]:
    """Compute a dataset's `fingerprint` and `identity`."""
    group = facts["group_column"]
    groups = np.full(len(train), "") if group is None else train.columns[group]
    columns = [train.ids, np.array(facts["labels"], dtype=object), groups, np.array(facts["folds"])]
    training = table_fingerprint(train.fingerprint, columns, train.by_id)
    held_out = test and (test.fingerprint, test.metadata_fingerprint())
    rest = held_out, facts["metric"], facts["class_groups"], train.metadata_fingerprint()
    return {"fingerprint": training, "identity": fingerprint(training, *rest)}
