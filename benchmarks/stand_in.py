"""Preloaded by scale.py into Dask's workers, whose fits then wait, and simulate their answers."""

import os
import time
from pathlib import Path

import numpy as np

from sensemble.core.hashing import derive_seed
from sensemble.data.dataset import Dataset
from sensemble.platform.execution.worker_process import WorkerProcess
from sensemble.scoring.outputs import MAIN
from sensemble.trainers.job import Fit, FitCallbacks, Job

SECONDS, STEPS, MEGABYTE = 60, 100, bytes(10**6)


def wait(self: WorkerProcess, job: Job, data: Dataset, callbacks: FitCallbacks) -> Fit:
    """It sends what a real fit does: steps, ten points of curves, a checkpoint and weights."""
    callbacks.last_checkpoint()
    began, rng = time.time(), np.random.default_rng(derive_seed(job.recipe["seed"], job.name))
    Path(os.environ["STAND_IN_LOG"], str(time.time_ns())).touch()
    for step in range(1, STEPS + 1):
        time.sleep(max(0, began + SECONDS * step / STEPS - time.time()))
        callbacks.step(step // 10, step, time.time() - began)
        if step % 10 == 0:
            callbacks.epoch(
                step // 10 - 1, {"train_loss": 1 / step, "valid_accuracy": step / STEPS}
            )
        if step == 83:
            callbacks.checkpoint(3 * MEGABYTE)
    labels = data.labels[data.clips.rows(job.valid_ids)]
    skill = np.random.default_rng(job.recipe["seed"]).normal(2.5, 0.1)
    odds = np.exp(
        rng.normal(size=(len(labels), len(data.classes)))
        + skill * np.eye(len(data.classes))[labels]
    )
    answers = {MAIN: odds / odds.sum(axis=1, keepdims=True)}
    return Fit(answers, None, {}, (MEGABYTE,), SECONDS, SECONDS, 1.0)


WorkerProcess.fit = wait
