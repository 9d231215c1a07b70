"""What a study found."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import optuna

from sensemble.ensemble.blend import Scores
from sensemble.platform.tracking.records import Run
from sensemble.scoring.metrics import Metric

_FEWEST_FOR_IMPORTANCE = 5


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
    drawn: optuna.trial.FrozenTrial = field(repr=False, compare=False)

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
    total: int
    """The trials that it was last asked to reach."""
    is_running: bool

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for trial in self.trials for key in trial.params))

    def best_so_far(self, metric: Metric) -> list[tuple[int, float]]:
        """Each trial's number with the best CV up to it, from the first complete trial on."""
        path, scores = [], []
        for trial in self.trials:
            if trial.state == "COMPLETE" and trial.folds:
                scores.append(fmean(trial.folds))
            if scores:
                path.append((trial.number, max(scores, key=metric.oriented)))
        return path

    def importance(self) -> dict[str, float]:
        """Each key's share of what explains the score on fold 0, which pruned trials have too.

        Empty while there are too few trials to tell.
        """
        scored = [trial for trial in self.trials if trial.folds]
        if len(scored) < _FEWEST_FOR_IMPORTANCE or len({trial.folds[0] for trial in scored}) < 2:
            return {}
        study = optuna.create_study()
        study.add_trials(
            optuna.trial.create_trial(
                params=trial.drawn.params,
                distributions=trial.drawn.distributions,
                value=trial.folds[0],
            )
            for trial in scored
        )
        evaluator = optuna.importance.FanovaImportanceEvaluator(n_trees=32, seed=0)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)

    def summary(self) -> dict[str, Any]:
        return {
            "study": self.name,
            "best": self.best and self.best.name,
            "estimate": self.scores and self.scores.estimate,
            "interval": self.scores and self.scores.interval,
            "fits_saved": self.fits_saved,
            "trials": [trial.summary() for trial in self.trials],
        }
