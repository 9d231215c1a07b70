"""Compares two models on the labelled clips of a file that neither of them was trained on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sensemble.analysis.comparison import Comparison, paired
from sensemble.core.errors import SensembleError, counted, listing
from sensemble.core.ordering import natural_order, positions_in
from sensemble.core.progress import Progress
from sensemble.data.dataset import Dataset
from sensemble.data.layout import Layout
from sensemble.data.readers import Readable, Reading
from sensemble.data.spelling import respelled
from sensemble.scoring.metrics import METRICS, Accuracy, Metric
from sensemble.scoring.predictions import Predictions
from sensemble.workflows.comparing.contenders import Contender
from sensemble.workflows.comparing.held_out import HeldOut
from sensemble.workflows.comparing.labelled_file import agreed_labels, read_for_both
from sensemble.workflows.comparing.subjects import Subjects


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
    sources = read_for_both(file, datasets, reading)
    given = agreed_labels(sources)
    for note in sources[0].notes:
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

    labels, tables, remarks = _in_common_classes(models, predictions, [given[row] for row in rows])
    if (metric := _common_metric(*datasets)) is None:
        metric = Accuracy()
        remarks.append("The two datasets are scored differently, so accuracy is compared.")
    subjects, names = Subjects.of(sources, datasets, rows), (models[0].name, models[1].name)
    return replace(
        paired(names, metric, labels, tables, subjects.groups(datasets)),
        left_out=left_out,
        shared_subjects=subjects.shared,
        notes=(*notes, *remarks, *subjects.notes()),
    )


def _in_common_classes(
    models: Sequence[Contender], predictions: Sequence[Predictions], labels: Sequence[str]
) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray], list[str]]:
    """Number the labels and both models' columns alike. The first model keeps its numbers."""
    first, second = (model.experiment.data.classes for model in models)
    spelled = [first, respelled(second, first)]
    known = list(dict.fromkeys([*first, *spelled[1]]))
    if set(labels := respelled(labels, known)).isdisjoint(known):
        raise SensembleError(
            f"None of the labels to compare on ({listing(natural_order(labels))}) is a class of "
            f"the training data ({listing(known)})."
        )
    classes, notes = [*known, *natural_order(set(labels) - set(known))], []
    tables = np.zeros((2, len(labels), len(classes)), np.float32)
    for model, table, names, predicted in zip(models, tables, spelled, predictions, strict=True):
        by_class = predicted.in_class_order(model.experiment.data.classes)
        np.add.at(table.T, positions_in(classes, names), by_class.T)
        if lacking := natural_order(set(labels) - set(names)):
            notes.append(
                f"Classes that '{model.name}' lacks count as its errors: {listing(lacking)}."
            )
    return positions_in(classes, labels), (tables[0], tables[1]), notes


def _unseen_rows(
    sides: Sequence[HeldOut], labels: Sequence[str]
) -> tuple[np.ndarray, dict[str, int], list[str]]:
    """Return the rows to score, the count left out for each reason, and sentences on those."""
    copies, overlaps = zip(*(side.seen_in_training() for side in sides), strict=True)
    source = sides[0].source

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
