"""What a study found."""

from dataclasses import dataclass
from typing import Any

from sensemble.ensemble.blend import Scores
from sensemble.platform.records import Run


@dataclass(frozen=True)
class Trial:
    number: int
    state: str
    """Optuna's name for it: COMPLETE, PRUNED, FAIL or RUNNING."""
    params: dict[str, Any]
    run: Run | None
    folds: list[float]
    """The scores of the folds that the trial ran, even if its run was completed later."""
    error: str | None

    def summary(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "state": self.state,
            "params": self.params,
            "folds": self.folds,
            "name": self.run and self.run.name,
            "run_id": self.run and self.run.run_id,
            "error": self.error,
        }


@dataclass(frozen=True)
class StudyResult:
    name: str
    trials: list[Trial]
    best: Run | None
    scores: Scores | None
    """Of taking the best complete trial. The estimate redoes that pick without each fold."""
    fits_saved: int
    """The folds that pruned trials did not run."""

    def summary(self) -> dict[str, Any]:
        return {
            "study": self.name,
            "best": self.best and self.best.name,
            "estimate": self.scores and self.scores.estimate,
            "interval": self.scores and self.scores.interval,
            "fits_saved": self.fits_saved,
            "trials": [trial.summary() for trial in self.trials],
        }
