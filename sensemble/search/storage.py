"""This module opens Optuna's database and reads studies from it, without importing torch."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import optuna
from optuna.exceptions import StorageInternalError
from optuna.storages import RDBStorage
from optuna.trial import TrialState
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
from sensemble.search.results import StudyResult, Trial

RUN_ID, ERROR, TOTAL = "mlflow_run_id", "error", "trials"
_PROGRESS = """
    SELECT count(*), count(datetime_complete), (SELECT count(*) FROM trial_intermediate_values),
        (SELECT count(*) FROM study_user_attributes)
    FROM trials
"""


class Studies:
    """Lists and reads the studies of one dataset."""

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
        """Return counts that change whenever a study makes progress."""
        if self._state() != "ours":
            return []
        engine = connect(self._shared) if self._shared else connect_to_file(self._folder.optuna_db)
        with self.reaching(), engine.connect() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return []
            return list(connection.exec_driver_sql(_PROGRESS).one())

    def find(self, name: str) -> StudyResult:
        """Read a study as it stands, even while it runs."""
        if name not in (names := self.names()):
            raise SensembleError(unknown("study", name, names))
        with self.reaching():
            study = optuna.load_study(study_name=self.full_name(name), storage=self.storage)
            is_running = self.locks.is_held(driver_lock(study))
            return read_study(self._experiment, study, is_running=is_running)

    def _state(self) -> database_checks.State:
        if self._shared:
            return "ours"
        return database_checks.state(self._folder, self._folder.optuna_db)


def driver_lock(study: optuna.Study) -> str:
    """Name the lock that the process which runs this study holds."""
    return f"study {study.study_name}"


def read_study(
    experiment: Experiment,
    study: optuna.Study,
    values: Callable[[Mapping[str, Any]], dict[str, Any]] = dict,
    is_running: bool = False,
) -> StudyResult:
    """Join a study's trials with their runs. `values` turns Optuna's params into recipe values."""
    frozen_trials = study.get_trials(deepcopy=False)  # first, so that the runs have their folds
    data, runs = experiment.data, {run.run_id: run for run in experiment.runs()}
    trials, saved = [], 0
    for frozen in frozen_trials:
        run, ran = runs.get(frozen.user_attrs.get(RUN_ID, "")), frozen.intermediate_values
        scores = [score for fold, score in run.fold_scores.items() if fold in ran] if run else []
        params, error = values(frozen.params), frozen.user_attrs.get(ERROR)
        trials.append(Trial(frozen.number, frozen.state.name, params, run, scores, error, frozen))
        if frozen.state == TrialState.PRUNED:
            saved += len(data.folds) - len(ran)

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
        name=study.study_name.partition("/")[2],
        trials=trials,
        best=best,
        scores=scores_of_best,
        fits_saved=saved,
        total=max(study.user_attrs.get(TOTAL, 0), len(trials)),
        is_running=is_running,
    )
