"""The methods of `Workspace` that add datasets."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from sensemble.core.errors import SensembleError, option
from sensemble.data import readers
from sensemble.data.columns import Keys
from sensemble.data.dataset import Dataset
from sensemble.data.file_options import FileOptions
from sensemble.data.ingest import preview_dataset, write_dataset
from sensemble.data.readers import Readable, Reading
from sensemble.data.schema import Schema
from sensemble.data.source import Source
from sensemble.data.validation import DatasetOptions
from sensemble.data.windows import Windowing
from sensemble.platform.storage import integrity
from sensemble.platform.storage.catalog import check_dataset_name
from sensemble.scoring.custom_metric import MetricFunction
from sensemble.workspace.base import Data, WorkspaceBase


class DatasetMethods(WorkspaceBase):
    """These methods add datasets."""

    def add_data(
        self,
        name: str,
        path: Readable | None = None,
        *,
        parent: Data = None,
        labels: Any = None,
        test: Readable | None = None,
        id: str | None = None,
        label: str | None = None,
        group: str | None = None,
        time: str | None = None,
        folds: int | str = 5,
        fold_column: str | None = None,
        stratify: Sequence[str] = (),
        metric: str | MetricFunction | None = None,
        higher_is_better: bool = True,
        schema: str | Path | Mapping[str, Any] | None = None,
        window: int | None = None,
        stride: int | None = None,
        exact_labels: bool = False,
        units: Mapping[str, str] | None = None,
        insist: bool = False,
        pattern: str | None = None,
        columns: str | Sequence[str] | None = None,
        channels_last: bool = False,
        channels_first: bool = False,
        spans: Readable | None = None,
        span_columns: str | Sequence[str] | None = None,
        dry_run: bool = False,
    ) -> Dataset:
        """Copy clips, or a table of labels, into the workspace and draw their folds.

        Args:
            name: What to call the dataset.
            path: The training data: a file, a folder, a list of those, a DataFrame, `(X, y)` or a
                mapping of arrays. With `parent`, it has new clips or a whole updated file, if any.
            parent: Make a child of this dataset, whose clips it keeps in their folds. The child
                inherits the sensors, groups, metric, test clips and options for reading files.
            labels: Corrections to the parent's labels: a file or DataFrame with `id` and `label`,
                or a mapping from ids to labels.
            test: Clips to predict, in any of the same forms. Their labels are not stored.
            id: The column or array of clip ids. By default, it is recognised by its name.
            label: The column or array of labels. By default, it is recognised by its name.
            group: The column or array of subjects, each of whom stays within one fold. By default,
                it is recognised by its name. `"none"` turns grouping off.
            time: The column that orders a clip's frames. `"none"` keeps the order of the rows.
            folds: The number of folds, or `"subject"` for one fold for each subject.
            fold_column: Take the folds from this column. Rows of fold -1 are never scored.
            stratify: Columns to balance across the folds, besides the label.
            metric: `accuracy`, `balanced_accuracy`, `macro_f1`, `log_loss`, `grouped_f1`,
                `FILE.py:FUNCTION` or a function.
            higher_is_better: The direction of a metric of your own.
            schema: A YAML file or a mapping that declares sensors or class groups.
            window: Cut continuous recordings into clips of this many frames.
            stride: The frames from one window to the next. By default, `window`.
            exact_labels: Make every distinct label a class, exactly as it is spelled.
            units: The unit of a sensor in test clips or a child's new ones, such as
                `{"gyro": "rad/s"}`.
            insist: Accept test clips, or a child's new ones, that are unlike the training clips.
            pattern: Where each file's path holds its facts, such as `"{subject}/{label}_{}.csv"`.
            columns: The names of the columns, for files without a header.
            channels_last: Arrays have time before channels, as in Keras.
            channels_first: Arrays have channels before time, whatever their values suggest.
            spans: A file, a list of files or a DataFrame with `recording`, `start`, `end` and
                `label`. Each span becomes a clip.
            span_columns: The names of the columns, for a spans file without a header.
            dry_run: Return the dataset to look at, and store nothing in the workspace.

        Returns:
            The stored dataset.

        Example:
            data = ws.add_data("wrist", "train.csv", test="test.csv", group="subject")
            ws.add_data("wrist-2", "more.csv", parent=data, labels="corrections.csv")
        """
        check_dataset_name(name)
        declared, windowing = Schema.load(schema), Windowing.asked(window, stride)
        facts = tuple(filter(None, [group, fold_column, *stratify]))
        files = FileOptions.asked(pattern, columns, channels_first, channels_last)

        options = group, folds, fold_column, stratify, metric, higher_is_better
        validation = DatasetOptions(
            *options, declared, windowing, exact_labels, units or {}, insist
        )
        on_record = partial(self._identity_on_record, name)
        if parent is not None:
            from sensemble.data.revising.request import revision

            integrity.require_intact(parent := self.data(parent), self.folder.cache)
            asked = Reading(Keys(id, label, time), files=files).with_spans(spans, span_columns)
            child = revision(parent, path, labels, test, asked, validation)
            write = partial(child.write, name=name, progress=self.progress)
            if dry_run:
                return preview_dataset(write)
            return self._catalog.add_child(name, write, on_record)
        if labels is not None:
            raise SensembleError(
                f"{option('labels')} corrects a stored dataset. Name it with {option('parent')}. "
                f"The column of a file's labels is named with {option('label')}."
            )
        if path is None:
            raise SensembleError(f"Give the files or the clips to add as '{name}'.")

        def read(legacy_rules: bool) -> tuple[Source, Source | None]:
            keys = Keys(id, label, time, legacy_rules=legacy_rules)
            reading = Reading(keys, declared, facts, windowing=windowing, files=files)
            reading = reading.with_spans(spans, span_columns)
            train = readers.read(path, reading)
            given = train.test if test is None else test
            like = reading.for_test(train)
            held_out = None if given is None else readers.read_held_out(given, like)
            return windowing.for_training(train) if windowing else train, held_out

        if dry_run:
            return preview_dataset(
                lambda folder: write_dataset(folder, name, *read(False), validation, self.progress)
            )
        dataset = self._catalog.add(name, read, validation, self.progress, on_record)
        self._stores.settle()
        return dataset

    def _identity_on_record(self, name: str) -> str | None:
        """Return the hash of the data behind this name's runs, if the store can be reached."""
        with suppress(SensembleError):
            if self.addresses.runs or self.folder.mlflow_db.exists():
                heading = self.store().reader.experiment(name)
                return None if heading is None else heading.identity
        return None
