"""`FunctionObjective` runs each trial by calling a user's function, `objective(trial, run)`."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event
from typing import Any

import optuna

from sensemble.core.errors import SensembleError, is_outage, listing, option, unknown
from sensemble.core.hashing import fingerprint
from sensemble.core.progress import Progress
from sensemble.platform.maintenance.removal import remove
from sensemble.platform.storage.tags import Tag, trial_tag
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.logger import RunLogger
from sensemble.platform.tracking.records import Run
from sensemble.search.function_identity import FunctionIdentity, innermost
from sensemble.search.function_trial import LoggedTrial, TrialLogger
from sensemble.search.objective import Evaluate, Objective, StudySettings, Submit
from sensemble.search.running_trial import RunningTrial
from sensemble.search.schedule import Schedule
from sensemble.search.storage import Studies, has_only_failures, name_of

Function = Callable[[optuna.Trial, RunLogger], object]

_PATIENCE = 5
"""The first trials are spread over the space, so five failures are more than one bad region."""
_ATTEMPT = "sensemble.attempt"
"""This tag identifies a trial among those of every store, which its study's name does not."""
_INPUTS = "inputs"
"""This attribute of a study has a hash of each outside variable that its objective reads."""


class FunctionObjective(Objective):
    """Scores the folds that a function logs, for the values that it asks each trial for.

    Args:
        experiment: The dataset and its runs.
        function: The user's objective.
        name: The study's name. By default, the function's.
        settings: Some keys of `StudySettings`.
        workers: How many trials run at once. With one, they run in the caller's thread.
        resume: A study to continue even if the function has changed, or True for the newest.
        progress: Receives warnings.
    """

    def __init__(
        self,
        experiment: Experiment,
        function: Function,
        name: str | None,
        settings: Mapping[str, Any],
        workers: int | None,
        resume: bool | str,
        progress: Progress,
    ) -> None:
        _require_two_arguments(function)
        if workers is not None and workers < 1:
            raise SensembleError(f"{option('workers')} needs at least 1, not {workers}.")
        self._name = _default_name(function) if name is None else name
        self.settings = StudySettings.parse(settings, f"The study '{self._name}'")
        self.schedule = Schedule(workers or 1, splits_trials=False)
        self.distributions = {}
        self.patience = _PATIENCE
        self._experiment, self._function, self._resume = experiment, function, resume
        self._progress, self._stopped = progress, Event()
        self._identity = FunctionIdentity(function)

    def open(self, studies: Studies) -> optuna.Study:
        def announce(name: str) -> None:
            self._progress.warn(
                f"'{self._name}' ran with other code, another seed or another store, so a new "
                f"study starts as '{name}'. If an edit leaves the scores as they were, continue "
                f"the earlier study with resume={(earlier_names or [self._name])[-1]!r}."
            )

        key = fingerprint(self._identity.code, self.settings.seed)
        editions = {name: studies.load(name) for name in studies.editions(self._name)}
        ours = {name: study for name, study in editions.items() if _INPUTS in study.user_attrs}
        # A mended objective starts such a study again.
        studies.remove(failed := [name for name in ours if has_only_failures(ours[name])])
        earlier_names = [name for name in ours if name not in failed]
        if isinstance(self._resume, str) and self._resume not in ours:
            raise SensembleError(unknown("study to resume", self._resume, earlier_names))
        if self._resume and earlier_names:
            chosen = self._resume if self._resume in earlier_names else earlier_names[-1]
            studies.give_key(key, str(chosen), earlier_names)
        self._study = studies.open(self._name, key, announce)
        earlier, inputs = self._study.user_attrs.get(_INPUTS), self._identity.inputs
        if earlier is None or self._resume:
            self._study.set_user_attr(_INPUTS, inputs)
        elif changed := _changed(earlier, inputs):
            self._progress.warn(
                f"The objective reads variables that have changed since '{name_of(self._study)}' "
                f"began: {listing(changed)}. If they affect the scores, old and new trials are "
                "not comparable, so search under another name. If not, accept them with "
                f"resume={name_of(self._study)!r}."
            )
        return self._study

    @contextmanager
    def threads(self) -> Iterator[Submit]:
        with ThreadPoolExecutor(self.schedule.slots) as pool:
            try:
                yield pool.submit if self.schedule.slots > 1 else _run_here
            finally:
                self._stopped.set()
                pool.shutdown()
                self._forget_own_state()

    def prepare(self, trial: RunningTrial) -> Evaluate:
        return partial(self._call, trial)

    def values(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return dict(params)

    def _call(self, trial: RunningTrial) -> Run:
        self._raise_if_stopped()
        with TrialLogger(trial, self._new_run(trial), self._raise_if_stopped) as logger:
            try:
                self._function(LoggedTrial(trial, logger), logger)
            except Exception as error:
                if is_outage(error) or not logger.pruned:  # or else it follows from the pruning
                    raise
            if logger.pruned:
                raise logger.pruned
            self._raise_if_stopped()
            return self._require_every_fold(logger.run)

    def _new_run(self, trial: RunningTrial) -> str:
        """Create the trial's run, in place of any that an interrupted attempt left."""
        attempt = fingerprint(
            trial.study.study_name, trial.number, str(trial.stored.datetime_start)
        )
        for run in self._experiment.tagged(_ATTEMPT, attempt):
            _discard(self._experiment, run)
        tags = {
            Tag.FAMILY: self._name,
            trial_tag(trial.study_name, trial.number): trial.study_name,
            _ATTEMPT: attempt,
        }
        run_id = RunLogger.create(self._experiment, trial.run_name, {}, tags).run_id
        trial.use_run(run_id)
        return run_id

    def _require_every_fold(self, run: Run) -> Run:
        folds = self._experiment.data.folds
        if missing := [str(fold.index) for fold in folds if fold.index not in run.fold_scores]:
            raise SensembleError(
                f"The objective did not log these folds: {listing(missing)}. Call run.log_fold "
                "for each of data.folds, with the default view and head. A trial is scored by "
                "those predictions, and not by what the objective returns."
            )
        return run

    def _raise_if_stopped(self) -> None:
        if self._stopped.is_set():  # only the main thread receives Ctrl-C
            raise KeyboardInterrupt

    def _forget_own_state(self) -> None:
        """Stop watching the variables that the objective itself changes, such as a counter."""
        if changed := _changed(self._identity.inputs, FunctionIdentity(self._function).inputs):
            watched = self._study.user_attrs[_INPUTS]
            kept = {name: value for name, value in watched.items() if name not in changed}
            self._study.set_user_attr(_INPUTS, kept)


def _changed(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    return [name for name in before if after.get(name, before[name]) != before[name]]


def _run_here(task: Callable[[], None]) -> Future[None]:
    task()
    done = Future[None]()
    done.set_result(None)
    return done


def _discard(experiment: Experiment, run: Run) -> None:
    """Remove an interrupted run, unless a blend uses it or it was never listed."""
    members = {member.run_id for blend in experiment.blends() for member, _ in blend.tree.shares()}
    if run.run_id not in members and experiment.named(run.run_id):
        remove(experiment, [run.run_id], dry_run=False)


def _require_two_arguments(function: Function) -> None:
    with suppress(ValueError):  # compiled functions may have no signature
        try:
            inspect.signature(function).bind("trial", "run")
        except TypeError as error:
            raise SensembleError(
                f"An objective is called as `objective(trial, run)`, which this one refuses: "
                f"{error}. It gets an Optuna trial, and a run to call log_fold on for each fold."
            ) from None


def _default_name(function: object) -> str:
    function = innermost(function)
    name = getattr(function, "__name__", type(function).__name__)
    return name if name.isidentifier() else "objective"
