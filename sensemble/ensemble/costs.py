"""A cost is the latency and size of a deployed blend, or a limit on them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from ..core.errors import SensembleError, option


@dataclass(frozen=True)
class Cost:
    """A cost covers all of a run's fold models. Infinity means unknown, or no limit."""

    ms: float = math.inf
    """The milliseconds to predict one clip."""
    mb: float = math.inf
    """The size of the weights in megabytes."""

    @classmethod
    def limit(cls, max_ms: float | None, max_mb: float | None) -> "Cost":
        """Make a limit from the user's options, where None means no limit."""
        for name, value in (("max_ms", max_ms), ("max_mb", max_mb)):
            if value is not None and not value > 0:
                raise SensembleError(f"{option(name)} needs a number above 0, not {value:g}.")
        return cls(max_ms or math.inf, max_mb or math.inf)

    @classmethod
    def total(cls, costs: Iterable["Cost"]) -> "Cost":
        """Add up the costs of several members."""
        costs = list(costs)
        return cls(sum(cost.ms for cost in costs), sum(cost.mb for cost in costs))

    def times(self, factor: float) -> "Cost":
        """Scale both the latency and the size by a factor."""
        return Cost(self.ms * factor, self.mb * factor)

    def within(self, limit: "Cost") -> bool:
        """Return whether neither the latency nor the size exceeds the limit."""
        return self.ms <= limit.ms and self.mb <= limit.mb

    def __str__(self) -> str:
        parts = {f"{self.ms:,.1f} ms a clip": self.ms, f"{self.mb:,.4g} MB": self.mb}
        return " and ".join(text for text, value in parts.items() if value < math.inf)


UNKNOWN_COST = NO_LIMIT = Cost()
