"""`JobRunner` runs a job once for each seed, and handles its progress and checkpoints.

For each seed it waits for `workers.Workers.slot`, and runs the job on that slot.
"""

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
from sensemble.trainers.job import Fit, FitCallbacks, Job
from sensemble.trainers.runtime.hardware import GpuMemoryError
from sensemble.trainers.runtime.machine import ResourceEstimate

LogEpoch = Callable[[int, dict[str, float]], None]
"""A function that takes an epoch's number, counted from 1, and its metrics."""

_INTERVAL_VARIABLE = "SENSEMBLE_CHECKPOINT_SECONDS"
_DIGEST_BYTES = 32
"""A checkpoint file starts with the SHA-256 of the rest."""
_log = logging.getLogger(__name__)


@dataclass
class JobRunner:
    """Runs one recipe's jobs. Once one has failed, those still waiting fail with it."""

    folder: Folder
    data: Dataset
    estimate: ResourceEstimate
    workers: Workers
    progress: Progress
    _failure: Exception | None = None

    def run(self, job: Job, run_id: str, title: str, log_epoch: LogEpoch | None = None) -> Fit:
        """Fit the job with each of the recipe's seeds, and average their predictions.

        Only the first seed's epochs go to `log_epoch`.
        """
        jobs = _by_seed(replace(job, checkpoint_seconds=_checkpoint_seconds()))
        tasks = [
            partial(self._fit, seeded, run_id, title, log_epoch if seeded is jobs[0] else None)
            for seeded in jobs
        ]
        return Fit.committee(self.workers.run_parallel(tasks))

    def delete_checkpoints(self, job: Job, run_id: str) -> None:
        """Delete a job's checkpoints. Call it once the job's result is stored."""
        for seeded in _by_seed(job):
            self._checkpoint_file(seeded, run_id).unlink(missing_ok=True)

    def while_waiting(self, note: str | None = None) -> Waiting:
        """Return a callback for a long wait on a lock, which shows `note` once and obeys a stop."""
        notes = [note] if note else []

        def wait(seconds: float) -> None:
            self.workers.raise_if_stopped()
            if notes and seconds > 2:
                self.progress.note(notes.pop())

        return wait

    def _fit(self, job: Job, run_id: str, title: str, log_epoch: LogEpoch | None) -> Fit:
        epochs, file = job.recipe["epochs"], self._checkpoint_file(job, run_id)
        steps = epochs * steps_per_epoch(len(job.train_ids), job.recipe["batch_size"])
        while True:
            with (
                self.workers.slot(estimate := self.estimate, job.hardware) as fit,
                self.progress.task(title, steps) as advance,
            ):
                if self._failure is not None:
                    raise self._failure
                if estimate != self.estimate:  # the limit fell while it waited
                    continue
                if _read_checkpoint(file) is not None:
                    self.progress.note(f"{title} goes on from its checkpoint.")
                elif file.exists():
                    self.progress.warn(f"The checkpoint of {title} is damaged, so it starts over.")
                try:
                    return fit(job, self.data, _Sink(self, file, epochs, advance, log_epoch))
                except Exception as error:
                    if not (isinstance(error, GpuMemoryError) and self._make_room(estimate, title)):
                        self._failure = error
                        raise
                    _log.info("%s ran out of GPU memory.", title, exc_info=error)

    def _make_room(self, tried: ResourceEstimate, title: str) -> bool:
        """Halve the fits that share a GPU. Return False if this one had a GPU to itself."""
        if fewer := self.workers.fits_on_a_gpu(tried) // 2:
            fewer = min(fewer, self.workers.fits_on_a_gpu(self.estimate))
            self.estimate = replace(self.estimate, most_on_a_gpu=fewer)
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
    """Return the checkpoint, or None if it is absent or damaged."""
    try:
        with file.open("rb") as stored:
            digest, content = stored.read(_DIGEST_BYTES), stored.read()
    except FileNotFoundError:
        return None
    return content if hashlib.sha256(content).digest() == digest else None


def _checkpoint_seconds() -> float:
    try:
        return float(os.environ.get(_INTERVAL_VARIABLE) or Job.checkpoint_seconds)
    except ValueError:
        raise Outage(f"{_INTERVAL_VARIABLE} must be a number, such as 20.") from None


@dataclass
class _Sink(FitCallbacks):
    """Receives a fit's reports: it saves checkpoints, logs epochs and moves the progress bar."""

    runner: JobRunner
    file: Path
    epochs: int
    advance: Advance
    log_epoch: LogEpoch | None
    steps_shown: int = 0
    last_loss: str = ""

    def last_checkpoint(self) -> bytes | None:
        return _read_checkpoint(self.file)

    def checkpoint(self, content: bytes) -> None:
        with outages(self.runner.folder.root, OSError):
            self.runner.folder.write(self.file, hashlib.sha256(content).digest() + content)

    def step(self, epoch: int, done: int, seconds: float) -> None:
        self.runner.workers.raise_if_stopped()
        for _ in range(self.steps_shown, done):
            self.advance(f"epoch {epoch + 1}/{self.epochs}{self.last_loss}")
        self.steps_shown = max(self.steps_shown, done)

    def epoch(self, epoch: int, metrics: dict[str, float]) -> None:
        if self.log_epoch is not None:
            self.log_epoch(epoch + 1, metrics)
        self.last_loss = f", loss {metrics['train_loss']:.3f}"
