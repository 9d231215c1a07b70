"""Sharing out the seconds that `auto` was given."""

import time
from dataclasses import dataclass

from sensemble.core.errors import SensembleError, option

_AIM, _LATEST = 0.98, 1.06
"""Shares of the budget: where the plan ends, and where whatever still runs is stopped."""
_TO_EXIT = 1.0
_TRUST = 30.0
"""Seconds taken to have gone as planned, so that one short member cannot sway the next plan."""


@dataclass
class Budget:
    started: float
    seconds: float
    blending: float = 1.0
    """How long the last blend took, which must be left for the next."""
    _planned: float = _TRUST
    _taken: float = _TRUST

    def __post_init__(self) -> None:
        if not 0 < self.seconds < 1e8:
            raise SensembleError(
                f"{option('budget')} needs a number of seconds above 0, not {self.seconds:g}."
            )

    @property
    def spent(self) -> float:
        return time.monotonic() - self.started

    @property
    def left(self) -> float:
        """To plan with."""
        return _AIM * self.seconds - self.spent - self.blending - _TO_EXIT

    @property
    def until_stop(self) -> float:
        return _LATEST * self.seconds - self.spent - 2 * self.blending - _TO_EXIT

    @property
    def slowness(self) -> float:
        """How much longer than planned the work has taken so far."""
        return max(self._taken / self._planned, 0.95)

    def record(self, planned: float, taken: float) -> None:
        self._planned += planned
        self._taken += taken
