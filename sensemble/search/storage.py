"""The workspace's Optuna database, and reading studies from it, which needs no torch."""

from collections.abc import Callable, Mapping
from typing import Any

import optuna
from filelock import BaseFileLock
from optuna.trial import TrialState

from sensemble.core.errors import SensembleError, unknown
from sensemble.core.progress import Progress
from sensemble.ensemble.evaluation import among, evaluate
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.selection import Selection
from sensemble.ensemble.tree import Context
from sensemble.platform.experiment import Experiment
from sensemble.platform.folder import is_held, sqlite_uri
from sensemble.search.results import StudyResult, Trial

RUN_ID, ERROR, TOTAL = "mlflow_run_id", "error", "trials"


def open_storage(experiment: Experiment) -> optuna.storages.RDBStorage:
    """Optuna cannot share MLflow's database: both own the table `alembic_version`."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with experiment.folder.lock("studies"):
        return optuna.storages.RDBStorage(sqlite_uri(experiment.folder.optuna_db))


def driver_lock(experiment: Experiment, study: optuna.Study) -> BaseFileLock:
    return experiment.folder.lock("study", study.study_name)


def stamp(experiment: Experiment) -> int | None:
    file = experiment.folder.optuna_db
    return file.stat().st_mtime_ns if file.exists() else None


def study_names(experiment: Experiment) -> list[str]:
    if not experiment.folder.optuna_db.exists():
        return []
    prefix, names = f"{experiment.data.name}/", optuna.get_all_study_names(open_storage(experiment))
    return [name.removeprefix(prefix) for name in names[::-1] if name.startswith(prefix)]


def find_study(experiment: Experiment, name: str) -> StudyResult:
    if name not in (names := study_names(experiment)):
        raise SensembleError(unknown("study", name, names))
    storage = open_storage(experiment)
    study = optuna.load_study(study_name=f"{experiment.data.name}/{name}", storage=storage)
    return read_study(experiment, study)


def read_study(
    experiment: Experiment,
    study: optuna.Study,
    values: Callable[[Mapping[str, Any]], dict[str, Any]] = dict,
) -> StudyResult:
    """`values` gives the recipe's values for what Optuna drew."""
    frozen_trials = study.get_trials(deepcopy=False)  # first, so that the runs have their folds
    data, runs = experiment.data, {run.run_id: run for run in experiment.runs()}
    trials, saved = [], 0
    for frozen in frozen_trials:
        run, ran = runs.get(frozen.user_attrs.get(RUN_ID, "")), frozen.intermediate_values
        scores = [run.fold_scores[fold] for fold in sorted(ran)] if run else []
        params, error = values(frozen.params), frozen.user_attrs.get(ERROR)
        trials.append(Trial(frozen.number, frozen.state.name, params, run, scores, error, frozen))
        if frozen.state == TrialState.PRUNED:
            saved += len(data.folds) - len(ran)

    complete = {its.run.run_id: its.run for its in trials if its.run and its.state == "COMPLETE"}
    best = scores_of_best = None
    if complete:
        pool = Pool(data, list(complete.values()))
        choice = among(pool, [run.tree for run in complete.values()], Selection(top=1))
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
        is_running=is_held(driver_lock(experiment, study)),
    )
