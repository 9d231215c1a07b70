"""One machine's warm worker processes, and the GPU on which each fit runs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from threading import Condition, Lock

from sensemble.data.dataset import Dataset
from sensemble.platform.execution.worker_process import WorkerProcess
from sensemble.trainers.job import Fit, Job, Sink
from sensemble.trainers.runtime.hardware import GpuMemoryError


class ProcessPool:
    """A fit has a process to itself, since torch's threads and random state are global."""

    def __init__(self, gpus: Sequence[str] = ()) -> None:
        """`gpus` are names for CUDA_VISIBLE_DEVICES."""
        self._loads = dict.fromkeys(gpus, Fraction(0))
        self._all: list[WorkerProcess] = []
        self._idle: list[WorkerProcess] = []
        self._is_killed, self._changed, self._turn = False, Condition(), Lock()

    def warm_up(self, count: int) -> None:
        gpus: list[str | None] = [*self._loads] or [None]
        for number in range(count):
            self._idle.append(process := self._new(gpus[number % len(gpus)]))
            process.start()

    def fit(self, job: Job, data: Dataset, sink: Sink, gpu_share: Fraction) -> Fit:
        """`gpu_share` is the part of a GPU that the job takes, which is 0 on a CPU."""
        with self._process(gpu_share) as process:
            try:
                return process.fit(job, data, sink)
            except GpuMemoryError:
                process.close()  # which frees all that it holds
                raise

    def kill(self) -> None:
        """For good, and from any thread."""
        with self._changed:
            self._is_killed = True
            for process in self._all:
                process.kill()

    def close(self) -> None:
        for process in self._all:
            process.close()

    @contextmanager
    def _process(self, share: Fraction) -> Iterator[WorkerProcess]:
        # One waits at a time, or small fits would never let a GPU empty for a large one.
        with self._turn, self._changed:
            gpu = self._take_gpu(share) if share else None
            waiting = [process for process in self._idle if process.gpu == gpu]
            if waiting:
                self._idle.remove(process := waiting.pop())
            else:
                process = self._new(gpu)
            for other in waiting if share == 1 else ():
                other.close()  # even an idle process holds some of the GPU's memory
        try:
            yield process
        finally:
            with self._changed:
                self._idle.append(process)
                if gpu is not None:
                    self._loads[gpu] -= share
                self._changed.notify_all()

    def _take_gpu(self, share: Fraction) -> str:
        """The least loaded one, once it has room."""
        self._changed.wait_for(lambda: min(self._loads.values()) + share <= 1)
        gpu = min(self._loads, key=self._loads.__getitem__)
        self._loads[gpu] += share
        return gpu

    def _new(self, gpu: str | None) -> WorkerProcess:
        self._all.append(process := WorkerProcess(gpu))
        if self._is_killed:
            process.kill()
        return process
