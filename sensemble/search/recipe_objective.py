"""`RecipeObjective` trains each trial of a study file by `CrossValidation`, on the workers."""

import logging
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import optuna

from sensemble.core.errors import is_outage
from sensemble.core.failures import cause_of
from sensemble.core.progress import Progress
from sensemble.platform.execution.cross_validation import CrossValidation
from sensemble.platform.execution.workers import Workers
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run
from sensemble.search.objective import Evaluate, Objective, Submit
from sensemble.search.running_trial import RunningTrial
from sensemble.search.schedule import Schedule
from sensemble.search.storage import Studies, has_only_failures, name_of
from sensemble.search.study import Study
from sensemble.trainers.compatibility import adapted_to_data
from sensemble.trainers.job import TRAINER_VERSION
from sensemble.trainers.runtime.machine import SMALLEST, ResourceEstimate

_log = logging.getLogger(__name__)


class RecipeObjective(Objective):
    """Scores a base recipe with the values that each trial draws for its searched keys."""

    def __init__(
        self, experiment: Experiment, study: Study, workers: Workers, progress: Progress
    ) -> None:
        experiment.require_ready_to_train()
        self._experiment, self._data = experiment, experiment.data
        self._study, self._workers, self._progress = study, workers, progress
        self.settings, self.distributions = study.settings, study.distributions
        self.schedule = Schedule(workers.slots_for_new_run(self._data, self._typical_estimate()))
        self.patience = None  # its keys and their extremes were checked when it was loaded

    def open(self, studies: Studies) -> optuna.Study:
        def announce(name: str) -> None:
            self._progress.note(
                f"'{self._study.name}' ran with another recipe, space, store or version of the "
                f"trainer, so a new study starts as '{name}'."
            )

        key = f"{self._study.key}-{TRAINER_VERSION}"
        study = studies.open(self._study.name, key, announce)
        if has_only_failures(study):  # the cause may have been mended, such as a lack of memory
            studies.remove([name_of(study)])
            self._progress.note(f"'{name_of(study)}' has only failed trials, so it starts again.")
            return studies.open(self._study.name, key, lambda name: None)
        return study

    def threads(self) -> AbstractContextManager[Submit]:
        return self._workers.threads(self.schedule.in_flight)

    def prepare(self, trial: RunningTrial) -> Evaluate:
        recipe = self._study.recipe(trial.stored.params)
        training = CrossValidation(self._experiment, recipe, self._workers, self._progress)
        trial.use_run(training.reserve(trial.run_name, self._data.folds).run_id)
        return partial(self._train, trial, training)

    def values(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return self._study.values(params)

    def _train(self, trial: RunningTrial, training: CrossValidation) -> Run:
        """Train fold by fold, or all the remaining folds at once if nothing can prune the trial."""
        folds = self._data.folds
        with training.open(trial.run_name) as logger:
            logger.link_trial(trial.study_name, trial.number)
            for fold in folds:
                if fold.index:
                    trial.prune_if_trailing(
                        partial(logger.run.predictions, folds=range(fold.index))
                    )
                    runs_to_the_end = not trial.can_be_pruned
                else:  # asking for its rivals now would hold up its first fold
                    runs_to_the_end = trial.rule == "none" or not trial.rivals
                training.train_folds(logger, folds[fold.index :] if runs_to_the_end else [fold])
                trial.report(fold.index, logger.run.fold_scores[fold.index])
            return logger.run

    def _typical_estimate(self) -> ResourceEstimate:
        """Estimate a trial's needs on a GPU, since needless trials in flight delay pruning."""
        if self._workers.has_gpus:
            try:
                return ResourceEstimate.of(
                    adapted_to_data(self._study.lowest, self._data)[0], self._data
                )
            except Exception as error:  # other values of the space may still work
                if is_outage(error):
                    raise
                _log.error("Could not size the study's fits.", exc_info=error)
                self._progress.warn(
                    "Could not tell how many of the study's fits share a GPU, so they count as "
                    f"small: {cause_of(error)}"
                )
        return SMALLEST
