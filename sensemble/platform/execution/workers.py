"""Running fits side by side on this machine.

The driver's logic stays sequential. Each fold, member or trial gets a thread of the driver, which
waits for a slot, and then for the worker process on it.
"""

import math
import time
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
from sensemble.platform.execution.process_pool import ProcessPool
from sensemble.trainers.fit import fit
from sensemble.trainers.job import Fit, Job, Sink
from sensemble.trainers.runtime.hardware import Hardware
from sensemble.trainers.runtime.machine import SMALLEST, Machine, ResourceEstimate

Runner = Callable[[Job, Dataset, Sink], Fit]
_Result = TypeVar("_Result")

_REPAYS_A_PROCESS = 25
"""Seconds of work, after which one more worker is worth its start-up."""


class Stopped(BaseException):
    """Ends a fit as Ctrl-C does: its run is interrupted, and has not failed."""


def wait_for(futures: Collection[Future[Any]], until: str = ALL_COMPLETED) -> set[Future[Any]]:
    """Wait for all the futures, or for the first, and return those that are done.

    It waits in short spells, because neither Ctrl-C on Windows nor a background task's Stop
    wakes a thread that sleeps on a lock.
    """
    while True:
        done, pending = wait(futures, 0.25, until)
        if not pending or (done and until == FIRST_COMPLETED):
            return done


class Workers:
    """Use it in a `with` block."""

    def __init__(
        self,
        asked: int | None = None,
        machine: Machine | None = None,
        recipes: int = 1,
        isolated: bool = False,
    ) -> None:
        """`recipes` is how many are worth training at once, which leaves fewer threads to each.

        With `isolated`, even a single slot is a process, whose crash the caller outlives.
        """
        if asked is not None and asked < 1:
            raise SensembleError(f"{option('workers')} needs at least 1, not {asked}.")
        self.machine, self._asked = machine or Machine.detect(), asked
        self._gpus = len(self.machine.gpus)
        self.most = asked or self.machine.most_fits
        """Slots, for the smallest fits."""
        self._recipes, self._isolated = recipes, isolated
        self._why_stopped: BaseException | None = None
        self._pool = ProcessPool(self.machine.gpus)
        self._running: list[Fraction] = []
        """The share of a GPU that each running fit takes."""
        self._queue: deque[object] = deque()
        self._expected, self._started = 0, time.monotonic()
        self._changed = Condition()

    @property
    def is_inline(self) -> bool:
        """Whether there is no other process, and no other thread."""
        return self.most == 1 and not self._isolated

    @property
    def has_gpus(self) -> bool:
        return self._gpus > 0

    @property
    def is_stopped(self) -> bool:
        return self._why_stopped is not None

    def __enter__(self) -> Self:
        if not self.is_inline:  # they import torch while the driver reads its recipes
            self._pool.warm_up(min(self.most, 5 if self.has_gpus else 2))
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.close()

    def hardware_for(self, demand: ResourceEstimate, data: Dataset) -> Hardware:
        return self.machine.hardware_for(demand, self._recipes * len(data.folds), self._asked)

    def slots_for(self, demand: ResourceEstimate, hardware: Hardware) -> int:
        if hardware.device == "cuda" and self.has_gpus:
            return min(self.most, self._gpus * self.fits_on_a_gpu(demand))
        return self._asked or self.machine.slots_for(demand, hardware)

    def fits_on_a_gpu(self, demand: ResourceEstimate) -> int:
        usual = self._usual_fits_on_a_gpu(demand)
        return min(usual, demand.most_on_a_gpu or usual)

    def usual_slots(self, data: Dataset, demand: ResourceEstimate = SMALLEST) -> int:
        """For new fits, by default those that memory does not limit."""
        return self.slots_for(demand, self.hardware_for(demand, data))

    def expect(self, fits: int) -> None:
        """Knowing how many are to come, the last ones can share the cores, so that none idles."""
        self._expected = fits

    def rounds(self, fits: int, demand: ResourceEstimate, hardware: Hardware) -> float:
        """How many times as long as one fit so many take, if they are expected."""
        slots = self.slots_for(demand, hardware)
        if self._may_share(hardware) and self.machine.room_for(demand) >= 2 * slots - 1:
            return max(1, fits / slots)
        return math.ceil(fits / slots)

    def stop(self, why: Outage | None = None) -> None:
        """Abandon the fits that run, and refuse any more."""
        with self._changed:
            self._why_stopped = self._why_stopped or why or Stopped()
            self._pool.kill()
            self._changed.notify_all()

    def require_going(self) -> None:
        if self._why_stopped is not None:
            raise self._why_stopped

    @contextmanager
    def slot(self, demand: ResourceEstimate, hardware: Hardware) -> Iterator[Runner]:
        """Wait for a turn. First come, first served."""
        self.require_going()
        if hardware.device == "cuda" and not self.has_gpus:
            raise Outage(
                "This run was started on a GPU, and there is none here. Finish it where one is, "
                "or start a new run with another seed."
            )
        if self.is_inline:
            yield fit
            return
        with self._changed:
            self._queue.append(turn := object())
            self._changed.wait_for(
                lambda: (
                    self.is_stopped or (self._queue[0] is turn and self._admits(demand, hardware))
                )
            )
            self.require_going()
            self._queue.popleft()
            self._running.append(share := self._gpu_share(demand, hardware))
            self._expected -= 1
            self._changed.notify_all()
        try:
            yield partial(self._fit, gpu_share=share)
        except SensembleError:
            self.require_going()  # then its worker was killed on purpose
            raise
        finally:
            with self._changed:
                self._running.remove(share)
                self._changed.notify_all()

    def together(
        self, tasks: Iterable[Callable[[], _Result]], at_most: int = 1000
    ) -> list[_Result]:
        """Run tasks that wait on slots. The next is drawn only once there is room for it.

        After an error no more are drawn, and it is raised when those under way have ended.
        """
        futures: list[Future[_Result]] = []
        with self.threads(at_most) as begin:
            running: set[Future[_Result]] = set()
            for task in tasks:
                futures.append(begin(task))
                running.add(futures[-1])
                if len(running) == at_most:
                    running -= (done := wait_for(running, FIRST_COMPLETED))
                    if any(future.exception() for future in done):
                        break
        return [future.result() for future in futures]

    @contextmanager
    def threads(self, count: int) -> Iterator[Callable[[Callable[[], Any]], Future[Any]]]:
        """Gives a way to begin tasks, which end with the block. Ctrl-C or an outage stops them."""
        futures: list[Future[Any]] = []

        def watched(task: Callable[[], Any]) -> Any:
            try:
                return task()
            except Outage as outage:
                self.stop(outage)
                raise

        def begin(task: Callable[[], Any]) -> Future[Any]:
            if not self.is_inline:
                futures.append(pool.submit(watched, task))
                return futures[-1]
            done: Future[Any] = Future()
            done.set_result(task())
            return done

        with ThreadPoolExecutor(count) as pool:
            try:
                yield begin
                wait_for(futures)  # a thread's `join` could not be repeated after Ctrl-C
            except (KeyboardInterrupt, SystemExit, Outage) as error:
                self.stop(error if isinstance(error, Outage) else None)
                raise

    def _admits(self, demand: ResourceEstimate, hardware: Hardware) -> bool:
        slots, running = self.slots_for(demand, hardware), len(self._running)
        if share := self._gpu_share(demand, hardware):
            return running < self.most and sum(self._running) + share <= self._gpus
        # Five folds on two cores take two and a half rounds if the last three share them.
        is_last_round = self._expected > 0 and running + self._expected < 2 * slots
        has_room = running < self.machine.room_for(demand)
        return running < slots or (self._may_share(hardware) and is_last_round and has_room)

    def _may_share(self, hardware: Hardware) -> bool:
        """Not with several threads, which would spin while they wait for each other."""
        is_long = time.monotonic() - self._started > _REPAYS_A_PROCESS
        return is_long and self._asked is None and (hardware.device, hardware.threads) == ("cpu", 1)

    def _gpu_share(self, demand: ResourceEstimate, hardware: Hardware) -> Fraction:
        return Fraction(1, self.fits_on_a_gpu(demand)) if hardware.device == "cuda" else Fraction(0)

    def _usual_fits_on_a_gpu(self, demand: ResourceEstimate) -> int:
        if self._asked is None:
            return self.machine.fits_on_a_gpu(demand)
        return math.ceil(self._asked / self._gpus)

    def _fit(self, job: Job, data: Dataset, sink: Sink, gpu_share: Fraction) -> Fit:
        return self._pool.fit(job, data, sink, gpu_share)
