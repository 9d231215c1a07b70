"""Running a study. One driver owns it, because on SQLite two could claim the same trial."""

from itertools import count

import optuna
from filelock import Timeout
from optuna.trial import FrozenTrial, TrialState

from sensemble.core.errors import SensembleError, counted
from sensemble.core.hashing import derive_seed
from sensemble.core.progress import Progress
from sensemble.platform.experiment import Experiment
from sensemble.platform.records import Run
from sensemble.platform.training import Training
from sensemble.search.pruning import should_prune
from sensemble.search.results import StudyResult
from sensemble.search.storage import ERROR, RUN_ID, TOTAL, driver_lock, open_storage, read_study
from sensemble.search.study import Study
from sensemble.trainers.job import TRAINER_VERSION

_KEY = "key"


class Search:
    def __init__(self, experiment: Experiment, study: Study, progress: Progress) -> None:
        self._experiment, self._data = experiment, experiment.data
        self._study, self._progress = study, progress
        self._storage = open_storage(experiment)
        with experiment.folder.lock("studies"):
            self.name, self._optuna = self._open()

    def run(self) -> StudyResult:
        """Bring the study up to its total of trials, finishing an interrupted one first."""
        try:
            # A page that shows the study takes the lock for a moment, to see whether it is free.
            lock = driver_lock(self._experiment, self._optuna).acquire(timeout=0.5)
        except Timeout:
            raise SensembleError(
                f"Another command is running the study '{self.name}'. Wait for it, or stop it."
            ) from None
        with lock:
            self._optuna.set_user_attr(TOTAL, self._study.trials)
            interrupted = [trial.number for trial in self._trials(TrialState.RUNNING)]
            numbers = [*interrupted, *range(len(self._trials()), self._study.trials)]
            self._progress.note(
                f"Study '{self.name}' on {self._data.title}: {counted(len(numbers), 'trial')} to "
                f"run, at most {counted(len(numbers) * len(self._data.folds), 'fit')}."
            )
            for number in numbers:
                self._run_trial(self._ask(number))
        return read_study(self._experiment, self._optuna, self._study.values)

    def _open(self) -> tuple[str, optuna.Study]:
        """A study whose recipe or space has changed starts afresh, under the next free name."""
        key = f"{self._study.key}-{TRAINER_VERSION}"
        for edition in count(1):
            name = self._study.name if edition == 1 else f"{self._study.name}-{edition}"
            study = optuna.create_study(
                storage=self._storage,
                study_name=f"{self._data.name}/{name}",
                direction="maximize" if self._data.metric.higher_is_better else "minimize",
                load_if_exists=True,
            )
            if _KEY not in study.user_attrs:
                study.set_user_attr(_KEY, key)
            if study.user_attrs[_KEY] == key:
                break
        return name, study

    def _trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self._optuna.get_trials(deepcopy=False, states=states or None)

    def _ask(self, number: int) -> optuna.Trial:
        # Seeded by trial: one seed for the study would repeat its first trials after each resume.
        self._optuna.sampler = optuna.samplers.TPESampler(
            seed=derive_seed(self._study.seed, number)
        )
        if number == len(self._trials()):
            return self._optuna.ask(self._study.distributions)
        study_id = self._storage.get_study_id_from_name(self._optuna.study_name)
        trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, number)
        return optuna.Trial(self._optuna, trial_id)

    def _run_trial(self, trial: optuna.Trial) -> None:
        try:
            run, pruned = self._train(trial)
        except Exception as error:  # one bad trial must not end a night's search
            cause = str(error) if isinstance(error, SensembleError) else repr(error)
            trial.set_user_attr(ERROR, cause)
            self._optuna.tell(trial, state=TrialState.FAIL)
            self._progress.note(f"Trial {trial.number} failed: {cause}")
            return
        if pruned:
            self._optuna.tell(trial, state=TrialState.PRUNED)
            self._progress.note(f"Trial {trial.number} is pruned: it trails the best trial.")
        else:
            self._optuna.tell(trial, run.cv)
            self._progress.note(f"Trial {trial.number} is complete: CV {run.cv:.4f}")

    def _train(self, trial: optuna.Trial) -> tuple[Run, bool]:
        """The trial's run, and whether it was pruned."""
        training = Training(self._experiment, self._study.recipe(trial.params), self._progress)
        best, folds = self._best(), self._data.folds
        reported = self._trials()[trial.number].intermediate_values
        with training.open(f"{self.name}-t{trial.number}") as logger:
            trial.set_user_attr(RUN_ID, logger.run_id)
            logger.link_trial(self.name, trial.number)
            for fold in folds:
                training.train(logger, fold)
                run = logger.run
                so_far = run.predictions(folds=range(fold.index + 1))
                if fold.index not in reported:
                    trial.report(self._data.score(so_far), fold.index)
                if (
                    best is not None
                    and fold is not folds[-1]
                    and should_prune(self._study.pruning, self._data, so_far, best.predictions())
                ):
                    logger.prune()
                    return run, True
        return run, False

    def _best(self) -> Run | None:
        if not self._trials(TrialState.COMPLETE):
            return None
        return self._experiment.run(self._optuna.best_trial.user_attrs[RUN_ID])
