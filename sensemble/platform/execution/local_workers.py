"""`LocalWorkers` runs fits on this machine's cores and GPUs.

It passes each job to `process_pool.ProcessPool`, which picks a `worker_process.WorkerProcess`.
With a single slot it can skip the process, and call `trainers.fit.fit` directly.
"""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from fractions import Fraction
from typing import Any, Self

from sensemble.core.errors import Outage
from sensemble.data.dataset import Dataset
from sensemble.platform.execution.process_pool import ProcessPool
from sensemble.platform.execution.workers import Submit, Workers
from sensemble.trainers.fit import fit
from sensemble.trainers.job import Fit, FitCallbacks, Job
from sensemble.trainers.runtime.hardware import Hardware
from sensemble.trainers.runtime.machine import Machine, ResourceEstimate

_SECONDS_BEFORE_EXTRA_PROCESS = 25
"""After this much work, one more worker process is worth its start-up time."""


class LocalWorkers(Workers):
    """Runs each fit in a worker process of this machine, or in this process if there is one slot.

    Args:
        requested: How many fits run at once. By default, as many as the machine has room for.
        machine: The cores, memory and GPUs to use. By default they are detected.
        recipes: How many recipes are worth training at once, which leaves fewer threads to each.
        isolated: Whether even a single slot is a process, so that the caller survives its crash.
    """

    def __init__(
        self,
        requested: int | None = None,
        machine: Machine | None = None,
        recipes: int = 1,
        isolated: bool = False,
    ) -> None:
        self._machine = machine or Machine.detect()
        super().__init__(requested, self._machine.most_fits, len(self._machine.gpus))
        self._requested, self._recipes = requested, recipes
        self._in_process = self.max_slots == 1 and not isolated
        self._pool, self._started = ProcessPool(self._machine.gpus), time.monotonic()

    def __enter__(self) -> Self:
        if not self._in_process:  # they import torch while the driver reads its recipes
            self._pool.warm_up(min(self.max_slots, 5 if self.has_gpus else 2))
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.close()

    def hardware_for(self, estimate: ResourceEstimate, data: Dataset) -> Hardware:
        fits = self._recipes * len(data.folds)
        return self._machine.hardware_for(estimate, fits, self._requested)

    def rounds(self, fits: int, estimate: ResourceEstimate, hardware: Hardware) -> float:
        slots = self.slots_for(estimate, hardware)
        if self._may_share_cores(hardware) and self._machine.room_for(estimate) >= 2 * slots - 1:
            return max(1, fits / slots)
        return super().rounds(fits, estimate, hardware)

    def stop(self, reason: Outage | None = None) -> None:
        super().stop(reason)
        self._pool.kill()

    @contextmanager
    def threads(self, count: int) -> Iterator[Submit]:
        if self._in_process:  # torch's random state is global, so tasks must take turns
            yield _run_now
        else:
            with super().threads(count) as submit:
                yield submit

    def _cpu_slots(self, estimate: ResourceEstimate, hardware: Hardware) -> int:
        return self._requested or self._machine.slots_for(estimate, hardware)

    def _default_fits_on_a_gpu(self, estimate: ResourceEstimate) -> int:
        if self._requested is None:
            return self._machine.fits_on_a_gpu(estimate)
        return math.ceil(self._requested / self._gpus)

    def _fit(self, job: Job, data: Dataset, callbacks: FitCallbacks, gpu_share: Fraction) -> Fit:
        if self._in_process:
            return fit(job, data, callbacks)
        return self._pool.fit(job, data, callbacks, gpu_share)

    def _has_room(self, estimate: ResourceEstimate, hardware: Hardware) -> bool:
        if super()._has_room(estimate, hardware):
            return True
        # Five folds on two cores take two and a half rounds if the last three share them.
        slots, running = self.slots_for(estimate, hardware), len(self._running)
        is_last_round = self._fits_to_come > 0 and running + self._fits_to_come < 2 * slots
        has_memory = running < self._machine.room_for(estimate)
        return self._may_share_cores(hardware) and is_last_round and has_memory

    def _may_share_cores(self, hardware: Hardware) -> bool:
        """Only fits of one thread may, since threads spin while they wait for each other."""
        is_long = time.monotonic() - self._started > _SECONDS_BEFORE_EXTRA_PROCESS
        is_one_thread = (hardware.device, hardware.threads) == ("cpu", 1)
        return is_long and is_one_thread and self._requested is None


def _run_now(task: Callable[[], Any]) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(task())
    return future
