"""Predicting runs a run's or a blend's models on new clips, or reads its test predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from sensemble.core.errors import SensembleError, listing, option
from sensemble.core.ordering import natural_order, positions_in
from sensemble.core.progress import Progress
from sensemble.data.clips import Clips
from sensemble.data.dataset import Dataset
from sensemble.data.quality.screening import FlaggedPredictions, Screening
from sensemble.data.source import Source
from sensemble.data.spelling import respelled
from sensemble.ensemble.decoding import decode
from sensemble.platform.tracking.blend_logger import stored_context
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.scoring.metrics import baseline
from sensemble.scoring.outputs import LABEL
from sensemble.scoring.predictions import Predictions, average
from sensemble.workflows.live_blend import LiveBlend
from sensemble.workflows.output_tables import OutputFiles
from sensemble.workflows.predicted import Predicted
from sensemble.workflows.quotas import Bucket, Quota, decision_metric


def predict(
    experiment: Experiment,
    record: Run | SavedBlend,
    source: Source | None,
    quota: Quota | None,
    units: Mapping[str, str],
    insist: bool,
    progress: Progress,
) -> Predicted:
    """Run the models if `source` has sensors, and otherwise read the stored test predictions."""
    data = experiment.data
    if source is not None and source.sensors:
        for note in source.notes:
            progress.warn(note)
        model = LiveBlend(experiment, record.tree, source.origin)
        screened = model.screening(units, insist)(source)
        screened.report(progress)
        live, buckets, seen = _live(experiment, record, model, screened.source, quota, progress)
        result = _finished(
            experiment, record, screened.flagged(live), buckets, source, quota, progress
        )
        return replace(result, trained_on=seen)

    if units:
        raise SensembleError("Stored predictions cannot change their units. Name a file of clips.")
    stored, buckets = _stored(data, record, source), []  # there is nothing to run a model on
    if quota is not None:
        origin = "The stored test samples" if source is None else source.origin
        holder = source or data.test
        if source is None and not set(quota.by) <= set(holder.columns if holder else ()):
            raise SensembleError(
                "The workspace keeps few columns of test samples. Name their file too."
            )
        context = stored_context(experiment, "test")
        buckets = quota.buckets(
            experiment, record, context, stored.ids, origin, holder.columns if holder else {}
        )
    flagged = _screened_test(experiment, record, stored, insist, progress)
    return _finished(experiment, record, flagged, buckets, source, quota, progress)


def _live(
    experiment: Experiment,
    record: Run | SavedBlend,
    model: LiveBlend,
    source: Source,
    quota: Quota | None,
    progress: Progress,
) -> tuple[Predictions, list[Bucket], int]:
    """Return the predictions, each clip's bucket, and the count of clips seen in training."""
    parts, buckets, seen, training = [], [], 0, set(experiment.data.clips.digests)
    with progress.task(f"Predicting with {record.name}", len(source.ids)) as advance:
        for context in model.contexts(source):
            clips = cast(Clips, context.clips)
            parts.append(record.tree.evaluate(context))
            seen += sum(digest in training for digest in clips.digests)
            if quota is not None:
                buckets += quota.buckets(
                    experiment, record, context, clips.ids, source.origin, clips.columns
                )
            for _ in clips.ids:
                advance("")
    return average(parts), buckets, seen


def _screened_test(
    experiment: Experiment,
    record: Run | SavedBlend,
    stored: Predictions,
    insist: bool,
    progress: Progress,
) -> FlaggedPredictions:
    """Put the stored test clips through the checks that a new file would get."""
    test = experiment.data.test
    if test is None or not test.sensors:
        return FlaggedPredictions(**vars(stored))
    rows, names = test.rows(stored.ids.tolist()), [sensor.name for sensor in test.sensors]
    source = Source(
        "the test set", stored.ids.tolist(), test.sensors, lambda: (test[row] for row in rows)
    )
    screened = Screening(test.sensors, experiment.profile, read=names, insist=True)(source)
    if screened.flags or screened.conversions:  # only the models know which sensors matter
        screened = LiveBlend(experiment, record.tree, source.origin).screening(insist=insist)(
            source
        )
    if screened.conversions and not insist:
        raise SensembleError(
            "The test clips were stored in another unit than the training clips. Name their file, "
            "which is then converted."
        )
    replace(screened, conversions=[]).report(progress)
    return screened.flagged(stored)


def _finished(
    experiment: Experiment,
    record: Run | SavedBlend,
    predictions: FlaggedPredictions,
    buckets: list[Bucket],
    source: Source | None,
    quota: Quota | None,
    progress: Progress,
) -> Predicted:
    """Score the predictions if the input has labels, and decode them if there is a quota."""
    head = record.output.head if isinstance(record, Run) else LABEL
    data, outputs = experiment.data.for_head(head), OutputFiles(experiment.folder, progress)
    metric = data.metric if quota is None else decision_metric(data)
    simulated = bool(source and source.simulated)
    result = Predicted(predictions, predictions.labels, metric.name, outputs, simulated=simulated)
    decisions = None
    if quota is not None:
        decisions = decode(
            np.asarray(predictions.probabilities), buckets, quota.limit, quota.online
        )
        result = replace(result, labels=np.array(data.classes)[decisions])
    names = source and (source.labels if head == LABEL else source.columns.get(head))
    rows, labels = _labelled(names or (), data.classes, progress)
    if not len(rows):
        return result
    classes = max(len(data.classes), labels.max() + 1)
    probabilities = np.pad(
        predictions.probabilities[rows], ((0, 0), (0, classes - len(data.classes)))
    )
    return replace(
        result,
        score=metric(labels, probabilities),
        baseline=baseline(metric, labels, classes),
        scored_rows=len(rows),
        decoded_score=None if decisions is None else metric(labels, decisions[rows]),
    )


def _stored(data: Dataset, record: Run | SavedBlend, source: Source | None) -> Predictions:
    try:
        stored = record.predictions("test")
    except SensembleError as error:
        remedy = (
            "Name a file of clips." if data.clips.sensors else f"Import them with {option('test')}."
        )
        raise SensembleError(f"{error} {remedy}") from None
    if source is None:
        return stored if data.test is None else stored.select(data.test.ids)
    if strangers := sorted(set(source.ids) - set(stored.ids.tolist())):
        raise SensembleError(
            f"{source.origin} has no sensors to predict from, and '{record.name}' has no "
            f"test predictions for its ids {listing(strangers)}."
        )
    return stored.select(np.array(source.ids))


def _labelled(
    names: Sequence[str], classes: Sequence[str], progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows to score and their labels. A class unseen in training counts as an error."""
    rows = [row for row, name in enumerate(names) if name]
    labels = respelled([names[row] for row in rows], classes)
    strangers = natural_order(set(labels) - set(classes))
    if strangers and set(labels).isdisjoint(classes):  # perhaps placeholders, such as -1
        progress.warn(
            f"There is no score, because none of the input's labels ({listing(strangers)}) is a "
            f"class of the training data ({listing(classes)})."
        )
        rows, labels = [], []
    elif strangers:
        progress.warn(
            "The input has classes that the training data lacks, whose clips count as errors: "
            f"{listing(strangers)}."
        )
    return np.array(rows, dtype=np.int64), positions_in([*classes, *strangers], labels)
