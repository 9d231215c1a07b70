"""Running a job on the workers, with its progress shown and its curves passed on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from sensemble.core.dataset import Dataset
from sensemble.core.progress import Advance, Progress
from sensemble.platform.workers import Workers
from sensemble.trainers.batching import steps_per_epoch
from sensemble.trainers.job import Fit, Job
from sensemble.trainers.machine import Demand

Curves = Callable[[int, dict[str, float]], None]
"""Takes an epoch's number, from 1, and its metrics."""


@dataclass
class Fitter:
    """Runs one recipe's jobs. Once one has failed, those still waiting fail with it."""

    data: Dataset
    demand: Demand
    workers: Workers
    progress: Progress
    _failure: Exception | None = None

    def every_seed(self, job: Job, title: str, curves: Curves | None = None) -> Fit:
        """One job for each of the recipe's seeds. The curves are the first one's."""
        seeds = range(job.recipe["seed"], job.recipe["seed"] + job.recipe["seeds"])
        jobs = [replace(job, recipe=job.recipe | {"seed": seed}) for seed in seeds]
        tasks = [partial(self._fit, own, title, curves if own is jobs[0] else None) for own in jobs]
        return Fit.committee(self.workers.together(tasks))

    def _fit(self, job: Job, title: str, curves: Curves | None) -> Fit:
        epochs = job.recipe["epochs"]
        steps = epochs * steps_per_epoch(len(job.train_ids), job.recipe["batch_size"])
        with (
            self.workers.lane(self.demand, job.hardware) as run,
            self.progress.task(title, steps) as advance,
        ):
            if self._failure is not None:
                raise self._failure
            try:
                return run(job, self.data, _Sink(epochs, advance, curves, self.workers))
            except Exception as error:
                self._failure = error
                raise


@dataclass
class _Sink:
    epochs: int
    advance: Advance
    curves: Curves | None
    workers: Workers
    last_loss: str = ""

    def step(self, epoch: int) -> None:
        self.workers.require_going()
        self.advance(f"epoch {epoch + 1}/{self.epochs}{self.last_loss}")

    def epoch(self, epoch: int, metrics: dict[str, float]) -> None:
        if self.curves is not None:
            self.curves(epoch + 1, metrics)
        self.last_loss = f", loss {metrics['train_loss']:.3f}"
