"""These clocks measure how long a fit and its network take."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

Clock = Callable[[], float]


def clock_for(device: str) -> Clock:
    """Return thread CPU time on a CPU, except on Windows where it is too coarse; else wall time."""
    return time.thread_time if device == "cpu" and sys.platform != "win32" else time.perf_counter


@dataclass
class Stopwatch:
    """A stopwatch adds up the time spent in its `with` blocks."""

    clock: Clock = time.perf_counter
    seconds: float = 0.0

    def __enter__(self) -> None:
        self.seconds -= self.clock()

    def __exit__(self, *error: object) -> None:
        self.seconds += self.clock()
