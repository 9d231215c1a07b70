"""One fit on a Dask worker, which gets all that it needs from the driver, through the scheduler."""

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
from sensemble.trainers.job import TRAINER_VERSION, Fit, Job, Sink

_SECONDS_BETWEEN_NEWS = 2.0
_pools: dict[str, ProcessPool] = {}
_creating = Lock()
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Order:
    job: Job
    dataset: str
    """Its identity."""
    files: dict[str, str | None]
    """The path and checksum of each of the dataset's files."""
    gpu_share: Fraction
    trainer_version: int = TRAINER_VERSION


def run(name: bytes) -> Fit | Exception:
    """The fit's own error is a result. The name is bytes, or Dask would take it for a task's."""
    with closing(_Driver(name.decode())) as driver:
        order = driver.ask("order")
        if order.trainer_version != TRAINER_VERSION:
            raise Outage("A worker has another version of Sensemble than this command.")
        with outages(f"the disk of the worker {get_worker().address}", OSError):
            data = _cached_dataset(order, driver)
        try:
            return _pool().fit(order.job, data, driver, order.gpu_share)
        except Exception as error:
            _log.exception("%s failed.", order.job.name)
            return portable(error, f"the Dask worker {get_worker().address}")


class _Driver(Sink):
    """The driver, as seen from here."""

    def __init__(self, name: str) -> None:
        self._name, self._worker = name, get_worker()
        self._news, self._replies = Queue(name, get_client()), Queue(client=get_client())
        self._calls: list[tuple[Any, ...]] = []
        self._sent = time.monotonic()

    def last_checkpoint(self) -> bytes | None:
        return self.ask("last_checkpoint")

    def checkpoint(self, content: bytes) -> None:
        self._calls.append(("checkpoint", content))
        self._send()

    def step(self, epoch: int, done: int, seconds: float) -> None:
        self._calls.append(("step", epoch, done, seconds))
        if time.monotonic() > self._sent + _SECONDS_BETWEEN_NEWS:
            self._send()

    def epoch(self, epoch: int, metrics: dict[str, float]) -> None:
        self._calls.append(("epoch", epoch, metrics))

    def ask(self, *call: object) -> Any:
        self._calls.append(call)
        self._send(self._replies.name)
        while True:
            with suppress(TimeoutError):
                return pickle.loads(self._replies.get(timeout=1))
            self._require_wanted()

    def close(self) -> None:
        with closing(self._news), closing(self._replies):
            if self._calls:
                self._send()
            self._send()  # news without a call is the last

    def _send(self, reply_to: str | None = None) -> None:
        self._require_wanted()
        with outages("the scheduler", Exception):
            self._news.put(pickle.dumps((self._calls, reply_to)))
        self._calls, self._sent = [], time.monotonic()

    def _require_wanted(self) -> None:
        """Dask cannot stop a task that runs. It only marks it, as when its driver has died."""
        if self._worker.state.tasks[self._name].state == "cancelled":
            raise Outage("The driver no longer wants this fit.")


def _cached_dataset(order: Order, driver: _Driver) -> Dataset:
    """Beside the worker's own folder, so that it outlasts the worker and serves its neighbours."""
    cache = Path(get_worker().local_directory).parent / "sensemble-datasets"
    place = cache / order.dataset
    with FileLock(place.with_suffix(".lock")):
        for name, expected in order.files.items():
            if current_checksum(place / name, cache) != expected:
                _fetch(driver, name, place / name)
                if checksum(place / name) != expected:
                    raise Outage(f"The dataset's {name} changed while it was sent to a worker.")
    return Dataset(place)


def _fetch(driver: _Driver, name: str, file: Path) -> None:
    """In place, so that a process which has mapped a damaged copy sees the mended one."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("r+b" if file.exists() else "wb") as content:
        while part := driver.ask("read", name, content.tell()):
            content.write(part)
        content.truncate()


def _pool() -> ProcessPool:
    """This Dask worker's own, which outlasts its tasks."""
    worker = get_worker()
    with _creating:
        if worker.id not in _pools:
            _pools[worker.id] = ProcessPool(list(claimed_gpus(worker).values()))
    return _pools[worker.id]
