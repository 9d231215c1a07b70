"""Predictions of a run or a blend for the stored test clips, or for new files."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sensemble.api.blending import require_usable
from sensemble.core.clips import Clips, require_same_sensors
from sensemble.core.dataset import Dataset
from sensemble.core.errors import SensembleError, listing
from sensemble.core.predictions import Predictions, average
from sensemble.core.progress import Advance, Progress
from sensemble.core.source import Source
from sensemble.ensemble.tree import Member
from sensemble.platform.experiment import Experiment
from sensemble.platform.records import WEIGHTS_FILE, Run, SavedBlend


@dataclass(frozen=True)
class Predicted:
    predictions: Predictions
    """In the order of the input."""
    metric: str
    score: float | None = None
    """Where the input has labels."""
    simulated: bool = False

    def to_csv(self, path: str | Path, *, proba: bool = False, label_column: str = "label") -> None:
        """Write `id,label`, and with `proba` one more column for each class."""
        found = self.predictions
        header = ["id", label_column, *(found.classes if proba else ())]
        rows = zip(found.ids, found.labels, found.probabilities, strict=True)
        write_csv(path, header, ([id, label, *(row if proba else ())] for id, label, row in rows))


def write_csv(path: str | Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)


def predict(
    experiment: Experiment, record: Run | SavedBlend, source: Source | None, progress: Progress
) -> Predicted:
    data = experiment.data
    tree = require_usable(record).as_member() if isinstance(record, Run) else record.blend.tree
    if source is None:
        if data.test is None:
            raise SensembleError(
                f"'{data.name}' was added without test clips. Name a file to predict."
            )
        return Predicted(record.predictions("test").select(data.test.ids), data.metric.name)

    require_same_sensors(source.sensors, data.clips.sensors, source.origin)
    models = sum(len(member.folds) for member, _ in tree.shares())
    with TemporaryDirectory() as scratch:
        clips = source.store(Path(scratch) / "clips", progress)
        with progress.task(f"Predicting with {record.name}", models) as advance:
            found = tree.evaluate(lambda member: _run_models(experiment, member, clips, advance))
    return Predicted(
        found, data.metric.name, _score(data, source, found, progress), source.simulated
    )


def _run_models(
    experiment: Experiment, member: Member, clips: Clips, advance: Advance
) -> Predictions:
    """The mean of a member's fold models, loaded one at a time."""
    from sensemble.trainers.classifier import Classifier
    from sensemble.trainers.hardware import Hardware
    from sensemble.trainers.recipe import Recipe

    run, data, parts = experiment.run(member.run_id), experiment.data, []
    recipe = Recipe.from_settings(run.recipe(), run.name)
    with Hardware.detect().deterministic() as device:
        for fold in member.folds:
            weights = run.fold_folder(fold) / WEIGHTS_FILE
            model = Classifier.trained(recipe, clips, len(data.classes), weights).to(device)
            probabilities = model.predict(clips, np.arange(len(clips)))
            parts.append(
                Predictions(clips.ids, data.classes, probabilities, data.fingerprint, (fold,))
            )
            advance(run.name)
    return average(parts)


def _score(data: Dataset, source: Source, found: Predictions, progress: Progress) -> float | None:
    """On the labelled clips. A class that the models never saw counts as an error."""
    labelled = [(row, label) for row, label in enumerate(source.labels or ()) if label]
    strangers = sorted({label for _, label in labelled} - set(data.classes))
    if not any(label in data.classes for _, label in labelled):
        return None  # no labels, or placeholders such as -1
    if strangers:
        progress.note(f"The input has classes that the training data lacks: {listing(strangers)}.")
    number = {name: index for index, name in enumerate([*data.classes, *strangers])}
    probabilities = found.probabilities[[row for row, _ in labelled]]
    labels = np.array([number[label] for _, label in labelled])
    return data.metric(labels, np.pad(probabilities, ((0, 0), (0, len(strangers)))))
