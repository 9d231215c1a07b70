"""Compares two models on the labelled clips of a file that neither of them was trained on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sensemble.analysis.comparison import Comparison, paired
from sensemble.core.errors import SensembleError, counted, listing, option
from sensemble.core.ordering import encode, natural_order, positions_in
from sensemble.core.progress import Progress
from sensemble.data import readers
from sensemble.data.columns import find_column
from sensemble.data.dataset import Dataset
from sensemble.data.folds.subjects import group_columns, group_kind
from sensemble.data.layout import Layout
from sensemble.data.readers import Readable, Reading
from sensemble.data.source import Source
from sensemble.data.spelling import group_name, respelled
from sensemble.data.windows import RECORDING
from sensemble.scoring.metrics import METRICS, Accuracy, Metric
from sensemble.workflows.contenders import Contender
from sensemble.workflows.held_out import HeldOut


def compare_on_file(
    models: tuple[Contender, Contender],
    file: Readable,
    reading: Callable[[Layout], Reading],
    units: Mapping[str, str],
    insist: bool,
    progress: Progress,
) -> Comparison:
    """Score both models on the same clips. The labels stay in memory, and nothing is stored."""
    datasets = [model.experiment.data for model in models]
    sources = _read(file, datasets, reading)
    source, given = sources[0], _labels(sources)
    for note in source.notes:
        progress.warn(note)
    with TemporaryDirectory(prefix="sensemble-", ignore_cleanup_errors=True) as scratch:
        sides = [
            HeldOut(model, sources[number], Path(scratch, str(number)), progress)
            for number, model in enumerate(models)
        ]
        rows, left_out, notes = _unseen_rows(sides, given)
        predictions = [
            side.predictions(rows, _units_for(side, sides, units), insist) for side in sides
        ]
        notes += dict.fromkeys(note for side in sides for note in side.notes())

    spelled = [datasets[0].classes, respelled(datasets[1].classes, datasets[0].classes)]
    known = list(dict.fromkeys([*spelled[0], *spelled[1]]))
    labels = respelled([given[row] for row in rows], known)
    if set(labels).isdisjoint(known):
        raise SensembleError(
            f"None of the labels of {source.origin} ({listing(natural_order(labels))}) is a class "
            f"of the training data ({listing(known)})."
        )
    classes = [*known, *natural_order(set(labels) - set(known))]
    tables = np.zeros((2, len(rows), len(classes)), np.float32)
    for model, table, names, predicted in zip(models, tables, spelled, predictions, strict=True):
        by_class = predicted.in_class_order(model.experiment.data.classes)
        np.add.at(table.T, positions_in(classes, names), by_class.T)
        if lacking := natural_order(set(labels) - set(names)):
            notes.append(
                f"Classes that '{model.name}' lacks count as its errors: {listing(lacking)}."
            )
    if (metric := _common_metric(*datasets)) is None:
        metric = Accuracy()
        notes.append("The two datasets are scored differently, so accuracy is compared.")

    column, groups = _groups(sources, datasets, rows)
    shared = _shared_groups(column, groups, datasets)
    notes += _notes_on_groups(column, groups, shared)
    comparison = paired(
        (models[0].name, models[1].name),
        metric,
        positions_in(classes, labels),
        (tables[0], tables[1]),
        encode(list(map(group_name, groups))) if len(set(map(group_name, groups))) > 1 else None,
        column != RECORDING and group_kind(column or "") in ("person", None),
    )
    return replace(comparison, left_out=left_out, shared_subjects=tuple(shared), notes=tuple(notes))


def _read(
    file: Readable, datasets: Sequence[Dataset], reading: Callable[[Layout], Reading]
) -> list[Source]:
    """Read the file as each dataset's own files were, which may be with other sensors."""

    def read(data: Dataset) -> Source:
        options = reading(data.layout())
        if data.clips.sensors:
            return readers.read_held_out(file, options)
        return replace(readers.read_held_out(file, replace(options, sensors=None)), sensors=[])

    first, second = datasets
    with_sensors = [data for data in datasets if data.clips.sensors]
    if len(with_sensors) == 1:
        source = read(with_sensors[0])
        return [source if data.clips.sensors else replace(source, sensors=[]) for data in datasets]
    sources = [read(first)] * 2 if first.name == second.name else [read(first), read(second)]
    if first.windowing != second.windowing or list(sources[0].ids) != list(sources[1].ids):
        raise SensembleError(
            f"'{first.name}' and '{second.name}' divide {sources[0].origin} into different clips, "
            f"so their scores cannot be paired. They need the same {option('window')}, "
            f"{option('stride')} and {option('id')}."
        )
    return sources


def _labels(sources: Sequence[Source]) -> Sequence[str]:
    found = [source for source in sources if source.labels and any(source.labels)]
    if not found:
        raise SensembleError(
            f"{sources[0].origin} has no labels to score against. Name their column or array with "
            f"{option('label')}, or their file with {option('spans')}."
        )
    if list(found[0].labels or ()) != list(found[-1].labels or ()):
        raise SensembleError(
            f"One model predicts '{found[0].keys.label}', and the other '{found[1].keys.label}'. "
            f"Name the column to score both against with {option('label')}."
        )
    return found[0].labels or ()


def _unseen_rows(
    sides: Sequence[HeldOut], labels: Sequence[str]
) -> tuple[np.ndarray, dict[str, int], list[str]]:
    """Return the rows to score, the count left out for each reason, and sentences on those."""
    (copies, overlaps), source = (
        zip(*(side.seen_in_training() for side in sides), strict=True),
        sides[0].source,
    )

    def whose(marks: Sequence[np.ndarray]) -> str:
        names = (
            side.model.name for side, own in zip(sides, marks, strict=True) if own[is_kept].any()
        )
        return " or ".join(map(repr, dict.fromkeys(names)))

    is_kept, left_out, notes = np.ones(len(labels), dtype=bool), {}, []
    reasons = {
        "trained_on": (copies, "that {} was trained on"),
        "overlapping": (overlaps, "sharing frames with the training clips of {}"),
        "unlabelled": ([np.array(labels) == ""] * 2, "without a label"),
    }
    for key, (marks, why) in reasons.items():
        is_dropped = is_kept & (marks[0] | marks[1])
        left_out[key] = count = int(is_dropped.sum())
        if count:
            examples = listing(np.array(source.ids)[is_dropped], most=3)
            notes.append(
                f"Left out {counted(count, 'clip')} {why.format(whose(marks))}: {examples}."
            )
        is_kept &= ~is_dropped
    if (count := int(is_kept.sum())) < 2:
        raise SensembleError(
            f"{source.origin} has {'only one' if count else 'no'} clip left to compare on. "
            f"{' '.join([*notes, 'Give labelled clips that neither model has seen.'])}"
        )
    return np.flatnonzero(is_kept), left_out, notes


def _units_for(side: HeldOut, sides: Sequence[HeldOut], units: Mapping[str, str]) -> dict[str, str]:
    """Drop the units of sensors that only the other model has."""
    everyones = {sensor.name for other in sides for sensor in other.data.clips.sensors}
    foreign = everyones - {sensor.name for sensor in side.data.clips.sensors}
    return {name: unit for name, unit in units.items() if name not in foreign}


def _common_metric(first: Dataset, second: Dataset) -> Metric | None:
    """Return the metric of both. Some metrics depend on the classes and their groups."""
    if first.facts["metric"] != second.facts["metric"]:
        return None
    is_alike = (first.classes, first.class_groups) == (second.classes, second.class_groups)
    return first.metric if is_alike or first.metric in METRICS.values() else None


def _groups(
    sources: Sequence[Source], datasets: Sequence[Dataset], rows: np.ndarray
) -> tuple[str | None, list[str]]:
    """Find the file's subjects, or else its sessions or recordings, in these rows."""
    columns = {**sources[1].columns, **sources[0].columns}
    trained = [data.group_column for data in datasets if data.group_column not in (None, RECORDING)]
    usual = [*filter(None, trained), *group_columns(columns), RECORDING]
    if (column := find_column(sources[0].origin, columns, None, usual)) is None:
        return None, []
    return column, [columns[column][row] for row in rows.tolist()]


def _shared_groups(
    column: str | None, groups: Sequence[str], datasets: Sequence[Dataset]
) -> list[str]:
    if column is None or column == RECORDING:
        return []
    trained = set[str]()
    for data in datasets:
        columns = data.clips.column_text
        alike = [name for name in group_columns(columns) if group_kind(name) == group_kind(column)]
        if name := find_column("", columns, None, [column, *alike]):
            trained |= set(map(group_name, set(columns[name])))
    return [name for name in natural_order(groups) if name and group_name(name) in trained]


def _notes_on_groups(
    column: str | None, groups: Sequence[str], shared: Sequence[str]
) -> Iterator[str]:
    if shared:
        yield (
            f"In '{column}', the training data also has {listing(shared)}. Scores on those are "
            "higher than on new ones, which favours a model that alone was trained on them."
        )
    if len(set(map(group_name, groups))) < 2:
        who = "are of one subject or recording" if groups else "name no subjects"
        yield f"The clips {who}, so the interval does not cover other people."
