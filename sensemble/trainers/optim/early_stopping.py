"""Early stopping follows a moving average of the score, which one lucky epoch cannot fool."""

from collections.abc import Sequence
from statistics import fmean

from pydantic import PositiveInt

from ...core.options import Options


class EarlyStopping(Options):
    """Stop when the validation score stalls. This inflates the score, as the leaderboard notes."""

    window: PositiveInt = 10
    """The validation score is averaged over this many epochs."""
    patience: PositiveInt = 50
    """Stop once that average has not risen for this many epochs."""

    def should_stop(self, scores: Sequence[float]) -> bool:
        """Return whether the moving average of `scores` peaked at least `patience` epochs ago."""
        averages = [
            fmean(scores[end - self.window : end]) for end in range(self.window, len(scores) + 1)
        ]
        if not averages:
            return False
        return len(averages) - 1 - averages.index(max(averages)) >= self.patience
