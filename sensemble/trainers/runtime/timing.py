"""Timing a fit."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

Clock = Callable[[], float]


def clock_for(device: str) -> Clock:
    """On a CPU, one that stands still while another fit has the core. Windows' is too coarse."""
    return time.thread_time if device == "cpu" and sys.platform != "win32" else time.perf_counter


@dataclass
class Stopwatch:
    """Adds up the time of its `with` blocks."""

    clock: Clock = time.perf_counter
    seconds: float = 0.0

    def __enter__(self) -> None:
        self.seconds -= self.clock()

    def __exit__(self, *error: object) -> None:
        self.seconds += self.clock()
