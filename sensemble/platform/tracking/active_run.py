"""Makes one of our runs MLflow's active run for a while, which is where autologging writes."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

import mlflow
from mlflow.tracking import fluent
from mlflow.tracking._tracking_service import utils

from sensemble.platform.storage.addresses import RUNS

_turn, _settings, _users = Lock(), ExitStack(), list[str]()


@contextmanager
def active(uri: str, run_id: str) -> Iterator[None]:
    """Each thread has its own active run, but all share MLflow's address of the store."""
    with _turn:
        if not _users:
            _settings.enter_context(_pointed_at(uri))
        _users.append(run_id)
    try:
        with mlflow.start_run(run_id, nested=True):
            yield
    finally:
        with _turn:
            _users.remove(run_id)
            if not _users:
                _settings.close()


@contextmanager
def _pointed_at(uri: str) -> Iterator[None]:
    """MLflow has no public way to read or to clear the settings that are restored here."""
    earlier, variable = utils._tracking_uri, os.environ.get(RUNS)
    experiment, fluent._active_experiment_id = fluent._active_experiment_id, None
    mlflow.set_tracking_uri(uri)
    try:
        yield
    finally:
        fluent._active_experiment_id = experiment
        mlflow.set_tracking_uri(earlier)  # type: ignore[arg-type]
        if variable is None:
            os.environ.pop(RUNS, None)
        else:
            os.environ[RUNS] = variable
