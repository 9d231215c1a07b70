"""`Cluster` runs fits on a Dask cluster, by submitting `cluster_task.run` for each job.

While a task runs, the driver answers its messages, which ask for data or report progress.
"""

import logging
import math
import pickle
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

from distributed import Client, Future, KilledWorker, Queue

from sensemble.core.checksums import current_checksum
from sensemble.core.errors import SensembleError, counted, redacted
from sensemble.core.progress import Progress
from sensemble.data.dataset import Dataset
from sensemble.platform.execution import cluster_task
from sensemble.platform.execution.cluster_gpus import GPU, claimed_gpus
from sensemble.platform.execution.workers import Workers
from sensemble.platform.storage.outages import outage, outages
from sensemble.trainers.job import Fit, FitCallbacks, Job
from sensemble.trainers.runtime.hardware import Hardware
from sensemble.trainers.runtime.machine import Machine, ResourceEstimate

_CORES = "cores"
_BYTES_AT_ONCE = 2**24
_log = logging.getLogger(__name__)


class Cluster(Workers):
    """Runs each fit on one thread of a Dask worker, and on a share of its GPU if it has one.

    Args:
        address: The address of the Dask scheduler.
        requested: How many fits run at once, counting workers that have yet to join. By default,
            as many as the present workers have room for.
        progress: Receives notes about the cluster.
    """

    def __init__(self, address: str, requested: int | None, progress: Progress) -> None:
        self._where = f"the cluster {redacted(address)}"
        _adopt_dask_log()
        with outages(self._where, OSError, ValueError):
            self._client = Client(address, timeout=10, set_as_default=False)
        try:
            workers = self._usable_workers(progress)
            self._hosts = self._survey_hosts(workers)
            self._hardware = self._hosts[0].best_hardware(_threads_for_a_fit(workers))
            slots = sum(host.most_fits for host in self._hosts)
            gpus = sum(len(host.gpus) for host in self._hosts)
            # Workers that have yet to join will bring their own GPUs.
            super().__init__(requested, slots, gpus * math.ceil((requested or slots) / slots))
        except BaseException:
            self._client.close()
            raise
        progress.note(f"Fits run on {self._where}, {counted(self.max_slots, 'fit')} at once.")

    def __exit__(self, *error: object) -> None:
        self._client.close()

    def hardware_for(self, estimate: ResourceEstimate, data: Dataset) -> Hardware:
        return estimate.taken_from(self._hardware)

    def _cpu_slots(self, estimate: ResourceEstimate, hardware: Hardware) -> int:
        return self.max_slots

    def _default_fits_on_a_gpu(self, estimate: ResourceEstimate) -> int:
        """Average over the GPUs, since a job asks for its share before Dask picks its host."""
        fits = [host.fits_on_a_gpu(estimate) for host in self._hosts for _ in host.gpus]
        return sum(fits) // len(fits)

    def _usable_workers(self, progress: Progress) -> dict[str, Any]:
        """Return Dask's record of each worker. If any offer GPUs, only those are used."""
        if not self._client.nthreads():
            progress.note(f"Waiting for a worker to join {self._where}.")
            self._client.wait_for_workers(1)
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        with_gpus = {name: info for name, info in workers.items() if info["resources"].get(GPU)}
        return with_gpus or workers

    def _survey_hosts(self, workers: dict[str, Any]) -> list[Machine]:
        """Describe each host, counting only the threads and GPUs that its workers offer."""
        with outages(f"Sensemble on the workers of {self._where}", ImportError, AttributeError):
            machines = self._client.run(Machine.detect, workers=list(workers))
            claims = self._client.run(claimed_gpus, workers=list(workers))
        names_by_host = defaultdict(list)
        for name, info in workers.items():
            names_by_host[info["host"]].append(name)
        # Any job may land on any worker, so the weakest sets the precision and the GPU memory.
        native_bf16 = all(machine.native_bf16 for machine in machines.values())
        gpu_memory = min(machine.gpu_memory for machine in machines.values())
        return [
            replace(
                machines[names[0]],
                cores=sum(workers[name]["nthreads"] for name in names),
                gpus=tuple({gpu for name in names for gpu in claims[name]}),
                native_bf16=native_bf16,
                gpu_memory=gpu_memory,
            )
            for names in names_by_host.values()
        ]

    def _fit(self, job: Job, data: Dataset, callbacks: FitCallbacks, gpu_share: Fraction) -> Fit:
        """Submit the job, and again if Dask gives up on it after it saved a new checkpoint."""
        while True:
            before = callbacks.last_checkpoint()
            with self._submitted(gpu_share) as (future, messages):
                result = self._outcome(
                    future, messages, _TaskHandler(job, data, callbacks, gpu_share)
                )
            if isinstance(result, Exception):
                raise result
            if result is not None:
                return result
            if callbacks.last_checkpoint() == before:
                raise SensembleError(f"{job.name} killed every worker that ran it.")

    def _outcome(
        self, future: Future, messages: Queue, handler: "_TaskHandler"
    ) -> Fit | Exception | None:
        """Wait for the result. If a worker vanishes before sending it, Dask reruns the task."""
        seconds = 5
        while True:
            self._follow(future, messages, handler)
            with self._as_outage():
                try:
                    return future.result(timeout=seconds)
                except TimeoutError:
                    seconds *= 2  # or its weights may take that long to come
                except KilledWorker as error:
                    _log.warning("Dask gave up on a fit: %s", error)
                    return None

    @contextmanager
    def _submitted(self, gpu_share: Fraction) -> Iterator[tuple[Future, Queue]]:
        name = f"sensemble-{uuid.uuid4().hex}"
        # Dask adds resources up as floats, and only binary fractions add up exactly.
        needs = {GPU: math.floor(gpu_share * 1024) / 1024} if gpu_share else None
        with self._as_outage():
            messages = Queue(name, self._client)
            future = self._client.submit(cluster_task.run, name.encode(), key=name, resources=needs)
        with closing(messages):
            try:
                yield future, messages
            finally:
                future.release()

    def _follow(self, future: Future, messages: Queue, handler: "_TaskHandler") -> None:
        """Serve the task's calls until it has ended."""
        while True:
            self.raise_if_stopped()
            has_ended = future.done()  # first, so that none of its last messages is missed
            with self._as_outage():
                try:
                    calls, reply_to = pickle.loads(messages.get(timeout=1))
                except TimeoutError:
                    if has_ended:
                        return
                    continue
            if not calls:
                return
            results = [handler.answer(*call) for call in calls]
            if reply_to is not None:
                with self._as_outage(), closing(Queue(reply_to, self._client)) as replies:
                    replies.put(pickle.dumps(results[-1]))

    @contextmanager
    def _as_outage(self) -> Iterator[None]:
        """Dask raises errors of many kinds for a lost scheduler, so each is taken for an outage."""
        try:
            yield
        except Exception as error:
            _log.error("Could not use %s.", self._where, exc_info=error)
            raise outage(self._where, error) from error


def _threads_for_a_fit(workers: dict[str, Any]) -> int:
    """Count the torch threads that every worker can give to each of its fits."""
    threads = min(info["resources"].get(_CORES, 1) // info["nthreads"] for info in workers.values())
    return max(1, int(threads))


class _Forwarding(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _log.log(record.levelno, "Dask: %s", record.getMessage(), exc_info=record.exc_info)


@cache
def _adopt_dask_log() -> None:
    """Dask prints each error that it also raises. Its lines go into our log instead."""
    dask_log = logging.getLogger("distributed")
    if not dask_log.propagate:  # or else the program has set up logging, and decides itself
        dask_log.handlers = [_Forwarding()]


class _TaskHandler:
    """Answers a task's calls: for its job, for the dataset's files, and to the job's callbacks."""

    def __init__(
        self, job: Job, data: Dataset, callbacks: FitCallbacks, gpu_share: Fraction
    ) -> None:
        self._job, self._data, self._sink, self._gpu_share = job, data, callbacks, gpu_share

    def answer(self, call: str, *arguments: Any) -> object:
        return getattr(self if hasattr(self, call) else self._sink, call)(*arguments)

    def assignment(self) -> cluster_task.Assignment:
        folder = self._data.folder
        paths = filter(Path.is_file, folder.rglob("*"))
        files = {path.relative_to(folder).as_posix(): current_checksum(path) for path in paths}
        return cluster_task.Assignment(self._job, self._data.identity, files, self._gpu_share)

    def read(self, file: str, start: int) -> bytes:
        with Path(self._data.folder, file).open("rb") as content:
            content.seek(start)
            return content.read(_BYTES_AT_ONCE)
