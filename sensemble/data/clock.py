"""Defines `Clock`, and works out a recording's rate from its time stamps."""

from dataclasses import dataclass

import numpy as np

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
"""The length of each unit of time."""
_UNIX_TIMES = (9e8, 2.5e9)  # from 1998 to 2049
_LONGEST_STEP = 3600


@dataclass(frozen=True)
class Clock:
    """The values of a time column, and their unit."""

    ticks: np.ndarray
    """The time of each row or frame, as the file gives it."""
    unit: str | None
    """A key of SECONDS, or None if the column only counts frames."""
    is_date: bool = False
    is_guessed: bool = False
    """Whether only the size of the steps suggests the unit."""

    @classmethod
    def of_unknown_unit(cls, ticks: np.ndarray) -> "Clock":
        """Take the unit that makes these Unix times, or else gives 1 to 1,000 frames a second."""
        steps = np.diff(ticks)
        step = usual_step(steps[steps >= 0]) or usual_step(-steps[steps <= 0])
        for unit, seconds in SECONDS.items():
            if _UNIX_TIMES[0] < ticks[0] * seconds < _UNIX_TIMES[1] and (
                step * seconds <= _LONGEST_STEP
            ):
                return cls(ticks, unit)
        fitting = (unit for unit, seconds in SECONDS.items() if 0 < step * seconds <= 1)
        return cls(ticks, None if abs(step - 1) < 0.02 else next(fitting, None), is_guessed=True)

    @property
    def seconds(self) -> np.ndarray:
        """Return the times in seconds, or in frames if the clock has no unit."""
        return self.ticks * SECONDS.get(self.unit or "", 1.0)

    def rate(self, steps: np.ndarray) -> float | None:
        """Return the frames per second that these steps of the clock stand for, to four digits."""
        if self.unit is None or not (step := usual_step(steps)):
            return None
        return float(f"{1 / (step * SECONDS[self.unit]):.4g}")


def usual_step(steps: np.ndarray) -> float:
    """Return the time between frames, whatever was dropped, paused or stamped coarsely.

    The result is 0 if the clock never moves.
    """
    if not (moves := steps[steps > 0]).size:
        return 0.0
    median = np.median(steps)
    if (is_usual := abs(steps - median) < median / 2).mean() > 0.75:
        return float(steps[is_usual].mean())
    # Readings that arrive in bursts share their stamps, so only their mean step is the true one.
    return float(steps[steps <= 5 * np.quantile(moves, 0.95, method="lower")].mean())
