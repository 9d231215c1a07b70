"""This module opens Optuna's database and reads studies from it, without importing torch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from itertools import count, takewhile
from typing import Any

import optuna
from optuna.exceptions import StorageInternalError
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import inspect

from sensemble.core.errors import SensembleError, unknown
from sensemble.core.progress import Progress
from sensemble.ensemble.evaluation import choice_from_pool, evaluate
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.selection import Selection
from sensemble.ensemble.tree import Context
from sensemble.platform.storage import database_checks
from sensemble.platform.storage.addresses import STUDIES
from sensemble.platform.storage.databases import (
    connect,
    connect_to_file,
    engine_options,
    sqlite_uri,
)
from sensemble.platform.storage.locks import locks_for
from sensemble.platform.storage.optuna_database import prepare_database
from sensemble.platform.storage.outages import outages
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run
from sensemble.search.results import StudyResult, Trial

RUN_ID, ERROR, TOTAL = "mlflow_run_id", "error", "trials"
_KEY = "key"
_PROGRESS = """
    SELECT count(*), count(datetime_complete), (SELECT count(*) FROM trial_intermediate_values),
        (SELECT count(*) FROM study_user_attributes)
    FROM trials
"""
_UNFINISHED = """
    SELECT DISTINCT study_name FROM studies JOIN trials USING (study_id) WHERE state = 'RUNNING'
    ORDER BY study_name
"""


class Studies:
    """Creates, lists, reads and removes the studies of one dataset."""

    def __init__(self, experiment: Experiment) -> None:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._experiment, self._folder = experiment, experiment.folder
        self._shared = experiment.store.addresses.studies
        self._uri = self._shared or sqlite_uri(self._folder.optuna_db)
        self.locks = locks_for(self._folder, self._shared, self._shared)

    @cached_property
    def storage(self) -> RDBStorage:
        """Optuna's storage, which is created or migrated on first use."""
        if self._shared is None:
            database_checks.require_usable(self._folder, self._folder.optuna_db)
            prepare_database(self._folder)
        with self.reaching(), self.locks.holding("studies"):
            if inspect(connect(self._uri)).has_table("runs"):  # both would own `alembic_version`
                raise SensembleError(f"{STUDIES} names MLflow's database. Give studies their own.")
            return RDBStorage(self._uri, engine_options(self._uri))

    def reaching(self) -> AbstractContextManager[None]:
        """Return a context in which the database's errors are raised as an `Outage`."""
        return outages(self._shared or self._folder.optuna_db, StorageInternalError)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Keep other commands from creating or removing studies, for the length of the block."""
        _ = self.storage  # first, since opening it takes the same lock
        with self.reaching(), self.locks.holding("studies"):
            yield

    def driving(self, name: str) -> AbstractContextManager[None]:
        """Hold the study for this process, or refuse if another is running it."""

        def refuse(waited: float) -> None:
            if waited > 0.5:  # a page that shows the study takes the lock for a moment
                raise SensembleError(
                    f"Another command is running the study '{name}'. Wait for it, or stop it."
                )

        return self.locks.holding(_driver_lock(self.full_name(name)), refuse)

    def open(self, name: str, key: str, announce: Callable[[str], None]) -> optuna.Study:
        """Load or create the first of `NAME`, `NAME-2`, ... whose trials were run under this key.

        `announce` is given the name of a new study that has to take a suffix.
        """
        higher_is_better = self._experiment.data.metric.higher_is_better
        for edition in _editions(name):
            study = optuna.create_study(
                storage=self.storage,
                study_name=self.full_name(edition),
                direction="maximize" if higher_is_better else "minimize",
                load_if_exists=True,
            )
            if _KEY not in study.user_attrs:
                study.set_user_attr(_KEY, self._in_this_store(key))
                if edition != name:
                    announce(edition)
            if study.user_attrs[_KEY] == self._in_this_store(key):
                break
        return study

    def editions(self, name: str) -> list[str]:
        """List those of `NAME`, `NAME-2`, ... that exist."""
        return list(takewhile(set(self.names()).__contains__, _editions(name)))

    def load(self, name: str) -> optuna.Study:
        """Load Optuna's study of this name, which must exist."""
        return optuna.load_study(study_name=self.full_name(name), storage=self.storage)

    def give_key(self, key: str, name: str, editions: Sequence[str]) -> None:
        """Declare that this edition of a study, and no other, is the one for runs of this key."""
        for edition in editions:
            study = self.load(edition)
            if edition == name:
                study.set_user_attr(_KEY, self._in_this_store(key))
            elif study.user_attrs.get(_KEY) == self._in_this_store(key):
                study.set_user_attr(_KEY, "")

    def remove(self, names: Sequence[str]) -> None:
        """Delete these studies but not their runs, or delete none if one is running."""
        with ExitStack() as held:
            for name in names:
                held.enter_context(self.driving(name))
            for name in names:
                optuna.delete_study(study_name=self.full_name(name), storage=self.storage)

    def remove_all(self) -> None:
        """Delete all the dataset's studies, as `remove` does. It creates no database."""
        if self.stamp():  # which is empty unless Optuna's tables exist
            with self.changing():
                self.remove(self.names())

    def full_name(self, name: str) -> str:
        """Return the study's name in Optuna, which is `DATASET/NAME`."""
        return f"{self._experiment.data.name}/{name}"

    def names(self) -> list[str]:
        """List the studies' names, newest first."""
        if self._state() in ("absent", "foreign"):
            return []
        with self.reaching():
            prefix, names = self.full_name(""), optuna.get_all_study_names(self.storage)
        return [name.removeprefix(prefix) for name in names[::-1] if name.startswith(prefix)]

    def stamp(self) -> list[int]:
        """Return counts that change whenever a study makes progress, or loses its process."""
        if self._state() != "ours":
            return []
        engine = connect(self._shared) if self._shared else connect_to_file(self._folder.optuna_db)
        with self.reaching(), engine.connect() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return []
            counts = list(connection.exec_driver_sql(_PROGRESS).one())
            unfinished = connection.exec_driver_sql(_UNFINISHED).scalars().all()
        return counts + [self.locks.is_held(_driver_lock(name)) for name in unfinished]

    def finished_at(self, name: str) -> float | None:
        """Return the time at which a study ended its last trial, unless it is short or failed."""
        with self.reaching():
            study = self.load(name)
            trials = study.get_trials(deepcopy=False)
            ends = [trial.datetime_complete for trial in trials if trial.datetime_complete]
            if not ends or len(ends) < _total(study, trials) or has_only_failures(study):
                return None
        return max(ends).timestamp()

    def find(self, name: str) -> StudyResult:
        """Read a study as it stands, even while it runs."""
        if name not in (names := self.names()):
            raise SensembleError(unknown("study", name, names))
        with self.reaching():
            is_running = self.locks.is_held(_driver_lock(self.full_name(name)))
            return read_study(self._experiment, self.load(name), is_running=is_running)

    def _in_this_store(self, key: str) -> str:
        return f"{key}-{self._experiment.created}"

    def _state(self) -> database_checks.State:
        if self._shared:
            return "ours"
        return database_checks.state(self._folder, self._folder.optuna_db)


def name_of(study: optuna.Study) -> str:
    """Return the study's name without its dataset's."""
    return study.study_name.partition("/")[2]


def has_only_failures(study: optuna.Study) -> bool:
    """Tell whether the study has trials, and every one of them failed."""
    return {trial.state for trial in study.get_trials(deepcopy=False)} == {TrialState.FAIL}


def _driver_lock(full_name: str) -> str:
    return f"study {full_name}"


def _total(study: optuna.Study, trials: Sequence[FrozenTrial]) -> int:
    return max(study.user_attrs.get(TOTAL, 0), len(trials))


def _editions(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}-{edition}" for edition in count(2))


def read_study(
    experiment: Experiment,
    study: optuna.Study,
    values: Callable[[Mapping[str, Any]], dict[str, Any]] = dict,
    is_running: bool = False,
) -> StudyResult:
    """Join a study's trials with their runs. `values` turns Optuna's params into recipe values."""
    frozen_trials = study.get_trials(deepcopy=False)  # first, so that the runs have their folds
    data, runs = experiment.data, {run.run_id: run for run in experiment.runs()}
    trials = [
        _trial(frozen, runs.get(frozen.user_attrs.get(RUN_ID, "")), values, is_running)
        for frozen in frozen_trials
    ]
    folds_left = {  # trials that drew the same recipe share a run
        trial.run.run_id if trial.run else trial.number: len(data.folds) - len(trial.folds)
        for trial in trials
        if trial.state == "PRUNED"
    }
    complete = {
        trial.run.run_id: trial.run for trial in trials if trial.run and trial.state == "COMPLETE"
    }
    best = scores_of_best = None
    if complete:
        pool = Pool(data, list(complete.values()))
        choice = choice_from_pool(pool, [run.tree for run in complete.values()], Selection(top=1))
        context = Context(data, None, lambda member: complete[str(member.run_id)].predictions())
        picked = evaluate(choice, context, Progress())
        ((member, _),) = picked.tree.shares()
        best, scores_of_best = complete[str(member.run_id)], picked.scores
    return StudyResult(
        name=name_of(study),
        trials=trials,
        best=best,
        scores=scores_of_best,
        fits_saved=sum(folds_left.values()),
        total=_total(study, frozen_trials),
        is_running=is_running,
    )


def _trial(
    frozen: FrozenTrial,
    run: Run | None,
    values: Callable[[Mapping[str, Any]], dict[str, Any]],
    is_study_running: bool,
) -> Trial:
    """Describe a trial with the folds that `train` has added to its run since it ended.

    Optuna's record never learns of those, so the sampler and the pruner do not depend on them.
    """
    state, ran = frozen.state, frozen.intermediate_values
    scores = run.fold_scores if run else dict(sorted(ran.items()))
    if not (run and run.has_recipe):
        scores = {fold: score for fold, score in scores.items() if fold in ran}
    elif state.is_finished() and run.status == "complete":
        state = TrialState.COMPLETE
    error = frozen.user_attrs.get(ERROR) if state == TrialState.FAIL else None
    status = "failed" if state == TrialState.FAIL else state.name.lower()
    if state == TrialState.RUNNING and not is_study_running:
        status = "interrupted"
    params = values(frozen.params)
    return Trial(frozen.number, state.name, params, run, scores, error, frozen, status)
