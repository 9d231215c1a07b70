"""Early stopping on a moving average, which one lucky epoch cannot fool."""

from collections.abc import Sequence
from statistics import fmean

from pydantic import PositiveInt

from ...core.options import Options


class EarlyStopping(Options):
    """Looks at the validation fold, so it flatters the run's score. The leaderboard says so."""

    window: PositiveInt = 10
    """The epochs whose validation scores are averaged."""
    patience: PositiveInt = 50
    """Stop once that average has not risen for this many epochs."""

    def should_stop(self, scores: Sequence[float]) -> bool:
        """Whether the average of `window` epochs has not risen for `patience`. More is better."""
        averages = [
            fmean(scores[end - self.window : end]) for end in range(self.window, len(scores) + 1)
        ]
        if not averages:
            return False
        return len(averages) - 1 - averages.index(max(averages)) >= self.patience
