"""Where a workspace's runs are: in its own database, or where MLFLOW_TRACKING_URI says."""

from functools import cached_property
from typing import TYPE_CHECKING

from sqlalchemy import inspect

from sensemble.core.errors import redacted
from sensemble.platform.addresses import Addresses
from sensemble.platform.artifacts import Artifacts
from sensemble.platform.databases import connect, sqlite_uri
from sensemble.platform.entries import Reader
from sensemble.platform.folder import Folder
from sensemble.platform.locks import locks_for
from sensemble.platform.moving import mend_paths
from sensemble.platform.outages import outages
from sensemble.platform.table_reader import TableReader

if TYPE_CHECKING:
    from mlflow import MlflowClient


class Store:
    """Reading a database needs no import of MLflow, which takes seconds."""

    def __init__(self, folder: Folder, addresses: Addresses) -> None:
        self.folder, self.addresses = folder, addresses
        self.uri = addresses.runs or sqlite_uri(folder.mlflow_db)
        self.where = redacted(addresses.runs or str(folder.mlflow_db))
        self.locks = locks_for(folder, addresses.runs, addresses.studies)
        self.artifacts = Artifacts(folder, self.uri)
        self.reader = self._server_reader() if addresses.server else self._table_reader()

    @cached_property
    def client(self) -> "MlflowClient":
        """For writing. It raises `Outage` where the store fails."""
        return self.open_client()

    def open_client(self) -> "MlflowClient":
        """Which creates the database or, after a backup, migrates it."""
        from sensemble.platform import mlflow_client

        if self.addresses.runs is None:
            mlflow_client.prepare_own(self.folder)
        elif self.addresses.server:
            mlflow_client.require_answer(self.uri)
        return mlflow_client.open_client(self.uri, self.where, bool(self.addresses.server))

    def _server_reader(self) -> Reader:
        from sensemble.platform.server_reader import ServerReader

        return ServerReader(self.client)

    def _table_reader(self) -> Reader:
        engine, is_own = connect(self.uri), self.addresses.runs is None
        with outages(self.where):
            if not (
                self.folder.mlflow_db.exists() if is_own else inspect(engine).has_table("runs")
            ):
                self.open_client()
            if is_own:
                mend_paths(engine, self.folder)
        return TableReader(engine, self.where)


def run_lock(run_id: str) -> str:
    """The subject of the lock that whoever writes to a run holds."""
    return f"run {run_id}"


def weights_lock(experiment: str) -> str:
    """That of the lock which keeps `gc` from freeing a member while its blend is saved."""
    return f"weights {experiment}"
