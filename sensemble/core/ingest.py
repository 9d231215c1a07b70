"""Turn a source into a stored dataset: find its subjects, draw its folds, write it."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from sensemble.core import limits
from sensemble.core.columns import find_column
from sensemble.core.dataset import Dataset, fingerprints
from sensemble.core.errors import SensembleError, listing
from sensemble.core.folds import natural_order
from sensemble.core.inspection import Inspection
from sensemble.core.own_metric import MetricFunction, OwnMetric
from sensemble.core.progress import Progress
from sensemble.core.schema import Schema
from sensemble.core.sensors import require_same_sensors
from sensemble.core.source import Source, subject_columns
from sensemble.core.validation import Validation, assign_folds, filled_column
from sensemble.core.windows import RECORDING


def write_dataset(
    folder: Path,
    name: str,
    train: Source,
    test: Source | None,
    validation: Validation,
    progress: Progress,
) -> Dataset:
    if train.labels is None:
        raise SensembleError(
            f"{train.origin} has no labels. Name their column or array with --label. "
            "A folder needs one subfolder a class."
        )
    labels, schema = train.require_filled("label", train.labels), validation.schema
    if len(set(labels)) < 2:
        raise SensembleError(
            f"Every clip of {train.origin} is '{labels[0]}'; two classes are needed."
        )
    limits.CLASSES.check(len(set(labels)), train.origin)
    subjects = subject_columns(train.columns)
    group_column = find_column(train.origin, train.columns, validation.group, subjects)
    groups = None if group_column is None else filled_column(train, group_column)
    if groups is not None and len(set(groups)) == 1:
        progress.note(f"'{group_column}' has a single value, so the folds cannot be grouped by it.")
        group_column = groups = None
    if validation.windowing and groups is None:  # neighbouring windows are nearly the same clip
        group_column, groups = RECORDING, train.columns[RECORDING]
        if len(set(groups)) < 2:
            raise SensembleError(
                f"{train.origin} is one recording, which must stay in one fold. Give several, or "
                "name the column that tells them apart with --id."
            )
    folds = assign_folds(train, labels, groups, [], validation)  # so that it refuses early
    metric = _describe_metric(validation.metric or train.metric, validation.higher_is_better)
    declared = schema.class_groups or train.class_groups
    class_groups = Schema(class_groups=declared).grouped(natural_order(labels))
    if test is not None:
        require_same_sensors(test.sensors, train.sensors, test.origin)

    inspection, test_clips = Inspection(train), None
    clips = inspection.watched.store(folder / "train", progress)
    if twins := inspection.twins(clips):
        folds = assign_folds(train, labels, groups, twins, validation)
    limits.FOLDS.check(int(folds.max()) + 1, train.origin)
    if test is not None:
        about = [*_about_the_subject(train, labels, groups), *filter(None, [group_column])]
        kept = [find_column(test.origin, test.columns, None, [name]) for name in about]
        kept += [find_column(test.origin, test.columns, name) for name in schema.test_columns]
        test_clips = test.store(folder / "test", progress, only=list(filter(None, kept)))
    notes = [*train.notes, *inspection.findings(clips, labels, folds, test_clips)]
    if test_clips is not None and groups is not None and group_column != RECORDING:
        own = find_column("", test_clips.columns, None, [str(group_column)])
        if own and (shared := natural_order(set(test_clips.columns[own].tolist()) & set(groups))):
            notes.append(f"Subjects in both the training and the test clips: {listing(shared)}.")
    facts = {
        "name": name,
        "simulated": train.simulated,
        "metric": metric,
        "class_groups": class_groups,
        "id_column": train.keys.id,
        "label_column": train.keys.label,
        "time_column": train.keys.time,
        "group_column": group_column,
        "labels": list(labels),
        "folds": folds.tolist(),
        "windowing": validation.windowing and asdict(validation.windowing),
        "notes": notes,
        "unused_columns": list(train.unused),
    }
    facts |= fingerprints(facts, clips, test_clips)
    (folder / "dataset.json").write_text(json.dumps(facts), encoding="utf-8")
    data = Dataset(folder)
    _try_metric(data)
    return data


def _try_metric(data: Dataset) -> None:
    """Refuse a metric that does not run. Some rows of every class are enough to tell."""
    if isinstance(data.metric, OwnMetric):
        rows = np.union1d(np.unique(data.labels, return_index=True)[1], range(len(data))[:1000])
        guesses = np.full((len(rows), len(data.classes)), 1 / len(data.classes), dtype=np.float32)
        data.metric(data.labels[rows], guesses)


def _describe_metric(metric: str | MetricFunction, higher: bool) -> dict[str, Any]:
    if isinstance(metric, str) and ":" not in metric:
        return {"name": metric}
    own = OwnMetric.of(metric, higher)
    return {"name": own.name, "plugin": own.plugin.model_dump(), "higher_is_better": higher}


def _about_the_subject(
    source: Source, labels: Sequence[str], groups: Sequence[str] | None
) -> list[str]:
    """Columns such as handedness. Any other could give a test clip's label away."""

    def follows(values: Sequence[str], cause: Sequence[str]) -> bool:
        return len(set(zip(cause, values, strict=True))) == len(set(cause))

    if groups is None or follows(labels, groups):  # the label is itself a fact about the subject
        return []
    return [name for name, values in source.columns.items() if follows(values, groups)]
