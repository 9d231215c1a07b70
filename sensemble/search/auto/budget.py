"""`Budget` tracks how many of the seconds that `auto` was given are left."""

import time
from dataclasses import dataclass

from sensemble.core.errors import SensembleError, option

_PLANNED_END, _HARD_STOP = 0.98, 1.06
"""Work is planned to end at the first share of the budget, and is stopped at the second."""
_EXIT_SECONDS = 1.0
_PRIOR_SECONDS = 30.0
"""This many seconds count as on schedule, so that one short fit cannot sway `slowness`."""


class OutOfTimeError(SensembleError):
    """The budget ended before any model had finished a fold."""


@dataclass
class Budget:
    """Counts down `seconds` from `started`, which is a reading of `time.monotonic`."""

    started: float
    seconds: float
    blending: float = 1.0
    """How long the last blend took, which must be left for the next."""
    _planned: float = _PRIOR_SECONDS
    _taken: float = _PRIOR_SECONDS

    def __post_init__(self) -> None:
        if not 0 < self.seconds < 1e8:
            raise SensembleError(
                f"{option('budget')} needs a number of seconds above 0, not {self.seconds:g}."
            )

    @property
    def spent(self) -> float:
        """The seconds that have passed since the start."""
        return time.monotonic() - self.started

    @property
    def left(self) -> float:
        """The seconds that training may still be planned for."""
        return _PLANNED_END * self.seconds - self.spent - self.blending - _EXIT_SECONDS

    @property
    def until_stop(self) -> float:
        """The seconds after which running fits must be stopped, to leave time for a blend."""
        return _HARD_STOP * self.seconds - self.spent - 2 * self.blending - _EXIT_SECONDS

    @property
    def slowness(self) -> float:
        """The ratio of the time that the work has taken so far to the time that was planned."""
        return max(self._taken / self._planned, 0.95)

    def record(self, planned: float, taken: float) -> None:
        """Record the planned and the actual seconds of some work, which updates `slowness`."""
        self._planned += planned
        self._taken += taken
