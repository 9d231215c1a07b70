"""Predictions of a run or a blend for the stored test clips, or for new files."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from sensemble.api import blending
from sensemble.api.live import LiveModel
from sensemble.api.quotas import Bucket, Quota, decision_metric
from sensemble.api.submissions import like_sample
from sensemble.api.writing import write_table
from sensemble.core.clips import Clips
from sensemble.core.dataset import Dataset
from sensemble.core.errors import SensembleError, listing
from sensemble.core.metrics import Metric
from sensemble.core.outputs import LABEL
from sensemble.core.predictions import Predictions, average
from sensemble.core.progress import Progress
from sensemble.core.source import Source
from sensemble.ensemble.decoding import decode
from sensemble.platform.experiment import Experiment
from sensemble.platform.records import Run, SavedBlend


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

    def save(
        self,
        path: str | Path,
        *,
        proba: bool = False,
        label_column: str = "label",
        like: str | Path | None = None,
    ) -> None:
        """Write `id,label`, and with `proba` one more column for each class.

        Or write the columns and rows of the sample submission `like`.
        """
        found = self.predictions
        if like is not None:
            write_table(path, like_sample(like, found, self.labels), for_spreadsheets=False)
            return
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
    if source is not None and source.sensors:
        found, buckets = _live(experiment, record, source, quota, progress)
        return _finished(data, record, found, buckets, source, quota, progress)
    found, buckets = _stored(data, record, source), []  # there is nothing to run a model on
    if quota is not None:
        origin = "The stored test samples" if source is None else source.origin
        holder = source or data.test
        if source is None and not set(quota.by) <= set(holder.columns if holder else ()):
            raise SensembleError(
                "The workspace keeps few columns of test samples. Name their file too."
            )
        context = blending.stored(experiment, "test")
        buckets = quota.buckets(
            experiment, record, context, found.ids, origin, holder.columns if holder else {}
        )
    return _finished(data, record, found, buckets, source, quota, progress)


def _live(
    experiment: Experiment,
    record: Run | SavedBlend,
    source: Source,
    quota: Quota | None,
    progress: Progress,
) -> tuple[Predictions, list[Bucket]]:
    model, parts, buckets = LiveModel(experiment, record.tree, source.origin), [], []
    with progress.task(f"Predicting with {record.name}", len(source.ids)) as advance:
        for context in model.contexts(source):
            clips = cast(Clips, context.clips)
            parts.append(record.tree.evaluate(context))
            if quota is not None:
                buckets += quota.buckets(
                    experiment, record, context, clips.ids, source.origin, clips.columns
                )
            for _ in clips.ids:
                advance("")
    return average(parts).select(np.array(source.ids)), buckets


def _finished(
    data: Dataset,
    record: Run | SavedBlend,
    found: Predictions,
    buckets: list[Bucket],
    source: Source | None,
    quota: Quota | None,
    progress: Progress,
) -> Predicted:
    """Scored where the input has labels, and decoded where there is a quota."""
    head = record.output.head if isinstance(record, Run) else LABEL
    data = data.for_head(head)
    if source is not None and head != LABEL:
        source = replace(source, labels=source.columns.get(head))
    metric = data.metric if quota is None else decision_metric(data)
    score = _score(data, metric, source, found.probabilities)
    labels = set((source and source.labels) or ())
    if score is not None and (new := sorted(labels - {"", *data.classes})):
        progress.note(f"The input has classes that the training data lacks: {listing(new)}.")
    simulated = bool(source and source.simulated)
    result = Predicted(found, found.labels, metric.name, score, simulated=simulated)
    if quota is None:
        return result
    decisions = decode(np.asarray(found.probabilities), buckets, quota.limit, quota.online)
    decoded = _score(data, metric, source, np.eye(len(data.classes))[decisions])
    return replace(result, labels=np.array(data.classes)[decisions], decoded_score=decoded)


def _stored(data: Dataset, record: Run | SavedBlend, source: Source | None) -> Predictions:
    try:
        found = record.predictions("test")
    except SensembleError as error:
        remedy = "Name a file of clips." if data.clips.sensors else "Import them with --test."
        raise SensembleError(f"{error} {remedy}") from None
    if source is None:
        return found if data.test is None else found.select(data.test.ids)
    if strangers := sorted(set(source.ids) - set(found.ids.tolist())):
        raise SensembleError(
            f"{source.origin} has no sensors to predict from, and '{record.name}' has no "
            f"test predictions for its ids {listing(strangers)}."
        )
    return found.select(np.array(source.ids))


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
