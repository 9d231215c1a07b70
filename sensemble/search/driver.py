"""`Search` runs a study: it draws each trial in turn, and has an `Objective` evaluate it.

Only one process runs a study at a time, because on SQLite two could claim the same trial.
"""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import partial
from itertools import chain, count
from threading import Event

import optuna
from optuna.trial import FrozenTrial, TrialState

from sensemble.core.errors import SensembleError, counted, is_outage
from sensemble.core.failures import cause_of
from sensemble.core.progress import Progress
from sensemble.platform.tracking.experiment import Experiment
from sensemble.search.objective import Evaluate, Objective
from sensemble.search.results import StudyResult
from sensemble.search.running_trial import RunningTrial
from sensemble.search.sampling import TrialSampler
from sensemble.search.schedule import STARTUP_TRIALS
from sensemble.search.storage import ERROR, TOTAL, Studies, has_only_failures, name_of, read_study

_log = logging.getLogger(__name__)


class Search:
    """Opens or creates a study in Optuna's database, and runs its trials."""

    def __init__(self, experiment: Experiment, objective: Objective, progress: Progress) -> None:
        self._experiment, self._data, self._progress = experiment, experiment.data, progress
        self._objective, self._schedule = objective, objective.schedule
        self._started: dict[int, tuple[RunningTrial, Future[None]]] = {}
        self._errors: dict[int, Exception] = {}
        self._has_worked = False
        self._studies = Studies(experiment)
        with self._studies.changing():
            self._optuna = objective.open(self._studies)
        self.name = name_of(self._optuna)
        progress.opened_study(self.name)

    def run(self, has_time: Callable[[], bool] | None = None) -> StudyResult:
        """Bring the study up to its total of trials, finishing the interrupted ones first.

        With `has_time` there is no total, and trials start for as long as it says so.
        """
        with self._studies.driving(self.name), self._studies.reaching():
            numbers = (
                self._announced() if has_time is None else self._due(count(len(self._trials())))
            )
            with self._objective.threads() as submit:
                for number in numbers:
                    self._await_ended(self._schedule.ended(number))
                    self._await_scouted(self._schedule.scouted(number))
                    if self._is_hopeless() or (has_time is not None and not has_time()):
                        break
                    trial = self._ask(number)
                    if evaluate := self._prepare(trial):
                        future = submit(partial(self._run_trial, trial, evaluate))
                        future.add_done_callback(trial.end)
                        self._started[number] = trial, future
                self._await_ended(len(self._trials()))
            self._require_a_working_trial()
            return read_study(self._experiment, self._optuna, self._objective.values)

    def _due(self, new: Iterable[int]) -> Iterable[int]:
        return chain([trial.number for trial in self._trials(TrialState.RUNNING)], new)

    def _announced(self) -> list[int]:
        total = self._objective.settings.trials
        self._optuna.set_user_attr(TOTAL, total)
        numbers = list(self._due(range(len(self._trials()), total)))
        self._progress.note(
            f"Study '{self.name}' on {self._data.title}: {counted(len(numbers), 'trial')} to "
            f"run, at most {counted(len(numbers) * len(self._data.folds), 'fit')}."
        )
        if numbers and STARTUP_TRIALS < total <= self._schedule.startup:
            self._progress.note(
                f"On {self._schedule.slots} slots they all start at once, so none learns from "
                "another's score."
            )
        return numbers

    def _trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self._optuna.get_trials(deepcopy=False, states=states or None)

    def _await_ended(self, first: int) -> None:
        """Wait for the first so many trials to end."""
        self._await(first, lambda trial: trial.ended)

    def _await_scouted(self, first: int) -> None:
        """Wait for the first so many trials to score fold 0, or to end without it."""
        self._await(first, lambda trial: trial.scouted)

    def _await(self, first: int, event_of: Callable[[RunningTrial], Event]) -> None:
        for number, (trial, future) in list(self._started.items()):
            if number < first:
                while not event_of(trial).wait(0.25):  # polls, for the reason that `wait_for` does
                    pass
                if future.done():
                    future.result()  # raises the interruption or outage that ended it

    def _is_hopeless(self) -> bool:
        """Tell whether this call's trials keep failing, as they do after a typo."""
        patience = self._objective.patience
        if patience is None or self._has_worked or len(self._errors) < patience:
            return False
        self._await_ended(len(self._trials()))
        return not self._has_worked

    def _require_a_working_trial(self) -> None:
        if self._objective.patience is None or not self._errors:
            return
        if self._is_hopeless() or has_only_failures(self._optuna):
            error = self._errors[first := min(self._errors)]
            raise SensembleError(
                f"The study '{self.name}' stopped after {counted(len(self._errors), 'trial')}, "
                f"because every one failed. Trial {first}: {cause_of(error)}\n"
                "Mend the cause, and repeat the call."
            ) from error

    def _ask(self, number: int) -> RunningTrial:
        """Store a new trial with the values that can be drawn in advance, or reopen an old one."""
        trials, settings = self._trials(), self._objective.settings
        sampler = TrialSampler(settings.seed, number, trials, self._schedule, self._data.metric)
        if number == len(trials):
            space = self._objective.distributions
            params = {name: sampler.draw(name, values) for name, values in space.items()}
            self._optuna.add_trial(
                optuna.create_trial(state=TrialState.RUNNING, params=params, distributions=space)
            )
        return RunningTrial(
            experiment=self._experiment,
            studies=self._studies,
            study=self._optuna,
            number=number,
            sampler=sampler,
            rule=settings.pruning,
            rivals=self._schedule.rivals(number),
            await_ended=self._await_ended,
        )

    def _prepare(self, trial: RunningTrial) -> Evaluate | None:
        try:
            return self._objective.prepare(trial)
        except Exception as error:
            self._fail(trial, error)
            return None

    def _run_trial(self, trial: RunningTrial, evaluate: Evaluate) -> None:
        with self._studies.reaching():
            try:
                run = evaluate()
            except optuna.TrialPruned as pruned:
                self._optuna.tell(trial.number, state=TrialState.PRUNED)
                outcome = f"pruned: {str(pruned) or 'its objective stopped it.'}"
            except Exception as error:  # one bad trial must not end a night's search
                self._fail(trial, error)
                return
            else:
                self._optuna.tell(trial.number, run.cv)
                outcome = f"complete: CV {run.cv:.4f}"
            self._has_worked = True
            self._progress.note(f"Trial {trial.number} is {outcome}")

    def _fail(self, trial: RunningTrial, error: Exception) -> None:
        if is_outage(error):  # which is not the trial's fault
            raise error
        _log.error("Trial %d failed.", trial.number, exc_info=error)
        self._studies.storage.set_trial_user_attr(trial.id, ERROR, cause := cause_of(error))
        self._optuna.tell(trial.number, state=TrialState.FAIL)
        if not self._has_worked:  # a traceback keeps the trial's models in memory
            self._errors[trial.number] = error
        self._progress.warn(f"Trial {trial.number} failed: {cause}")
