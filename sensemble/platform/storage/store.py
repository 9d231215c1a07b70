"""A store holds a workspace's runs: in its database, in another, or on a tracking server."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sensemble.core.errors import Outage, SensembleError, redacted
from sensemble.platform.storage import database_checks
from sensemble.platform.storage.addresses import Addresses, sqlite_file
from sensemble.platform.storage.artifacts import Artifacts, _local_folder
from sensemble.platform.storage.claims import RUN_LOCK, ClaimingLocks
from sensemble.platform.storage.databases import connect, connect_to_file, revision_of, sqlite_uri
from sensemble.platform.storage.entries import Entry, Reader
from sensemble.platform.storage.folder import Folder
from sensemble.platform.storage.locks import locks_for
from sensemble.platform.storage.outages import outages
from sensemble.platform.storage.path_repair import repair_paths
from sensemble.platform.storage.table_reader import REVISIONS, TableReader

if TYPE_CHECKING:
    from mlflow import MlflowClient

HOW_TO_REACH = (
    "Mount that folder at the same path, or work on a machine that has it. A server started with "
    "--artifacts-destination serves the files of new experiments to everyone. If the files are "
    "gone for good, delete their runs in MLflow."
)
_seen: dict[tuple[str, str], Entry] = {}
"""This caches, by store and experiment, a run whose files are visible, to save a listing."""


class Store:
    """A store bundles a reader, MLflow's client, the artifacts and the locks.

    Reading a database does not import MLflow, which takes seconds.
    """

    def __init__(self, folder: Folder, addresses: Addresses, afresh: bool = False) -> None:
        """Open the store. A lost database is refused, or with `afresh` created again."""
        self.folder, self.addresses = folder, addresses
        self.uri = addresses.runs or sqlite_uri(folder.mlflow_db)
        self.where = redacted(addresses.runs or str(folder.mlflow_db))
        self.locks = locks_for(folder, addresses.runs, addresses.studies)
        if addresses.runs:
            self.locks = ClaimingLocks(self.locks, self)
        self.artifacts = Artifacts(folder, self.uri)
        if addresses.server:
            self.reader = self._client_reader()
        else:
            with outages(self.where):
                self.reader = (
                    self._shared_reader(afresh) if addresses.runs else self._reader(afresh)
                )

    @cached_property
    def client(self) -> "MlflowClient":
        """This client does all the writing. It raises `Outage` if the store fails."""
        return self.open_client()

    def open_client(self) -> "MlflowClient":
        """Open a client. The workspace's database is created or, after a backup, migrated."""
        from sensemble.platform.storage import mlflow_client

        if self.addresses.runs is None:
            mlflow_client.prepare_own(self.folder)
        elif self.addresses.server:
            mlflow_client.require_reachable(self.uri)
        elif revision := shared_revision(self.uri):
            mlflow_client.require_revision(revision, self.where)
        return mlflow_client.open_client(self.uri, self.where, bool(self.addresses.server))

    def require_reachable(self) -> None:
        """Check that the address leads to an MLflow store that accepts the credentials."""
        self.reader.experiment("any name")

    def is_claimed_elsewhere(self, run: Entry) -> bool:
        """Return whether someone whose locks are invisible here may be writing to the run."""
        return isinstance(self.locks, ClaimingLocks) and self.locks.is_claimed_elsewhere(run)

    def out_of_reach(self, run: Entry) -> Path | None:
        """Give a folder of the run or of its folds that lies on a disk which is not here.

        A shared store may record plain paths, which mean something on one machine only.
        """
        if self.addresses.runs is None or _local_folder(run) is None:
            return None
        children = (child for folds in run.fold_runs.values() for child in folds.values())
        entries = filter(None, [run, *map(self.reader.entry, children)])
        return next(filter(None, map(_unseen_folder, entries)), None)

    def require_in_reach(self, run: Entry) -> None:
        """Refuse a run whose files are on a disk that this machine cannot see."""
        if folder := self.out_of_reach(run):
            raise Outage(
                f"The files of '{run.name}' are in {folder}, which this machine cannot see. "
                + HOW_TO_REACH
            )

    def require_shared_files(self, experiment: str) -> None:
        """Refuse new runs whose files would land on this disk while the others' are elsewhere."""
        key = self.uri, experiment
        if self.addresses.runs is None or (key in _seen and not _unseen_folder(_seen[key])):
            return
        runs = [run for run in self.reader.survey(experiment, {}).values() if run.files]
        if visible := next((run for run in runs if not _unseen_folder(run)), None):
            _seen[key] = visible
        elif runs:
            self.require_in_reach(runs[0])

    def _reader(self, afresh: bool) -> Reader:
        """Read the workspace's database by SQL, or by MLflow's client if its schema is unknown."""
        file = self.folder.mlflow_db
        is_there = database_checks.require_usable(self.folder, file, afresh) == "ours"
        engine = connect_to_file(file)
        if not (is_known := is_there and revision_of(engine) in REVISIONS):
            self.open_client()  # it refuses a schema that the installed MLflow does not know
            is_known = revision_of(engine) in REVISIONS
        repair_paths(engine, self.folder)
        database_checks.remember(self.folder, file)
        return TableReader(engine, self.where) if is_known else self._client_reader()

    def _shared_reader(self, afresh: bool) -> Reader:
        """Read a database outside the workspace, which is never repaired or migrated."""
        if (revision := shared_revision(self.uri)) is None:
            if not afresh:
                raise SensembleError(
                    f"{self.where} is missing or empty, and it held this workspace's runs. Restore "
                    "it, or give its new address with `sensemble store ADDRESS --leave-runs`. To "
                    "start with an empty one, run `sensemble store --afresh`."
                )
            self.open_client()
            revision = shared_revision(self.uri)
        if revision in REVISIONS:
            return TableReader(connect(self.uri), self.where)
        return self._client_reader()

    def _client_reader(self) -> Reader:
        from sensemble.platform.storage.server_reader import ServerReader

        return ServerReader(self.client)


def _unseen_folder(entry: Entry) -> Path | None:
    folder = _local_folder(entry) if entry.files else None
    return folder if folder and not os.access(folder, os.R_OK | os.X_OK) else None


def shared_revision(uri: str) -> str | None:
    """Give the revision of a database outside the workspace, or None if it is missing or empty."""
    if (file := sqlite_file(uri)) and not file.exists():  # connecting would create it
        return None
    engine = connect(uri)
    with outages(uri):
        revision = revision_of(engine)
    engine.dispose()
    return revision


def run_lock(run_id: str) -> str:
    """Return the name of the lock that a run's writer holds."""
    return RUN_LOCK + run_id


def weights_lock(experiment: str) -> str:
    """Return the name of the lock that stops `gc` from freeing a member of a blend being saved."""
    return f"weights {experiment}"
