"""What a blend costs to deploy, and limits on that."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from ..core.errors import SensembleError, option


@dataclass(frozen=True)
class Cost:
    """Of all the fold models together. Infinite where it is unknown, or as a limit, not set."""

    ms: float = math.inf
    """For one clip."""
    mb: float = math.inf
    """Of weights."""

    @classmethod
    def limit(cls, max_ms: float | None, max_mb: float | None) -> "Cost":
        for name, value in (("max_ms", max_ms), ("max_mb", max_mb)):
            if value is not None and not value > 0:
                raise SensembleError(f"{option(name)} needs a number above 0, not {value:g}.")
        return cls(max_ms or math.inf, max_mb or math.inf)

    @classmethod
    def total(cls, costs: Iterable["Cost"]) -> "Cost":
        costs = list(costs)
        return cls(sum(cost.ms for cost in costs), sum(cost.mb for cost in costs))

    def times(self, factor: float) -> "Cost":
        return Cost(self.ms * factor, self.mb * factor)

    def within(self, limit: "Cost") -> bool:
        return self.ms <= limit.ms and self.mb <= limit.mb

    def __str__(self) -> str:
        parts = {f"{self.ms:,.1f} ms a clip": self.ms, f"{self.mb:,.4g} MB": self.mb}
        return " and ".join(text for text, value in parts.items() if value < math.inf)


UNKNOWN_COST = NO_LIMIT = Cost()
