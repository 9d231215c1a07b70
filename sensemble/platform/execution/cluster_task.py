"""This task runs one fit on a Dask worker, by passing it to `process_pool.ProcessPool`.

It fetches the job and the dataset from the driver through the scheduler, so no disk is shared.
"""

import logging
import pickle
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from threading import Lock
from typing import Any

from distributed import Queue, get_client, get_worker
from filelock import FileLock

from sensemble.core.checksums import checksum, current_checksum
from sensemble.core.errors import Outage
from sensemble.core.failures import portable
from sensemble.data.dataset import Dataset
from sensemble.platform.execution.cluster_gpus import claimed_gpus
from sensemble.platform.execution.process_pool import ProcessPool
from sensemble.platform.storage.outages import outages
from sensemble.trainers.job import TRAINER_VERSION, Fit, FitCallbacks, Job

_SECONDS_BETWEEN_REPORTS = 2.0
_pools: dict[str, ProcessPool] = {}
_creating = Lock()
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Assignment:
    """Tells a task which job to run, and which dataset it needs for that."""

    job: Job
    dataset: str
    """The dataset's identity, which names its folder in the worker's cache."""
    files: dict[str, str | None]
    """The path and checksum of each of the dataset's files."""
    gpu_share: Fraction
    trainer_version: int = TRAINER_VERSION


def run(name: bytes) -> Fit | Exception:
    """Run the fit whose message queue is called `name`, and return its result or its error.

    The name is bytes, because Dask would take a string for the key of another task.
    """
    with closing(_Driver(name.decode())) as driver:
        assignment = driver.ask("assignment")
        if assignment.trainer_version != TRAINER_VERSION:
            raise Outage("A worker has another version of Sensemble than this command.")
        with outages(f"the disk of the worker {get_worker().address}", OSError):
            data = _cached_dataset(assignment, driver)
        try:
            return _pool().fit(assignment.job, data, driver, assignment.gpu_share)
        except Exception as error:
            _log.exception("%s failed.", assignment.job.name)
            return portable(error, f"the Dask worker {get_worker().address}")


class _Driver(FitCallbacks):
    """Sends the task's progress and requests to the driver, through Dask's queues."""

    def __init__(self, name: str) -> None:
        self._name, self._worker = name, get_worker()
        self._messages, self._replies = Queue(name, get_client()), Queue(client=get_client())
        self._calls: list[tuple[Any, ...]] = []
        self._sent = time.monotonic()

    def last_checkpoint(self) -> bytes | None:
        return self.ask("last_checkpoint")

    def checkpoint(self, content: bytes) -> None:
        self._calls.append(("checkpoint", content))
        self._send()

    def step(self, epoch: int, done: int, seconds: float) -> None:
        self._calls.append(("step", epoch, done, seconds))
        if time.monotonic() > self._sent + _SECONDS_BETWEEN_REPORTS:
            self._send()

    def epoch(self, epoch: int, metrics: dict[str, float]) -> None:
        self._calls.append(("epoch", epoch, metrics))

    def ask(self, *call: object) -> Any:
        self._calls.append(call)
        self._send(self._replies.name)
        while True:
            with suppress(TimeoutError):
                return pickle.loads(self._replies.get(timeout=1))
            self._raise_if_cancelled()

    def close(self) -> None:
        with closing(self._messages), closing(self._replies):
            if self._calls:
                self._send()
            self._send()  # a message without calls marks the end

    def _send(self, reply_to: str | None = None) -> None:
        self._raise_if_cancelled()
        with outages("the scheduler", Exception):
            self._messages.put(pickle.dumps((self._calls, reply_to)))
        self._calls, self._sent = [], time.monotonic()

    def _raise_if_cancelled(self) -> None:
        """Raise if the task was cancelled, since Dask marks a running task but cannot stop it."""
        if self._worker.state.tasks[self._name].state == "cancelled":
            raise Outage("The driver no longer wants this fit.")


def _cached_dataset(assignment: Assignment, driver: _Driver) -> Dataset:
    """Fetch the dataset into a cache that outlasts this worker and serves its neighbours."""
    cache = Path(get_worker().local_directory).parent / "sensemble-datasets"
    place = cache / assignment.dataset
    with FileLock(place.with_suffix(".lock")):
        for name, expected in assignment.files.items():
            if current_checksum(place / name, cache) != expected:
                _fetch(driver, name, place / name)
                if checksum(place / name) != expected:
                    raise Outage(f"The dataset's {name} changed while it was sent to a worker.")
    return Dataset(place)


def _fetch(driver: _Driver, name: str, file: Path) -> None:
    """Download in place, so that a process which has mapped a damaged copy sees the repair."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("r+b" if file.exists() else "wb") as content:
        while part := driver.ask("read", name, content.tell()):
            content.write(part)
        content.truncate()


def _pool() -> ProcessPool:
    """Return this Dask worker's process pool, which outlasts its tasks."""
    worker = get_worker()
    with _creating:
        if worker.id not in _pools:
            _pools[worker.id] = ProcessPool(list(claimed_gpus(worker).values()))
    return _pools[worker.id]
