"""`Search` runs a study: it draws each trial from Optuna, and trains it by `CrossValidation`.

Only one process runs a study at a time, because on SQLite two could claim the same trial.

With W trials in flight, a trial's values and its pruning depend only on the trials at least W
before it, which have ended. So no result depends on which worker was faster.
"""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import partial
from itertools import chain, count

import optuna
from optuna.trial import FrozenTrial, TrialState

from sensemble.core.errors import SensembleError, counted, is_outage
from sensemble.core.failures import cause_of
from sensemble.core.hashing import derive_seed
from sensemble.core.progress import Progress
from sensemble.platform.execution.cross_validation import CrossValidation
from sensemble.platform.execution.workers import Workers, wait_for
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run
from sensemble.search.pruning import in_flight, last_known, should_prune
from sensemble.search.results import StudyResult
from sensemble.search.storage import ERROR, RUN_ID, TOTAL, Studies, driver_lock, read_study
from sensemble.search.study import Study
from sensemble.trainers.compatibility import adapted_to_data
from sensemble.trainers.job import TRAINER_VERSION
from sensemble.trainers.runtime.machine import SMALLEST, ResourceEstimate

_KEY = "key"
_log = logging.getLogger(__name__)


class Search:
    """Opens or creates a study in Optuna's database, and runs its trials on the workers."""

    def __init__(
        self, experiment: Experiment, study: Study, workers: Workers, progress: Progress
    ) -> None:
        experiment.require_ready_to_train()
        self._experiment, self._data = experiment, experiment.data
        self._study, self._workers, self._progress = study, workers, progress
        self._in_flight = in_flight(workers.slots_for_new_run(self._data, self._typical_estimate()))
        self._running: dict[int, Future[None]] = {}
        self._studies = Studies(experiment)
        self._storage = self._studies.storage
        with self._studies.reaching(), self._studies.locks.holding("studies"):
            self.name, self._optuna = self._open()

    def run(self, has_time: Callable[[], bool] | None = None) -> StudyResult:
        """Bring the study up to its total of trials, finishing the interrupted ones first.

        With `has_time` there is no total, and trials start for as long as it says so.
        """
        with (
            self._studies.locks.holding(driver_lock(self._optuna), self._refuse),
            self._studies.reaching(),
        ):
            numbers = (
                self._announced() if has_time is None else self._due(count(len(self._trials())))
            )
            with self._workers.threads(self._in_flight) as submit:
                for number in numbers:
                    self._await(number - self._in_flight)
                    if has_time is not None and not has_time():
                        break
                    trial = self._ask(number)
                    if training := self._begin(trial):
                        self._running[number] = submit(partial(self._run_trial, trial, training))
            self._await(len(self._trials()))
            return read_study(self._experiment, self._optuna, self._study.values)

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

    def _refuse(self, waited: float) -> None:
        if waited > 0.5:  # a page that shows the study takes the lock for a moment
            raise SensembleError(
                f"Another command is running the study '{self.name}'. Wait for it, or stop it."
            )

    def _due(self, new: Iterable[int]) -> Iterable[int]:
        return chain([trial.number for trial in self._trials(TrialState.RUNNING)], new)

    def _announced(self) -> list[int]:
        self._optuna.set_user_attr(TOTAL, self._study.trials)
        numbers = list(self._due(range(len(self._trials()), self._study.trials)))
        self._progress.note(
            f"Study '{self.name}' on {self._data.title}: {counted(len(numbers), 'trial')} to "
            f"run, at most {counted(len(numbers) * len(self._data.folds), 'fit')}."
        )
        return numbers

    def _open(self) -> tuple[str, optuna.Study]:
        """Load or create the Optuna study, and return it with its name.

        If its recipe, space, store or trainer has changed, it starts afresh under a new name.
        """
        key = f"{self._study.key}-{TRAINER_VERSION}-{self._experiment.created}"
        for edition in count(1):
            name = self._study.name if edition == 1 else f"{self._study.name}-{edition}"
            study = optuna.create_study(
                storage=self._storage,
                study_name=self._studies.full_name(name),
                direction="maximize" if self._data.metric.higher_is_better else "minimize",
                load_if_exists=True,
            )
            if _KEY not in study.user_attrs:
                study.set_user_attr(_KEY, key)
                if edition > 1:
                    self._progress.note(
                        f"'{self._study.name}' ran with another recipe, space, store or version "
                        f"of the trainer, so a new study starts as '{name}'."
                    )
            if study.user_attrs[_KEY] == key:
                break
        return name, study

    def _trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self._optuna.get_trials(deepcopy=False, states=states or None)

    def _await(self, last: int) -> list[FrozenTrial]:
        """Wait for the trials up to number `last` to end, and return them."""
        for number, future in list(self._running.items()):
            if number <= last:
                wait_for([future])
                future.result()
        return self._trials()[: max(0, last + 1)]

    def _ask(self, number: int) -> optuna.Trial:
        if number == len(self._trials()):
            # Seeded by trial: one seed for the study would repeat its first trials after a resume.
            sampler = optuna.samplers.TPESampler(seed=derive_seed(self._study.seed, number))
            known = optuna.create_study(sampler=sampler, direction=self._optuna.direction)
            known.add_trials(self._await(number - self._in_flight))
            space = self._study.distributions
            self._optuna.add_trial(
                optuna.create_trial(
                    state=TrialState.RUNNING, params=known.ask(space).params, distributions=space
                )
            )
        study_id = self._storage.get_study_id_from_name(self._optuna.study_name)
        trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, number)
        return optuna.Trial(self._optuna, trial_id)

    def _begin(self, trial: optuna.Trial) -> CrossValidation | None:
        try:
            recipe = self._study.recipe(trial.params)
            training = CrossValidation(self._experiment, recipe, self._workers, self._progress)
            run = training.reserve(self._name_of(trial), self._data.folds)
        except Exception as error:
            self._fail(trial, error)
            return None
        # Two trials that drew the same values share a run, which the earlier must get first.
        same_run = [
            other.number for other in self._trials() if other.user_attrs.get(RUN_ID) == run.run_id
        ]
        self._await(max((number for number in same_run if number < trial.number), default=-1))
        trial.set_user_attr(RUN_ID, run.run_id)
        return training

    def _run_trial(self, trial: optuna.Trial, training: CrossValidation) -> None:
        with self._studies.reaching():
            try:
                run, pruned = self._train(trial, training)
            except Exception as error:  # one bad trial must not end a night's search
                self._fail(trial, error)
                return
            if pruned:
                self._optuna.tell(trial, state=TrialState.PRUNED)
                self._progress.note(f"Trial {trial.number} is pruned: it trails the best trial.")
            else:
                self._optuna.tell(trial, run.cv)
                self._progress.note(f"Trial {trial.number} is complete: CV {run.cv:.4f}")

    def _fail(self, trial: optuna.Trial, error: Exception) -> None:
        if is_outage(error):  # which is not the trial's fault
            raise error
        _log.error("Trial %d failed.", trial.number, exc_info=error)
        trial.set_user_attr(ERROR, cause := cause_of(error))
        self._optuna.tell(trial, state=TrialState.FAIL)
        self._progress.warn(f"Trial {trial.number} failed: {cause}")

    def _train(self, trial: optuna.Trial, training: CrossValidation) -> tuple[Run, bool]:
        """Train the trial fold by fold, and return its run and whether it was pruned."""
        folds, rule = self._data.folds, self._study.pruning
        with training.open(self._name_of(trial)) as logger, self._studies.reaching():
            reported = self._trials()[trial.number].intermediate_values
            logger.link_trial(self.name, trial.number)
            for fold in folds:
                best = self._best_before(trial.number) if fold.index and rule != "none" else None
                if best is not None:
                    so_far = logger.run.predictions(folds=range(fold.index))
                    if should_prune(rule, self._data, so_far, best.predictions()):
                        logger.prune()
                        return logger.run, True
                cannot_prune = not trial.number or rule == "none" or (fold.index and best is None)
                training.train_folds(logger, folds[fold.index :] if cannot_prune else [fold])
                if fold.index not in reported:
                    so_far = logger.run.predictions(folds=range(fold.index + 1))
                    trial.report(self._data.score(so_far), fold.index)
            return logger.run, False

    def _best_before(self, number: int) -> Run | None:
        ended = self._await(last_known(number, self._in_flight))
        complete = [trial for trial in ended if trial.state == TrialState.COMPLETE]
        if not complete:
            return None
        best = max(complete, key=lambda trial: self._data.metric.oriented(trial.values[0]))
        return self._experiment.run(best.user_attrs[RUN_ID])

    def _name_of(self, trial: optuna.Trial) -> str:
        return f"{self.name}-t{trial.number}"
