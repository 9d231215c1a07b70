"""The schedule says which earlier trials a trial depends on, and so has to wait for.

It looks only at trial numbers and at the number of slots, never at the clock. So no result depends
on which worker was faster.
"""

from dataclasses import dataclass

STARTUP_TRIALS = 5
"""At least this many trials are spread over the space before any score is used."""


@dataclass(frozen=True)
class Schedule:
    """Counts the earlier trials that each trial knows. A count of 3 means trials 0, 1 and 2.

    Attributes:
        slots: How many fits can run at once.
        splits_trials: Whether the folds of one trial can run on several slots at once.
    """

    slots: int
    splits_trials: bool = True

    @property
    def in_flight(self) -> int:
        """How many trials run at once: enough that no slot idles while a slow trial finishes."""
        return 2 * self.slots - 1

    @property
    def startup(self) -> int:
        """How many trials start before any score is known."""
        return max(STARTUP_TRIALS, self.slots)

    def ended(self, number: int) -> int:
        """Count the trials that have ended when this one starts."""
        return max(0, number - self.in_flight + 1)

    def scouted(self, number: int) -> int:
        """Count the trials whose score on fold 0 the sampler knows when it draws this one.

        Fold 0 is known long before a trial ends, so the sampler learns early and slots stay busy.
        The latest fifth of the trials, but fewer than there are slots, need not have it yet.
        """
        if number < self.startup:
            return 0
        return number - min(self.slots - 1, number // 5)

    def rivals(self, number: int) -> int:
        """Count the trials whose best this one is pruned against.

        The first few wait for trial 0, unless that would take as long as running all their folds.
        """
        waits_for_first = number >= (1 if self.splits_trials else self.slots)
        return max(self.ended(number), int(waits_for_first))
