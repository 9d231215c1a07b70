"""Turn a source into a stored dataset: find its subjects, draw its folds, write it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sensemble.core import limits
from sensemble.core.columns import find_column
from sensemble.core.dataset import Dataset, fingerprints
from sensemble.core.errors import SensembleError, listing
from sensemble.core.folds import draw_folds, encode, merged_by_twins, natural_order
from sensemble.core.inspection import Inspection
from sensemble.core.own_metric import MetricFunction, OwnMetric
from sensemble.core.progress import Progress
from sensemble.core.schema import Schema
from sensemble.core.sensors import require_same_sensors
from sensemble.core.source import Source, subject_columns
from sensemble.core.windows import RECORDING, Windowing

_MOST_STRATA = 10


@dataclass(frozen=True)
class Validation:
    """How models on a dataset are to be cross-validated."""

    group: str | None = None
    folds: int | str = 5
    fold_column: str | None = None
    stratify: Sequence[str] = ()
    metric: str | MetricFunction | None = None
    """A name, `file.py:function`, or a function. By default, the source's."""
    higher_is_better: bool = True
    """For a function. The named metrics know their own direction."""
    schema: Schema = field(default_factory=Schema)
    windowing: Windowing | None = None
    """That by which the sources were cut."""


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
    groups = None if group_column is None else _column(train, group_column)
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
    folds = _assign_folds(train, labels, groups, [], validation)  # so that it refuses early
    metric = _describe_metric(validation.metric or train.metric, validation.higher_is_better)
    declared = schema.class_groups or train.class_groups
    class_groups = Schema(class_groups=declared).grouped(natural_order(labels))
    if test is not None:
        require_same_sensors(test.sensors, train.sensors, test.origin)

    inspection, test_clips = Inspection(train), None
    clips = inspection.watched.store(folder / "train", progress)
    if twins := inspection.twins(clips):
        folds = _assign_folds(train, labels, groups, twins, validation)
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
    data.metric(data.labels, np.full((len(data), len(data.classes)), 1 / len(data.classes)))
    return data  # whose metric is now known to run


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


def _binned(values: Sequence[str]) -> Sequence[str]:
    """A measurement, such as height, is balanced by its quartile."""
    if len(set(values)) <= _MOST_STRATA:
        return values
    try:
        numbers = np.array([value.replace(",", ".") for value in values], dtype=float)
    except ValueError:
        return values
    return np.digitize(numbers, np.quantile(numbers, [0.25, 0.5, 0.75])).astype(str).tolist()


def _column(source: Source, name: str) -> Sequence[str]:
    column = str(find_column(source.origin, source.columns, name))
    return source.require_filled(f"'{column}'", source.columns[column])


def _assign_folds(
    source: Source,
    labels: Sequence[str],
    groups: Sequence[str] | None,
    twins: list[list[int]],
    validation: Validation,
) -> np.ndarray:
    """`twins` are the rows of identical clips."""
    if validation.fold_column is not None:
        folds = encode(_column(source, validation.fold_column))
        if folds.max() == 0:
            raise SensembleError(f"'{validation.fold_column}' names one fold; two are needed.")
        return folds
    if groups is not None and twins:
        groups = merged_by_twins(groups, twins)
        if len(set(groups)) < 2:
            copies = listing(source.ids[row] for row in twins[0])
            raise SensembleError(
                f"{source.origin}: identical clips, such as {copies}, tie all of its subjects "
                "together, so no folds can keep them apart. Drop the copies."
            )
    if validation.folds == "subject":
        if groups is None:
            raise SensembleError(
                f"One fold a subject needs subjects, and {source.origin} names none. "
                "Name their column with --group."
            )
        return encode(groups)
    if not str(validation.folds).isdecimal():
        raise SensembleError(f"--folds takes a number or 'subject', not '{validation.folds}'.")
    extra = [_binned(_column(source, name)) for name in validation.stratify]
    strata = ["\t".join(row) for row in zip(labels, *extra, strict=True)]
    limits.FOLDS.check(int(validation.folds), "--folds")
    if groups is not None or not twins:
        return draw_folds(source.ids, strata, groups, int(validation.folds))
    leader = np.arange(len(labels))
    for rows in twins:
        leader[rows] = min(rows, key=source.ids.__getitem__)
    leaders, follows = np.unique(leader, return_inverse=True)
    ids, strata = ([values[row] for row in leaders] for values in (source.ids, strata))
    return draw_folds(ids, strata, None, int(validation.folds))[follows]
