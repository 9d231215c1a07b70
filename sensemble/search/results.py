"""`StudyResult` and `Trial` describe a study's outcome to its user."""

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
    """Describes one set of values that a study tried, and how it scored.

    Attributes:
        number: The trial's position in the study, counted from 0.
        state: Optuna's name for its state: "COMPLETE", "PRUNED", "FAIL" or "RUNNING".
        params: The value of each searched recipe key.
        run: The trial's run, or None if it failed before it had one or the run was deleted.
        folds: The score of each fold that the trial ran. Folds added to the run later are left out.
        error: Why the trial failed, or None.
        drawn: Optuna's record of the trial.
    """

    number: int
    state: str
    params: dict[str, Any]
    run: Run | None
    folds: list[float]
    error: str | None
    drawn: optuna.trial.FrozenTrial = field(repr=False, compare=False)

    def summary(self) -> dict[str, Any]:
        """Describe the trial in values that JSON can hold.

        Returns:
            Its `number`, `state`, `params`, `folds` and `error`, and its run's `name` and `run_id`.
        """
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
    """Describes a study at the moment when it was read.

    `Workspace.search` and `Workspace.study` return it.

    Attributes:
        name: The study's name.
        trials: Every trial, in order of number.
        best: The run of the best complete trial, or None if no trial is complete.
        scores: The scores of picking that trial, or None. Their `estimate` is corrected for the
            pick, by repeating it without each fold and scoring on that fold.
        fits_saved: How many folds the pruned trials did not have to train.
        total: How many trials the study was last asked to reach.
        is_running: Whether a process was running the study.
    """

    name: str
    trials: list[Trial]
    best: Run | None
    scores: Scores | None
    fits_saved: int
    total: int
    is_running: bool

    @property
    def keys(self) -> list[str]:
        """The recipe keys that the trials searched, such as "optimizer.lr"."""
        return list(dict.fromkeys(key for trial in self.trials for key in trial.params))

    def best_so_far(self, metric: Metric) -> list[tuple[int, float]]:
        """Trace how the best CV score improved over the study.

        Args:
            metric: The dataset's `metric`, which says whether higher is better.

        Returns:
            Pairs of a trial's number and the best CV score up to that trial, from the first
            complete trial on.
        """
        path, scores = [], []
        for trial in self.trials:
            if trial.state == "COMPLETE" and trial.folds:
                scores.append(fmean(trial.folds))
            if scores:
                path.append((trial.number, max(scores, key=metric.oriented)))
        return path

    def importance(self) -> dict[str, float]:
        """Estimate how much each searched key matters, with Optuna's fANOVA.

        It explains the score on fold 0, which pruned trials have too.

        Returns:
            Each key's share of the importance, largest first. It is empty until five trials have
            a score and those scores differ.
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
        """Describe the study in values that JSON can hold.

        Returns:
            The name of the `study`, the name of its `best` run, that pick's `estimate` and
            `interval`, `fits_saved`, and the summary of each of its `trials`.
        """
        return {
            "study": self.name,
            "best": self.best and self.best.name,
            "estimate": self.scores and self.scores.estimate,
            "interval": self.scores and self.scores.interval,
            "fits_saved": self.fits_saved,
            "trials": [trial.summary() for trial in self.trials],
        }
