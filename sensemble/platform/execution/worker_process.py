"""A worker process receives jobs through a pipe, and calls `trainers.fit.fit` on each.

`WorkerProcess` is the driver's end of the pipes, and `_serve` is the loop in the child process.
"""

import errno
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import IO, Any

from sensemble.core.errors import SensembleError, option
from sensemble.core.failures import portable
from sensemble.data.dataset import Dataset
from sensemble.platform.execution.processes import detached
from sensemble.trainers.fit import fit
from sensemble.trainers.job import Fit, FitCallbacks, Job

# By default glibc gives each large tensor back to the kernel, and faults it in again next step.
_KEEP_MEMORY = (
    "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=17179869184:"
    "glibc.malloc.top_pad=67108864:glibc.malloc.hugetlb=1"
)


class WorkerProcess:
    """Starts a child process, and sends it one job at a time.

    Unlike `multiprocessing`, it never imports the user's script, so the script needs no
    `if __name__ == "__main__"` guard.
    """

    def __init__(self, gpu: str | None) -> None:
        self.gpu, self._is_killed = gpu, False
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        """Start the child process unless it is running, and return it."""
        if self._is_killed:
            raise SensembleError("The worker was stopped.")
        if self._process is None or self._process.poll() is not None:
            self.close()
            environment = {"GLIBC_TUNABLES": _KEEP_MEMORY, **os.environ}
            environment["PYTHONPATH"] = os.pathsep.join(sys.path)
            environment["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's would crowd the other workers
            if self.gpu is not None:
                environment["CUDA_VISIBLE_DEVICES"] = self.gpu
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment,
                **detached(),  # Ctrl-C is for the driver to handle
            )
        return self._process

    def fit(self, job: Job, data: Dataset, callbacks: FitCallbacks) -> Fit:
        """Run a job. If the process dies, retry, until it dies again without a new checkpoint."""
        checkpoint, is_retry = callbacks.last_checkpoint(), False
        while True:
            process = self.start()
            result = self._attempt(process, (job, data.folder, checkpoint), callbacks)
            if isinstance(result, Exception):
                raise result
            if result is not None:
                return result
            status, latest = process.wait(), callbacks.last_checkpoint()
            if is_retry and latest == checkpoint:
                raise SensembleError(
                    f"The worker of {job.name} died with status {status}. If memory ran out, "
                    f"lower {option('workers')} or batch_size."
                )
            checkpoint, is_retry = latest, True

    def kill(self) -> None:
        """Kill the process and refuse to start another. Any thread may call this."""
        self._is_killed = True
        if process := self._process:
            process.kill()

    def close(self) -> None:
        """End the process and close its pipes. The next job starts a new one."""
        if process := self._process:
            with suppress(BrokenPipeError), _writing_to_pipe(), process:
                process.kill()
        self._process = None

    def _attempt(
        self, process: subprocess.Popen[bytes], request: object, callbacks: FitCallbacks
    ) -> Fit | Exception | None:
        """Send a job and pass its reports to `callbacks`. Return None if the process dies."""
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            _send(process.stdin, request)
            while isinstance(message := pickle.load(process.stdout), tuple):
                getattr(callbacks, message[0])(*message[1:])
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            process.kill()
            return None
        except BaseException:
            self.close()  # it is still at this job
            raise
        return message


@dataclass
class _PipeSink(FitCallbacks):
    """Sends a fit's progress and checkpoints from the child process to the driver."""

    pipe: IO[bytes]
    saved: bytes | None

    def last_checkpoint(self) -> bytes | None:
        return self.saved

    def checkpoint(self, content: bytes) -> None:
        _send(self.pipe, ("checkpoint", content))

    def step(self, epoch: int, done: int, seconds: float) -> None:
        _send(self.pipe, ("step", epoch, done, seconds))

    def epoch(self, epoch: int, metrics: dict[str, float]) -> None:
        _send(self.pipe, ("epoch", epoch, metrics))


def _send(pipe: IO[bytes], message: Any) -> None:
    with _writing_to_pipe():
        pickle.dump(message, pipe)
        pipe.flush()


@contextmanager
def _writing_to_pipe() -> Iterator[None]:
    """Raise BrokenPipeError if the other end is dead, which Windows reports as EINVAL."""
    try:
        yield
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error


def _serve() -> None:
    """Run jobs until a pipe breaks, which is how a worker learns that its driver was killed."""
    import torch._dynamo  # noqa: F401  the first optimiser would import it, inside a timed fit

    replies, dataset_in = os.fdopen(os.dup(1), "wb"), cache(Dataset)
    os.dup2(2, 1)  # a plug-in may print
    with suppress(EOFError, BrokenPipeError), _writing_to_pipe(), replies:
        while True:
            job, folder, checkpoint = pickle.load(sys.stdin.buffer)
            try:
                _send(replies, fit(job, dataset_in(folder), _PipeSink(replies, checkpoint)))
            except Exception as error:
                _send(replies, portable(error, "a worker process"))


if __name__ == "__main__":
    _serve()
