"""`ProcessPool` picks a GPU and an idle `worker_process.WorkerProcess` for each job."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from threading import Condition, Lock

from sensemble.data.dataset import Dataset
from sensemble.platform.execution.worker_process import WorkerProcess
from sensemble.trainers.job import Fit, FitCallbacks, Job
from sensemble.trainers.runtime.hardware import GpuMemoryError


class ProcessPool:
    """Keeps one machine's worker processes alive between fits.

    Each fit has a process to itself, since torch's threads and random state are global.

    Args:
        gpus: The GPUs to use, as CUDA_VISIBLE_DEVICES names them.
    """

    def __init__(self, gpus: Sequence[str] = ()) -> None:
        self._loads = dict.fromkeys(gpus, Fraction(0))
        self._all: list[WorkerProcess] = []
        self._idle: list[WorkerProcess] = []
        self._is_killed, self._changed, self._turn = False, Condition(), Lock()

    def warm_up(self, count: int) -> None:
        """Start `count` processes ahead of their first jobs, spread over the GPUs."""
        gpus: list[str | None] = [*self._loads] or [None]
        for number in range(count):
            self._idle.append(process := self._new(gpus[number % len(gpus)]))
            process.start()

    def fit(self, job: Job, data: Dataset, callbacks: FitCallbacks, gpu_share: Fraction) -> Fit:
        """Run a job in a process. `gpu_share` is the part of a GPU that it takes, or 0."""
        with self._process(gpu_share) as process:
            try:
                return process.fit(job, data, callbacks)
            except GpuMemoryError:
                process.close()  # which frees all that it holds
                raise

    def kill(self) -> None:
        """Kill every process and refuse to start more. Any thread may call this."""
        with self._changed:
            self._is_killed = True
            for process in self._all:
                process.kill()

    def close(self) -> None:
        """End every process and close its pipes."""
        for process in self._all:
            process.close()

    @contextmanager
    def _process(self, share: Fraction) -> Iterator[WorkerProcess]:
        # One waits at a time, or small fits would never let a GPU empty for a large one.
        with self._turn, self._changed:
            gpu = self._take_gpu(share) if share else None
            idle = [process for process in self._idle if process.gpu == gpu]
            if idle:
                self._idle.remove(process := idle.pop())
            else:
                process = self._new(gpu)
            for other in idle if share == 1 else ():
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
        """Wait until the least loaded GPU has room, and reserve a share of it."""
        self._changed.wait_for(lambda: min(self._loads.values()) + share <= 1)
        gpu = min(self._loads, key=self._loads.__getitem__)
        self._loads[gpu] += share
        return gpu

    def _new(self, gpu: str | None) -> WorkerProcess:
        self._all.append(process := WorkerProcess(gpu))
        if self._is_killed:
            process.kill()
        return process
