"""This module wraps MLflow's client to be thread-safe and to report failures as outages."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from threading import Semaphore
from typing import Any, cast

import mlflow.store.db_migrations
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.db import utils
from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore as RegistryStore
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore as TrackingStore
from mlflow.tracking._tracking_service.utils import get_default_host_creds
from mlflow.utils.rest_utils import http_request
from sqlalchemy import Engine

from sensemble.core.errors import SensembleError
from sensemble.platform.storage import lost_replies
from sensemble.platform.storage.databases import (
    DatabaseSchema,
    connect,
    has_content,
    prepare,
    sqlite_uri,
)
from sensemble.platform.storage.folder import Folder
from sensemble.platform.storage.outages import outage, outages

_ANSWERS = ("RESOURCE_DOES_NOT_EXIST", "RESOURCE_ALREADY_EXISTS", "INVALID_PARAMETER_VALUE")
_REQUESTS_AT_ONCE = 8

logging.getLogger(utils.__name__).setLevel(logging.CRITICAL)  # it logs each error that it raises


def prepare_own(folder: Folder) -> None:
    """Create or migrate the MLflow database in the workspace folder."""
    uri, is_new = sqlite_uri(folder.mlflow_db), not has_content(folder.mlflow_db)
    prepare(folder, folder.mlflow_db, _schema(folder.artifacts.as_uri()))
    if is_new:  # MLflow keeps connections by URI, even to a workspace that was since deleted
        TrackingStore(uri, folder.artifacts.as_uri()).engine.dispose()
        RegistryStore(uri).engine.dispose()


def require_revision(revision: str, where: str) -> None:
    """Refuse a database outside the workspace that MLflow's client would migrate or misread."""
    revisions = _schema("").revisions
    if revision not in revisions:
        raise SensembleError(
            f"{where} was written by a newer MLflow, or by another program. Upgrade MLflow to "
            "open it."
        )
    if revision != revisions[0]:
        raise SensembleError(
            f"{where} was written by an older MLflow. Back it up, and migrate it with "
            "`mlflow db upgrade ADDRESS`. Everyone who uses it then needs this MLflow."
        )


@cache
def require_reachable(server: str) -> None:
    """Fail at once if a server is down. Later requests retry for four minutes instead."""
    with outages(server, MlflowException, OSError):
        http_request(get_default_host_creds(server), "/health", "GET", max_retries=0, timeout=10)


def open_client(uri: str, where: str, is_server: bool) -> MlflowClient:
    """Open a client that limits concurrent calls, and raises `Outage` if the store fails."""
    with outages(where, MlflowException):
        client = MlflowClient(tracking_uri=uri, registry_uri=uri)
    return cast(MlflowClient, _Guarded(client, where, is_server, _turns(uri, is_server)))


class _Guarded:
    def __init__(self, client: MlflowClient, where: str, is_server: bool, turns: Semaphore) -> None:
        self._client, self._where, self._is_server, self._turns = client, where, is_server, turns

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: object, **options: object) -> Any:
            with self._turns, outages(self._where, OSError):
                try:
                    if self._is_server:
                        return lost_replies.answer(self._client, name, *arguments, **options)
                    return getattr(self._client, name)(*arguments, **options)
                except MlflowException as error:
                    if error.error_code in _ANSWERS:
                        raise
                    raise outage(self._where, error) from None

        return call


@cache
def _turns(uri: str, is_server: bool) -> Semaphore:
    """Threads take turns at a database, where some would starve at SQLite's own lock."""
    return Semaphore(_REQUESTS_AT_ONCE if is_server else 1)


@cache
def _schema(artifacts: str) -> DatabaseSchema:
    def build(uri: str) -> Engine:
        if not utils._is_empty_database(engine := connect(uri)):
            utils._upgrade_db(engine)
        engine.dispose()
        return TrackingStore(uri, artifacts).engine

    return DatabaseSchema("MLflow", Path(mlflow.store.db_migrations.__file__).parent, build)
