"""`Workers` decides when each fit may start, by making it wait for a free slot.

Each fold, member or trial is a thread of the driver, the process that the user started, so its
logic reads top to bottom. Once a job has a slot, a subclass runs it: `local_workers.LocalWorkers`
on this machine, or `cluster.Cluster` on Dask.
"""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ALL_COMPLETED, FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from threading import Condition
from typing import Any, Self, TypeVar

from sensemble.core.errors import Outage, SensembleError, option
from sensemble.data.dataset import Dataset
from sensemble.trainers.job import Fit, FitCallbacks, Job
from sensemble.trainers.runtime.hardware import Hardware
from sensemble.trainers.runtime.machine import SMALLEST, ResourceEstimate

FitFunction = Callable[[Job, Dataset, FitCallbacks], Fit]
Submit = Callable[[Callable[[], Any]], Future[Any]]
_Result = TypeVar("_Result")


class Stopped(BaseException):
    """Ends a fit as Ctrl-C does, so that its run is marked as interrupted and not as failed."""


def wait_for(futures: Collection[Future[Any]], until: str = ALL_COMPLETED) -> set[Future[Any]]:
    """Wait for all the futures, or for the first, and return those that are done.

    It polls, because neither Ctrl-C on Windows nor a background task's Stop wakes a thread that
    sleeps on a lock.
    """
    while True:
        done, pending = wait(futures, 0.25, until)
        if not pending or (done and until == FIRST_COMPLETED):
            return done


class Workers(ABC):
    """Queues fits for a limited number of slots. Use it in a `with` block.

    Args:
        requested: How many fits the user wants at once, or None to use `available`.
        available: How many of the smallest fits the hardware can run at once.
        gpus: How many GPUs the fits share.
    """

    def __init__(self, requested: int | None, available: int, gpus: int) -> None:
        if requested is not None and requested < 1:
            raise SensembleError(f"{option('workers')} needs at least 1, not {requested}.")
        self.max_slots, self._gpus = requested or available, gpus
        self._stop_reason: BaseException | None = None
        self._running: list[Fraction] = []  # the share of a GPU that each running fit takes
        self._queue: deque[object] = deque()
        self._fits_to_come = 0
        self._changed = Condition()

    def __enter__(self) -> Self:
        return self

    @abstractmethod
    def __exit__(self, *error: object) -> None:
        """Release the processes or the connection."""

    @abstractmethod
    def hardware_for(self, estimate: ResourceEstimate, data: Dataset) -> Hardware:
        """Choose the device, threads and precision of a new run."""

    @abstractmethod
    def _cpu_slots(self, estimate: ResourceEstimate, hardware: Hardware) -> int:
        """Count how many such fits run at once on CPUs."""

    @abstractmethod
    def _default_fits_on_a_gpu(self, estimate: ResourceEstimate) -> int:
        """Count how many such fits share a GPU, as long as none has run out of memory."""

    @abstractmethod
    def _fit(self, job: Job, data: Dataset, callbacks: FitCallbacks, gpu_share: Fraction) -> Fit:
        """Run a job that has been given a slot."""

    @property
    def has_gpus(self) -> bool:
        return self._gpus > 0

    @property
    def is_stopped(self) -> bool:
        return self._stop_reason is not None

    def slots_for(self, estimate: ResourceEstimate, hardware: Hardware) -> int:
        """Count how many such fits run at once on this hardware."""
        if hardware.device == "cuda" and self.has_gpus:
            return min(self.max_slots, self._gpus * self.fits_on_a_gpu(estimate))
        return self._cpu_slots(estimate, hardware)

    def slots_for_new_run(self, data: Dataset, estimate: ResourceEstimate = SMALLEST) -> int:
        """Count how many fits of a new run go at once. By default, memory does not limit them."""
        return self.slots_for(estimate, self.hardware_for(estimate, data))

    def fits_on_a_gpu(self, estimate: ResourceEstimate) -> int:
        """Count how many such fits share one GPU."""
        default = self._default_fits_on_a_gpu(estimate)
        return min(default, estimate.most_on_a_gpu or default)

    def expect(self, fits: int) -> None:
        """Announce how many fits are to come, so that the last ones can be scheduled together."""
        self._fits_to_come = fits

    def rounds(self, fits: int, estimate: ResourceEstimate, hardware: Hardware) -> float:
        """Predict the time that `fits` announced fits take, as a multiple of one fit's time."""
        return math.ceil(fits / self.slots_for(estimate, hardware))

    def stop(self, reason: Outage | None = None) -> None:
        """Abandon the running fits, and refuse any more."""
        with self._changed:
            self._stop_reason = self._stop_reason or reason or Stopped()
            self._changed.notify_all()

    def raise_if_stopped(self) -> None:
        """Raise `Stopped`, or the outage that stopped the workers, once `stop` has been called."""
        if self._stop_reason is not None:
            raise self._stop_reason

    @contextmanager
    def slot(self, estimate: ResourceEstimate, hardware: Hardware) -> Iterator[FitFunction]:
        """Wait for a slot, first come first served, and yield a function that runs a job on it."""
        self.raise_if_stopped()
        if hardware.device == "cuda" and not self.has_gpus:
            raise Outage(
                "This run was started on a GPU, and there is none here. Finish it where one is, "
                "or start a new run with another seed."
            )
        with self._changed:
            self._queue.append(ticket := object())
            self._changed.wait_for(
                lambda: (
                    self.is_stopped
                    or (self._queue[0] is ticket and self._has_room(estimate, hardware))
                )
            )
            self.raise_if_stopped()
            self._queue.popleft()
            self._running.append(share := self._gpu_share(estimate, hardware))
            self._fits_to_come -= 1
            self._changed.notify_all()
        try:
            yield partial(self._fit, gpu_share=share)
        except SensembleError:
            self.raise_if_stopped()  # then its worker was killed on purpose
            raise
        finally:
            with self._changed:
                self._running.remove(share)
                self._changed.notify_all()

    def run_parallel(
        self, tasks: Iterable[Callable[[], _Result]], at_most: int = 1000
    ) -> list[_Result]:
        """Run tasks in threads, `at_most` at a time, and return their results in order.

        `tasks` is read lazily. After an error no more tasks start, and the error is raised once
        the running ones have ended.
        """
        futures: list[Future[_Result]] = []
        with self.threads(at_most) as submit:
            running: set[Future[_Result]] = set()
            for task in tasks:
                futures.append(submit(task))
                running.add(futures[-1])
                if len(running) == at_most:
                    running -= (done := wait_for(running, FIRST_COMPLETED))
                    if any(future.exception() for future in done):
                        break
        return [future.result() for future in futures]

    @contextmanager
    def threads(self, count: int) -> Iterator[Submit]:
        """Yield a function that starts a task in a thread, and wait for all the tasks on exit.

        Ctrl-C or an outage stops the workers, which ends the tasks.
        """
        futures: list[Future[Any]] = []

        def stop_on_outage(task: Callable[[], Any]) -> Any:
            try:
                return task()
            except Outage as outage:
                self.stop(outage)
                raise

        def submit(task: Callable[[], Any]) -> Future[Any]:
            futures.append(pool.submit(stop_on_outage, task))
            return futures[-1]

        with ThreadPoolExecutor(count) as pool:
            try:
                yield submit
                wait_for(futures)  # a thread's `join` could not be repeated after Ctrl-C
            except (KeyboardInterrupt, SystemExit, Outage) as error:
                self.stop(error if isinstance(error, Outage) else None)
                raise

    def _has_room(self, estimate: ResourceEstimate, hardware: Hardware) -> bool:
        running = len(self._running)
        if share := self._gpu_share(estimate, hardware):
            return running < self.max_slots and sum(self._running) + share <= self._gpus
        return running < self.slots_for(estimate, hardware)

    def _gpu_share(self, estimate: ResourceEstimate, hardware: Hardware) -> Fraction:
        if hardware.device == "cuda":
            return Fraction(1, self.fits_on_a_gpu(estimate))
        return Fraction(0)
