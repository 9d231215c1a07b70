"""This module runs one job: it builds the model, trains or solves it, and predicts with it."""

import numpy as np

from ..core.errors import SensembleError
from ..data.clips import Clips
from ..data.dataset import Dataset
from ..scoring.outputs import ALL_SENSORS, Output
from .batching import clips_without_gradients
from .checkpoints import Checkpoints
from .classifier import Classifier, ClassifierOutput
from .job import Fit, FitCallbacks, Job
from .loop import train_loop
from .recipe import Recipe
from .restorable import require_restorable
from .runtime.timing import Stopwatch, clock_for
from .solver import SolverContext, run_solver


def fit(job: Job, data: Dataset, callbacks: FitCallbacks) -> Fit:
    """Train one model on the job's training clips, and predict its validation and test clips.

    `callbacks` receives the progress and the checkpoints, and may supply one to resume from.
    """
    if job.fingerprint != data.fingerprint:
        raise SensembleError(f"This job was made for other data than '{data.name}'.")
    recipe, clock = Recipe.from_settings(job.recipe), clock_for(job.hardware.device)
    checkpoints = Checkpoints(job, callbacks, clock)
    with job.hardware.deterministic() as device:
        job.randomness("start")
        model = Classifier(recipe, data, fresh=not checkpoints.restored).to(device)
        model.pipeline.fit(data.clips, data.clips.rows(job.train_ids))
        if (solver := recipe.model.build_solver()) is not None:
            batch_size = clips_without_gradients(recipe, device)
            context = SolverContext(model, job, data, callbacks, checkpoints, batch_size)
            run_solver(solver, context, job.name)
            validated = None
        else:
            if recipe.plugins:  # now too, so that a mistake wastes no training
                require_restorable(model, data)
            model, validated = train_loop(model, job, data, callbacks, checkpoints)
        if recipe.plugins:
            require_restorable(model, data)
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
    """Return each head's probabilities in each view, and the embeddings with all the sensors."""
    if clips is None or not ids:
        return {}, None
    rows = clips.rows(ids)
    with_all_sensors = known or model.predict(clips, rows, timer=stopwatch)
    by_view = {
        view: model.predict(clips, rows, view, timer=stopwatch)
        if model.pipeline.hides_sensors(view)
        else with_all_sensors
        for view in model.recipe.views
    }
    probabilities = {
        Output(view, head): values
        for view, output in {ALL_SENSORS: with_all_sensors, **by_view}.items()
        for head, values in output.probabilities.items()
    }
    return probabilities, with_all_sensors.embeddings
