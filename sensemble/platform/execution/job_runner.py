"""Running a job on the workers, and receiving its progress, curves and checkpoints."""

import hashlib
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sensemble.core.errors import Outage, counted
from sensemble.core.hashing import fingerprint
from sensemble.core.progress import Advance, Progress
from sensemble.data.dataset import Dataset
from sensemble.platform.execution.workers import Workers
from sensemble.platform.storage.folder import Folder
from sensemble.platform.storage.locks import Waiting
from sensemble.platform.storage.outages import outages
from sensemble.trainers.batching import steps_per_epoch
from sensemble.trainers.job import Fit, Job, Sink
from sensemble.trainers.runtime.hardware import GpuMemoryError
from sensemble.trainers.runtime.machine import ResourceEstimate

Curves = Callable[[int, dict[str, float]], None]
"""Takes an epoch's number, from 1, and its metrics."""

_INTERVAL = "SENSEMBLE_CHECKPOINT_SECONDS"
_DIGEST_BYTES = 32
"""A checkpoint file starts with the SHA-256 of the rest."""
_log = logging.getLogger(__name__)


@dataclass
class Fitter:
    """Runs one recipe's jobs. Once one has failed, those still waiting fail with it."""

    folder: Folder
    data: Dataset
    demand: ResourceEstimate
    workers: Workers
    progress: Progress
    _failure: Exception | None = None

    def every_seed(self, job: Job, run_id: str, title: str, curves: Curves | None = None) -> Fit:
        """One job for each of the recipe's seeds. The curves are the first one's."""
        jobs = _by_seed(replace(job, checkpoint_seconds=_checkpoint_seconds()))
        tasks = [
            partial(self._fit, own, run_id, title, curves if own is jobs[0] else None)
            for own in jobs
        ]
        return Fit.committee(self.workers.together(tasks))

    def forget(self, job: Job, run_id: str) -> None:
        """Drop a job's checkpoints, once its result is stored."""
        for own in _by_seed(job):
            self._checkpoint_file(own, run_id).unlink(missing_ok=True)

    def waiting(self, note: str | None = None) -> Waiting:
        """For a lock that may be held for hours."""
        unsaid = [note] if note else []

        def wait(seconds: float) -> None:
            self.workers.require_going()
            if unsaid and seconds > 2:
                self.progress.note(unsaid.pop())

        return wait

    def _fit(self, job: Job, run_id: str, title: str, curves: Curves | None) -> Fit:
        epochs, file = job.recipe["epochs"], self._checkpoint_file(job, run_id)
        steps = epochs * steps_per_epoch(len(job.train_ids), job.recipe["batch_size"])
        while True:
            with (
                self.workers.slot(demand := self.demand, job.hardware) as run,
                self.progress.task(title, steps) as advance,
            ):
                if self._failure is not None:
                    raise self._failure
                if demand != self.demand:  # the limit fell while it waited
                    continue
                if _read_checkpoint(file) is not None:
                    self.progress.note(f"{title} goes on from its checkpoint.")
                elif file.exists():
                    self.progress.warn(f"The checkpoint of {title} is damaged, so it starts over.")
                try:
                    return run(job, self.data, _Sink(self, file, epochs, advance, curves))
                except Exception as error:
                    if not (isinstance(error, GpuMemoryError) and self._make_room(demand, title)):
                        self._failure = error
                        raise
                    _log.info("%s ran out of GPU memory.", title, exc_info=error)

    def _make_room(self, tried: ResourceEstimate, title: str) -> bool:
        """Halve the fits that share a GPU. False if this one had a GPU to itself."""
        if fewer := self.workers.fits_on_a_gpu(tried) // 2:
            fewer = min(fewer, self.workers.fits_on_a_gpu(self.demand))
            self.demand = replace(self.demand, most_on_a_gpu=fewer)
            self.progress.note(
                f"{title} ran out of GPU memory, and tries again with {counted(fewer, 'fit')} "
                "on a GPU."
            )
        return fewer > 0

    def _checkpoint_file(self, job: Job, run_id: str) -> Path:
        key = fingerprint(job.name, job.recipe["seed"])
        return self.folder.checkpoints / f"{run_id}-{key}.checkpoint"


def _by_seed(job: Job) -> list[Job]:
    seeds = range(job.recipe["seed"], job.recipe["seed"] + job.recipe["seeds"])
    return [replace(job, recipe=job.recipe | {"seed": seed}) for seed in seeds]


def _read_checkpoint(file: Path) -> bytes | None:
    """None if there is none, or if it is damaged."""
    try:
        with file.open("rb") as stored:
            digest, content = stored.read(_DIGEST_BYTES), stored.read()
    except FileNotFoundError:
        return None
    return content if hashlib.sha256(content).digest() == digest else None


def _checkpoint_seconds() -> float:
    try:
        return float(os.environ.get(_INTERVAL) or Job.checkpoint_seconds)
    except ValueError:
        raise Outage(f"{_INTERVAL} must be a number, such as 20.") from None


@dataclass
class _Sink(Sink):
    fitter: Fitter
    file: Path
    epochs: int
    advance: Advance
    curves: Curves | None
    shown: int = 0
    last_loss: str = ""

    def last_checkpoint(self) -> bytes | None:
        return _read_checkpoint(self.file)

    def checkpoint(self, content: bytes) -> None:
        with outages(self.fitter.folder.root, OSError):
            self.fitter.folder.write(self.file, hashlib.sha256(content).digest() + content)

    def step(self, epoch: int, done: int, seconds: float) -> None:
        self.fitter.workers.require_going()
        for _ in range(self.shown, done):
            self.advance(f"epoch {epoch + 1}/{self.epochs}{self.last_loss}")
        self.shown = max(self.shown, done)

    def epoch(self, epoch: int, metrics: dict[str, float]) -> None:
        if self.curves is not None:
            self.curves(epoch + 1, metrics)
        self.last_loss = f", loss {metrics['train_loss']:.3f}"
