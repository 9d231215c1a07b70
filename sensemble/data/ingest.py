"""Turns a source into a stored dataset: finds its subjects, draws its folds and writes it."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from weakref import finalize

import numpy as np

from ..core.errors import SensembleError, listing, option
from ..core.ordering import encode, natural_order
from ..core.progress import Progress
from ..scoring.custom_metric import CustomMetric, MetricFunction
from .classes import class_labels
from .clips import Clips
from .columns import find_column
from .dataset import Dataset, fingerprints
from .file_options import FileOptions
from .folds.grouping import choose_group, with_one_spelling
from .folds.splitter import Splitter
from .folds.subjects import group_kind
from .lineage import input_files
from .quality.inspection import Inspection
from .quality.mixed_units import in_one_unit
from .quality.profile import profile_of
from .quality.screening import Screening
from .schema import Schema
from .sensors import require_same_sensors
from .source import Source
from .spelling import group_name
from .validation import DatasetOptions
from .windows import RECORDING


def write_dataset(
    folder: Path,
    name: str,
    train: Source,
    test: Source | None,
    validation: DatasetOptions,
    progress: Progress,
) -> Dataset:
    """Check the training and test clips, draw the folds, and store everything in `folder`."""
    schema = validation.schema
    with train.proposing():
        labels, notes = class_labels(train, validation.exact_labels or validation.legacy_rules)
        column = choose_group(train, labels, validation, progress)
        if column is not None and not validation.legacy_rules:
            train, respellings = with_one_spelling(train, column)
            notes += respellings
        if not validation.legacy_rules:
            train, conversions = in_one_unit(train, column)
            notes += conversions
        splitter = Splitter(train, labels, column, validation)
    metric = _describe_metric(validation.metric or train.metric, validation.higher_is_better)
    declared = schema.class_groups or train.class_groups
    class_groups = Schema(class_groups=declared).grouped(natural_order(labels))
    if test is not None:
        require_same_sensors(test.sensors, train.sensors, test.origin)
    elif validation.units:
        raise SensembleError(
            f"{option('units')} states the units of test clips, and there are none."
        )

    inspection, test_clips = Inspection(train, labels), None
    clips = inspection.watched.store(folder / "train", progress)
    ties = inspection.ties(clips)
    ties = replace(ties, overlaps=()) if validation.legacy_rules else ties
    folding = splitter.split(ties, clips.lengths)
    notes += folding.notes
    notes += inspection.notes_on_ties(ties, folding.folds, is_windowed=bool(validation.windowing))
    if test is not None:
        groups = None if column is None else train.columns[column]
        subject_columns = [*_about_the_subject(train, labels, groups), *filter(None, [column])]
        kept = [find_column(test.origin, test.columns, None, [name]) for name in subject_columns]
        kept += [find_column(test.origin, test.columns, name) for name in schema.test_columns]
        if train.sensors and not validation.legacy_rules:
            profile, units = profile_of(clips, encode(labels)), validation.units
            screened = Screening.of_any_model(clips.sensors, profile, units, validation.insist)(
                test
            )
            test, notes = screened.source, [*notes, *screened.conversions, *screened.warnings]
        test = inspection.watching_test(test)
        test_clips = test.store(folder / "test", progress, only=list(filter(None, kept)))
        notes += inspection.notes_on_test(clips, test_clips)
    notes += [*inspection.notes_on_classes(folding), *inspection.notes_on_channels()]
    if test_clips is not None:
        notes += notes_on_shared_groups(train, test_clips, folding.group_column)
    facts = {
        "name": name,
        "simulated": train.simulated,
        "metric": metric,
        "class_groups": class_groups,
        "id_column": train.keys.id,
        "label_column": train.keys.label,
        "time_column": train.keys.time,
        "id_within": list(train.keys.within),
        "group_column": folding.group_column,
        "population": folding.population,
        "labels": list(labels),
        "folds": folding.folds.tolist(),
        "units": None if folding.units is None else folding.units.tolist(),
        "fold_column": find_column(train.origin, train.columns, validation.fold_column),
        "windowing": validation.windowing and asdict(validation.windowing),
        "notes": [
            *train.notes,
            *(test.notes if test else ()),
            *notes,
            *_notes_on_names(train, column),
        ],
        "label_origin": train.label_origin,
        "file_options": asdict(train.file_options or FileOptions()),
        "unused_columns": list(train.unused),
        "files": input_files(train, test),
    }
    if validation.legacy_rules:  # the first release's datasets are recognised by lacking this key
        del facts["population"]
    return finish_dataset(folder, facts, clips, test_clips)


def finish_dataset(
    folder: Path, facts: dict[str, Any], train: Clips, test: Clips | None
) -> Dataset:
    """Write the facts beside the stored clips, with their fingerprints, and open the result."""
    facts = facts | fingerprints(facts, train, test)
    (folder / "dataset.json").write_text(json.dumps(facts), encoding="utf-8")
    data = Dataset(folder)
    _try_metric(data)
    return data


def preview_dataset(write: Callable[[Path], Dataset]) -> Dataset:
    """Write a dataset into a temporary folder, which lasts as long as the result."""
    with ExitStack() as stack:
        folder = stack.enter_context(
            TemporaryDirectory("", "sensemble-", ignore_cleanup_errors=True)
        )
        data = write(Path(folder, "data"))
        finalize(data, stack.pop_all().close)
    data.is_preview = True
    return data


def _notes_on_names(train: Source, group_column: str | None) -> list[str]:
    """Pass on a proposed pattern, unless the labels and the subjects are both beyond doubt."""
    has_subjects = group_column not in (None, RECORDING)
    if not train.proposal or (has_subjects and train.label_origin is None):
        return []
    origin = f"The classes are {train.label_origin}." if train.label_origin else ""
    return [f"{origin}{train.proposal}".strip()]


def notes_on_shared_groups(train: Source, test: Clips, column: str | None) -> list[str]:
    """Name the subjects, or other groups, that are in both splits."""
    if column is None or column == RECORDING:
        return []
    known, in_test = train.columns[column], find_column("", test.columns, None, [column])
    tested = set(map(group_name, set(test.column_text[in_test] if in_test else ())))
    shared = [name for name in natural_order(known) if group_name(name) in tested]
    what = f"{(group_kind(column) or 'person').replace('person', 'subject').capitalize()}s"
    return [f"{what} in both the training and the test clips: {listing(shared)}."] if shared else []


def _try_metric(data: Dataset) -> None:
    """Refuse a metric that does not run. Some rows of every class are enough to tell."""
    if isinstance(data.metric, CustomMetric):
        rows = np.union1d(np.unique(data.labels, return_index=True)[1], range(len(data))[:1000])
        guesses = np.full((len(rows), len(data.classes)), 1 / len(data.classes), dtype=np.float32)
        data.metric(data.labels[rows], guesses)


def _describe_metric(metric: str | MetricFunction, higher: bool) -> dict[str, Any]:
    if isinstance(metric, str) and ":" not in metric:
        return {"name": metric}
    custom = CustomMetric.of(metric, higher)
    return {"name": custom.name, "plugin": custom.plugin.model_dump(), "higher_is_better": higher}


def _about_the_subject(
    source: Source, labels: Sequence[str], groups: Sequence[str] | None
) -> list[str]:
    """List the columns that are constant for each subject, such as handedness.

    Any other column could leak a test clip's label.
    """

    def follows(values: Sequence[str], cause: Sequence[str]) -> bool:
        return len(set(zip(cause, values, strict=True))) == len(set(cause))

    if groups is None or follows(labels, groups):  # the label is itself a fact about the subject
        return []
    return [name for name, values in source.columns.items() if follows(values, groups)]
