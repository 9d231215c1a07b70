"""These are the two arguments of a user's objective: an Optuna trial, and the logger of its run."""

from collections.abc import Callable
from copy import copy
from threading import Lock
from typing import Any

import optuna
from optuna.distributions import BaseDistribution

from sensemble.data.folds.fold import Fold
from sensemble.platform.tracking.logger import RunLogger
from sensemble.scoring.outputs import ALL_SENSORS, LABEL, MAIN, Output
from sensemble.search.running_trial import RunningTrial


class TrialLogger(RunLogger):
    """Logs a trial's run, and ends the trial once it trails the best.

    Attributes:
        pruned: Why the trial was pruned, kept in case the objective catches it. Or else None.
    """

    def __init__(
        self, trial: RunningTrial, run_id: str, raise_if_stopped: Callable[[], None]
    ) -> None:
        super().__init__(trial.experiment, run_id)
        self._trial, self._raise_if_stopped, self._judging = trial, raise_if_stopped, Lock()
        self.pruned: optuna.TrialPruned | None = None

    def log_fold(self, fold: Fold | int, probabilities: Any, **options: Any) -> float:
        """Log a fold as `RunLogger` does. Raise `optuna.TrialPruned` if the trial now trails."""
        output = Output(options.get("view", ALL_SENSORS), options.get("head", LABEL))
        if "_trial" not in vars(self):  # a copy in another process, which the base class refuses
            return super().log_fold(fold, probabilities, **options)
        with self._judging:
            self._raise_if_stopped()
            if self.pruned:
                raise self.pruned
            score = super().log_fold(fold, probabilities, **options)
            if output == MAIN:
                self._judge(self._data.fold(fold), score)
            return score

    def _judge(self, fold: Fold, score: float) -> None:
        self._trial.report(fold.index, score)
        if len((run := self.run).fold_scores) < len(self._data.folds):
            try:
                self._trial.prune_if_trailing(run.predictions)
            except optuna.TrialPruned as pruned:
                self.pruned = pruned
                raise


class LoggedTrial(optuna.Trial):
    """This Optuna trial logs each value to its run at once, so that even a killed run has them."""

    def __init__(self, trial: RunningTrial, logger: TrialLogger) -> None:
        study = copy(trial.study)
        study.sampler, study.pruner = trial.sampler, optuna.pruners.NopPruner()
        super().__init__(study, trial.id)
        self._running, self._logger, self._logged = trial, logger, set[str]()

    def report(self, value: float, step: int) -> None:
        """Log the value as the run's metric `reported`. Optuna's steps are kept for the folds."""
        metrics = {"reported": float(value)}
        self._running.experiment.log(self._logger.run_id, metrics=metrics, step=int(step))

    def _suggest(self, name: str, distribution: BaseDistribution) -> Any:
        """Every `suggest_*` method of Optuna's goes through this one."""
        with self._running.studies.reaching():
            value = super()._suggest(name, distribution)
        if name not in self._logged:
            self._logger.log_params({name: value})
            self._logged.add(name)
        return value
