"""Predictions of a run or a blend for the stored test clips, or for new files."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from sensemble.api.quotas import Quota, decision_metric
from sensemble.api.writing import write_table
from sensemble.core.clips import Clips, require_same_sensors
from sensemble.core.dataset import Dataset
from sensemble.core.errors import SensembleError, listing
from sensemble.core.metrics import Metric
from sensemble.core.predictions import Predictions, average
from sensemble.core.progress import Advance, Progress
from sensemble.core.source import Source
from sensemble.ensemble.decoding import decode
from sensemble.ensemble.tree import Context, Member
from sensemble.platform.experiment import Experiment
from sensemble.platform.records import WEIGHTS_FILE, Run, SavedBlend


@dataclass(frozen=True)
class Predicted:
    predictions: Predictions
    """In the order of the input."""
    labels: np.ndarray
    """Each row's likeliest class, or the one that quota decoding gave it."""
    metric: str
    score: float | None = None
    """Of the model alone, where the input has labels."""
    decoded_score: float | None = None
    simulated: bool = False

    def summary(self) -> dict[str, Any]:
        scores = {"score": self.score, "decoded_score": self.decoded_score}
        return {"rows": len(self.predictions), "metric": self.metric, **scores}

    def save(self, path: str | Path, *, proba: bool = False, label_column: str = "label") -> None:
        """Write `id,label`, and with `proba` one more column for each class."""
        found = self.predictions
        extra: tuple[Any, ...] = (found.classes, found.probabilities) if proba else ()
        write_table(path, {"id": found.ids, label_column: self.labels}, *extra)


def predict(
    experiment: Experiment,
    record: Run | SavedBlend,
    source: Source | None,
    quota: Quota | None,
    progress: Progress,
) -> Predicted:
    data = experiment.data
    if source is None:
        found, is_test_set = _stored(data, record), True
    else:
        found, is_test_set = _for_source(experiment, record, source, progress)
    metric = data.metric if quota is None else decision_metric(data)
    score = _score(data, metric, source, found.probabilities)
    if (
        source is not None
        and score is not None
        and (new := set(source.labels or ()) - {"", *data.classes})
    ):
        progress.note(
            f"The input has classes that the training data lacks: {listing(sorted(new))}."
        )
    result = Predicted(
        found, found.labels, metric.name, score, simulated=bool(source and source.simulated)
    )
    if quota is None:
        return result

    if source is None and quota.by:
        raise SensembleError("The workspace keeps no columns of test samples. Name their file too.")
    if quota.by_head and not is_test_set:
        raise SensembleError("Auxiliary heads are stored for the dataset's test samples only.")
    origin, columns = ("", {}) if source is None else (source.origin, source.columns)
    buckets = quota.buckets(experiment, record, "test", found.ids, origin, columns)
    decisions = decode(np.asarray(found.probabilities), buckets, quota.limit, quota.online)
    decoded = _score(data, metric, source, np.eye(len(data.classes))[decisions])
    return replace(result, labels=np.array(data.classes)[decisions], decoded_score=decoded)


def _stored(data: Dataset, record: Run | SavedBlend) -> Predictions:
    if data.test is not None:
        return record.predictions("test").select(data.test.ids)
    try:
        return record.predictions("test")
    except SensembleError as error:
        remedy = "Name a file to predict." if data.clips.sensors else "Import them with --test."
        raise SensembleError(f"{error} {remedy}") from None


def _for_source(
    experiment: Experiment, record: Run | SavedBlend, source: Source, progress: Progress
) -> tuple[Predictions, bool]:
    """The predictions, and whether they are for the samples of the stored test predictions."""
    data = experiment.data
    if not source.sensors:  # only ids, so there is nothing to run a model on
        found = _stored(data, record)
        if strangers := sorted(set(source.ids) - set(found.ids.tolist())):
            raise SensembleError(
                f"{source.origin} has no sensors to predict from, and '{record.name}' has no "
                f"test predictions for its ids {listing(strangers)}."
            )
        return found.select(np.array(source.ids)), True

    members = {member.weighted(None) for member, _ in record.tree.shares()}
    imported = {member for member in members if not experiment.member(member).has_models}
    refusal = SensembleError(
        f"These members were imported without their models, so they cannot predict "
        f"{source.origin}: {listing(sorted(member.run for member in imported), most=20)}."
    )
    if imported and (data.test is None or not data.test.sensors):
        raise refusal
    require_same_sensors(source.sensors, data.clips.sensors, source.origin)
    with TemporaryDirectory() as scratch:
        clips = source.store(Path(scratch) / "clips", progress)
        is_test_set = data.test is not None and clips.fingerprint == data.test.fingerprint
        if imported and not is_test_set:
            raise refusal
        models = sum(len(member.folds) for member in members - imported)
        with progress.task(f"Predicting with {record.name}", models) as advance:

            @cache
            def run(member: Member) -> Predictions:
                if member in imported:
                    return experiment.member(member).predictions("test", member.folds)
                return _run_models(experiment, member, clips, advance)

            found = record.tree.evaluate(Context(data, clips, run))
    return found.select(clips.ids), is_test_set


def _run_models(
    experiment: Experiment, member: Member, clips: Clips, advance: Advance
) -> Predictions:
    """The mean of a member's fold models, loaded one at a time."""
    from sensemble.trainers.classifier import Classifier
    from sensemble.trainers.hardware import Hardware
    from sensemble.trainers.recipe import Recipe

    run, data, parts = experiment.member(member), experiment.data, []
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


def _score(
    data: Dataset, metric: Metric, source: Source | None, probabilities: np.ndarray
) -> float | None:
    """On the labelled clips. A class that the models never saw counts as an error."""
    labelled = {row: label for row, label in enumerate((source and source.labels) or ()) if label}
    if not set(labelled.values()) & set(data.classes):
        return None  # no labels, or placeholders such as -1
    strangers = sorted(set(labelled.values()) - set(data.classes))
    number = {name: index for index, name in enumerate([*data.classes, *strangers])}
    labels = np.array([number[label] for label in labelled.values()])
    return metric(labels, np.pad(probabilities[list(labelled)], ((0, 0), (0, len(strangers)))))
