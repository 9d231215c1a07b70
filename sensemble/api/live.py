"""Running the stored models of a run or a blend on new clips."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sensemble.core.clips import Clips
from sensemble.core.errors import SensembleError, listing
from sensemble.core.outputs import LABEL
from sensemble.core.predictions import Predictions, average
from sensemble.core.progress import Advance, Progress
from sensemble.core.sensors import require_same_sensors
from sensemble.core.source import Source
from sensemble.ensemble.tree import Context, Member
from sensemble.platform.experiment import Experiment
from sensemble.platform.records import Run, SavedBlend


@contextmanager
def running(
    experiment: Experiment, record: Run | SavedBlend, source: Source, progress: Progress
) -> Iterator[Context]:
    """Imported members take part only where the clips are the dataset's own test clips."""
    data = experiment.data
    runs = {_models(member): experiment.member(member) for member, _ in record.tree.shares()}
    imported = sorted({run.registered_name for run in runs.values() if not run.has_models})
    refusal = SensembleError(
        f"These members were imported without their models, or `gc` freed those, so they cannot "
        f"predict {source.origin}: {listing(imported, most=20)}."
    )
    if imported and (data.test is None or not data.test.sensors):
        raise refusal
    require_same_sensors(source.sensors, data.clips.sensors, source.origin)
    with TemporaryDirectory() as scratch:
        clips = source.store(Path(scratch) / "clips", progress)
        if imported and not (data.test and clips.fingerprint == data.test.fingerprint):
            raise refusal
        models = sum(
            len(run.weight_files(its.folds)) for its, run in runs.items() if run.has_models
        )
        with progress.task(f"Predicting with {record.name}", models) as advance:

            @cache
            def every_head(member: Member) -> dict[str, Predictions]:
                return _run_models(experiment, member, clips, advance)

            def predict(member: Member) -> Predictions:
                run = experiment.member(member)
                if run.has_models:
                    return every_head(_models(member))[member.head]
                return run.predictions("test", member.folds)

            yield Context(data, clips, predict)


def _models(member: Member) -> Member:
    """The same for members that one pass through the same models serves."""
    return member.model_copy(update={"head": LABEL, "weight": None, "version": None})


def _run_models(
    experiment: Experiment, member: Member, clips: Clips, advance: Advance
) -> dict[str, Predictions]:
    """The mean of a member's models, loaded one at a time."""
    from sensemble.trainers.classifier import Classifier
    from sensemble.trainers.hardware import Hardware
    from sensemble.trainers.machine import Machine
    from sensemble.trainers.recipe import Recipe

    run, data = experiment.member(member), experiment.data
    recipe = Recipe.from_settings(run.recipe(), run.name)
    parts: dict[str, list[Predictions]] = {}
    machine = Machine.detect()
    with Hardware(machine.device, machine.cores).deterministic() as device:
        for weights in run.weight_files(member.folds):
            model = Classifier.trained(recipe, data, weights).to(device)
            answers = model.predict(clips, np.arange(len(clips)), member.view)
            for head, values in answers.probabilities.items():
                classes = data.for_head(head).classes
                found = Predictions(clips.ids, classes, values, data.fingerprint, member.folds)
                parts.setdefault(head, []).append(found)
            advance(run.name)
    return {head: average(its) for head, its in parts.items()}
