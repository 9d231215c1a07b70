"""Running a job: build its model, train or solve it, and predict the job's other rows."""

import numpy as np

from ..core.errors import SensembleError
from ..data.clips import Clips
from ..data.dataset import Dataset
from ..scoring.outputs import ALL_SENSORS, Output
from .checkpoints import Checkpoints
from .classifier import Classifier, ClassifierOutput
from .job import Fit, Job, Sink
from .loop import descend
from .models.rocket import Rocket
from .optim import ridge
from .recipe import Recipe
from .runtime.timing import Stopwatch, clock_for


def fit(job: Job, data: Dataset, sink: Sink) -> Fit:
    if job.fingerprint != data.fingerprint:
        raise SensembleError(f"This job was made for other data than '{data.name}'.")
    recipe, clock = Recipe.from_settings(job.recipe), clock_for(job.hardware.device)
    checkpoints = Checkpoints(job, sink, clock)
    with job.hardware.deterministic() as device:
        job.randomness("start")
        model = Classifier(recipe, data, fresh=not checkpoints.restored).to(device)
        model.pipeline.fit(data.clips, data.clips.rows(job.train_ids))
        if isinstance(recipe.model, Rocket):
            ridge.solve(model, job, data, sink, checkpoints)
            validated = None
        else:
            model, validated = descend(model, job, data, sink, checkpoints)
        stopwatch = checkpoints.stopwatch
        oof, embeddings = _every_output(model, stopwatch, data.clips, job.valid_ids, validated)
        test, _ = _every_output(model, stopwatch, data.test, job.test_ids)
        seconds, in_network = checkpoints.seconds, stopwatch.seconds
        latency = model.latency_ms(data.clips, clock)
    return Fit(oof, embeddings, test, (model.weights(),), seconds, in_network, latency)


def _every_output(
    model: Classifier,
    stopwatch: Stopwatch,
    clips: Clips | None,
    ids: tuple[str, ...],
    known: ClassifierOutput | None = None,
) -> tuple[dict[Output, np.ndarray], np.ndarray | None]:
    """The probabilities of each head in each view, and the embeddings with all the sensors."""
    if clips is None or not ids:
        return {}, None
    rows = clips.rows(ids)
    whole = known or model.predict(clips, rows, timer=stopwatch)
    answers = {
        view: model.predict(clips, rows, view, timer=stopwatch)
        if model.pipeline.hides_sensors(view)
        else whole
        for view in model.recipe.views
    }
    probabilities = {
        Output(view, head): values
        for view, found in {ALL_SENSORS: whole, **answers}.items()
        for head, values in found.probabilities.items()
    }
    return probabilities, whole.embeddings
