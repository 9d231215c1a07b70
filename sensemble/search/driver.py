"""Running a study. One driver owns it, because on SQLite two could claim the same trial."""

from itertools import count

import optuna
from filelock import Timeout
from optuna.trial import FrozenTrial, TrialState

from sensemble.core.errors import SensembleError, counted
from sensemble.core.hashing import derive_seed
from sensemble.core.progress import Progress
from sensemble.ensemble.evaluation import among, evaluate
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.selection import Selection
from sensemble.ensemble.tree import Context
from sensemble.platform.experiment import Experiment
from sensemble.platform.folder import sqlite_uri
from sensemble.platform.records import Run
from sensemble.platform.training import Training
from sensemble.search.pruning import should_prune
from sensemble.search.results import StudyResult, Trial
from sensemble.search.study import Study
from sensemble.trainers.job import TRAINER_VERSION

_RUN_ID, _ERROR, _KEY = "mlflow_run_id", "error", "key"


class Search:
    def __init__(self, experiment: Experiment, study: Study, progress: Progress) -> None:
        self._experiment, self._data = experiment, experiment.data
        self._study, self._progress = study, progress
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        with experiment.folder.lock("studies"):
            # Optuna cannot share MLflow's database: both own the table `alembic_version`.
            self._storage = optuna.storages.RDBStorage(sqlite_uri(experiment.folder.optuna_db))
            self.name, self._optuna = self._open()

    def run(self) -> StudyResult:
        """Bring the study up to its total of trials, finishing an interrupted one first."""
        try:
            lock = self._experiment.folder.lock("study", self._optuna.study_name).acquire(
                blocking=False
            )
        except Timeout:
            raise SensembleError(
                f"Another command is running the study '{self.name}'. Wait for it, or stop it."
            ) from None
        with lock:
            interrupted = [trial.number for trial in self._trials(TrialState.RUNNING)]
            numbers = [*interrupted, *range(len(self._trials()), self._study.trials)]
            self._progress.note(
                f"Study '{self.name}' on {self._data.title}: {counted(len(numbers), 'trial')} to "
                f"run, at most {counted(len(numbers) * len(self._data.folds), 'fit')}."
            )
            for number in numbers:
                self._run_trial(self._ask(number))
        return self._result()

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
            trial.set_user_attr(_ERROR, cause)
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
            trial.set_user_attr(_RUN_ID, logger.run_id)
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
        return self._experiment.run(self._optuna.best_trial.user_attrs[_RUN_ID])

    def _result(self) -> StudyResult:
        runs = {run.run_id: run for run in self._experiment.runs()}
        trials, saved = [], 0
        for frozen in self._trials():
            run, ran = runs.get(frozen.user_attrs.get(_RUN_ID, "")), frozen.intermediate_values
            scores = [run.fold_scores[fold] for fold in sorted(ran)] if run else []
            params, error = self._study.values(frozen.params), frozen.user_attrs.get(_ERROR)
            trials.append(Trial(frozen.number, frozen.state.name, params, run, scores, error))
            if frozen.state == TrialState.PRUNED:
                saved += len(self._data.folds) - len(ran)
        complete = {
            trial.run.run_id: trial.run
            for trial in trials
            if trial.run and trial.state == "COMPLETE"
        }
        if not complete:
            return StudyResult(self.name, trials, None, None, saved)
        pool = Pool(self._data, list(complete.values()))
        choice = among(pool, [run.tree for run in complete.values()], Selection(top=1))
        context = Context(
            self._data, None, lambda member: complete[str(member.run_id)].predictions()
        )
        picked = evaluate(choice, context, self._progress)
        ((best, _),) = picked.tree.shares()
        return StudyResult(self.name, trials, complete[str(best.run_id)], picked.scores, saved)
