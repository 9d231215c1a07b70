"""Running fits on Dask's workers: the driver's end."""

import logging
import math
import pickle
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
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
from sensemble.trainers.job import Fit, Job, Sink
from sensemble.trainers.runtime.hardware import Hardware
from sensemble.trainers.runtime.machine import Machine, ResourceEstimate

_CORES = "cores"
_BYTES_AT_ONCE = 2**24
_log = logging.getLogger(__name__)


class Cluster(Workers):
    """A slot is one thread of a Dask worker. Where workers have GPUs, it is a share of one too."""

    def __init__(self, address: str, asked: int | None, progress: Progress) -> None:
        self._where = f"the cluster {redacted(address)}"
        _adopt_dask_log()
        with outages(self._where, OSError, ValueError):
            self._client = Client(address, timeout=10, set_as_default=False)
        try:
            machine, self._hardware = self._survey(progress)
            slots = machine.most_fits
            super().__init__(slots if asked is None else asked, machine)
            # Where `asked` counts workers that are yet to join, they will bring their own GPUs.
            self._gpus *= math.ceil(self.most / slots)
        except BaseException:
            self._client.close()
            raise
        progress.note(f"Fits run on {self._where}, {counted(self.most, 'fit')} at once.")

    @property
    def is_inline(self) -> bool:
        return False

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *error: object) -> None:
        self._client.close()

    def hardware_for(self, demand: ResourceEstimate, data: Dataset) -> Hardware:
        return demand.taken_from(self._hardware)

    def _survey(self, progress: Progress) -> tuple[Machine, Hardware]:
        """The workers' threads and GPUs as one machine, and the most that every worker can do."""
        if not self._client.nthreads():
            progress.note(f"Waiting for a worker to join {self._where}.")
            self._client.wait_for_workers(1)
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        with_gpus = {name: info for name, info in workers.items() if info["resources"].get(GPU)}
        workers = with_gpus or workers
        with outages(f"Sensemble on the workers of {self._where}", ImportError, AttributeError):
            machines = self._client.run(Machine.detect, workers=list(workers))
            claims = self._client.run(claimed_gpus, workers=list(workers))
        memory = {workers[name]["host"]: machine.memory for name, machine in machines.items()}
        together = Machine(
            cores=sum(info["nthreads"] for info in workers.values()),
            memory=sum(memory.values()),
            gpus=tuple({gpu for claimed in claims.values() for gpu in claimed}),
            native_bf16=all(machine.native_bf16 for machine in machines.values()),
            gpu_memory=min(machine.gpu_memory for machine in machines.values()),
        )
        threads = min(
            info["resources"].get(_CORES, 1) // info["nthreads"] for info in workers.values()
        )
        return together, together.best_hardware(max(1, int(threads)))

    def _usual_fits_on_a_gpu(self, demand: ResourceEstimate) -> int:
        return self.machine.fits_on_a_gpu(demand)

    def _fit(self, job: Job, data: Dataset, sink: Sink, gpu_share: Fraction) -> Fit:
        """Dask gives up on a task after four dead workers. We do only if none got further."""
        while True:
            before = sink.last_checkpoint()
            with self._submitted(gpu_share) as (future, news):
                result = self._outcome(future, news, _Answers(job, data, sink, gpu_share))
            if isinstance(result, Exception):
                raise result
            if result is not None:
                return result
            if sink.last_checkpoint() == before:
                raise SensembleError(f"{job.name} killed every worker that ran it.")

    def _outcome(self, future: Future, news: Queue, answers: "_Answers") -> Fit | Exception | None:
        """A worker can vanish even after its last news. The task then runs, and calls, again."""
        seconds = 5
        while True:
            self._follow(future, news, answers)
            with self._reaching():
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
        with self._reaching():
            news = Queue(name, self._client)
            future = self._client.submit(cluster_task.run, name.encode(), key=name, resources=needs)
        with closing(news):
            try:
                yield future, news
            finally:
                future.release()

    def _follow(self, future: Future, news: Queue, answers: "_Answers") -> None:
        """Serve the task's calls until it has ended."""
        while True:
            self.require_going()
            has_ended = future.done()  # first, so that none of its last news is missed
            with self._reaching():
                try:
                    calls, reply_to = pickle.loads(news.get(timeout=1))
                except TimeoutError:
                    if has_ended:
                        return
                    continue
            if not calls:
                return
            results = [answers.to(*call) for call in calls]
            if reply_to is not None:
                with self._reaching(), closing(Queue(reply_to, self._client)) as replies:
                    replies.put(pickle.dumps(results[-1]))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """Dask raises errors of many kinds for a lost scheduler, so each is taken for an outage."""
        try:
            yield
        except Exception as error:
            _log.error("Could not use %s.", self._where, exc_info=error)
            raise outage(self._where, error) from error


class _Forwarding(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _log.log(record.levelno, "Dask: %s", record.getMessage(), exc_info=record.exc_info)


@cache
def _adopt_dask_log() -> None:
    """Dask prints each error that it also raises. Its lines go into our log instead."""
    dask_log = logging.getLogger("distributed")
    if not dask_log.propagate:  # or else the program has set up logging, and decides itself
        dask_log.handlers = [_Forwarding()]


class _Answers:
    """What a task may ask of its driver."""

    def __init__(self, job: Job, data: Dataset, sink: Sink, gpu_share: Fraction) -> None:
        self._job, self._data, self._sink, self._gpu_share = job, data, sink, gpu_share

    def to(self, call: str, *arguments: Any) -> object:
        return getattr(self if hasattr(self, call) else self._sink, call)(*arguments)

    def order(self) -> cluster_task.Order:
        folder = self._data.folder
        paths = filter(Path.is_file, folder.rglob("*"))
        files = {path.relative_to(folder).as_posix(): current_checksum(path) for path in paths}
        return cluster_task.Order(self._job, self._data.identity, files, self._gpu_share)

    def read(self, file: str, start: int) -> bytes:
        with Path(self._data.folder, file).open("rb") as content:
            content.seek(start)
            return content.read(_BYTES_AT_ONCE)
