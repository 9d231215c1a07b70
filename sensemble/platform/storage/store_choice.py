"""A workspace uses the stores that it has recorded, or else those that the environment names."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress

from sqlalchemy import inspect

from sensemble.core.errors import SensembleError, redacted
from sensemble.core.progress import Progress
from sensemble.platform.storage import database_checks
from sensemble.platform.storage.addresses import (
    RUNS,
    STUDIES,
    Addresses,
    has_credentials,
    is_same_store,
    parse,
    sqlite_file,
    without_credentials,
)
from sensemble.platform.storage.databases import connect
from sensemble.platform.storage.folder import MARKER, Folder
from sensemble.platform.storage.outages import outages
from sensemble.platform.storage.store import Store

_VARIABLES = {"runs": RUNS, "studies": STUDIES}


class StoreChoice:
    """This decides and records which stores a workspace uses for runs and for studies.

    Environment variables choose a store once. After that they only supply its credentials.
    """

    def __init__(self, folder: Folder, progress: Progress) -> None:
        self.folder, self._progress = folder, progress
        self._files = {"runs": folder.mlflow_db, "studies": folder.optuna_db}
        given = {kind: os.environ.get(name, "").strip() for kind, name in _VARIABLES.items()}
        shell = _tracking_uri_of_shell(given["runs"])
        self._logins = {
            "runs": self._valid("runs", given["runs"], shell),
            "studies": self._valid("studies", given["studies"]),
        }
        """These addresses include credentials, so they are never stored."""
        self._proposed: dict[str, str | None] = dict.fromkeys(_VARIABLES)
        """These addresses are used until a store is recorded."""
        recorded = folder.settings()
        self.had_local_runs = "runs" not in recorded and self._has_local_runs()
        """Whether this is the first opening of a workspace that has runs in its own database."""
        if "runs" not in recorded:
            self._proposed["runs"] = self._first_for_runs(shell)
        if "studies" not in recorded and given["studies"]:
            self._proposed["studies"] = parse(folder, "studies", given["studies"], STUDIES)
        if not folder.is_workspace and self._proposed["runs"] is None:
            database_checks.require_usable(folder, folder.mlflow_db, afresh=True)
        for kind, uri in given.items():
            if uri:
                self._warn_if_overruled(kind, uri, (self._proposed | recorded)[kind])
        self.settle()

    @property
    def addresses(self) -> Addresses:
        """The addresses are reread each time, since another command may have moved the stores."""
        return Addresses(self.address("runs"), self.address("studies"))

    def address(self, kind: str) -> str | None:
        """Return the address for `runs` or `studies`, or None for the workspace's database."""
        if kind not in (recorded := self.folder.settings()):
            return self._proposed[kind]
        if recorded[kind] is None:
            return None
        source = f"'{kind}' in {MARKER}"
        return self.with_login(kind, parse(self.folder, kind, str(recorded[kind]), source))

    def open(self) -> Store:
        """Open the store of runs, creating the workspace if necessary."""
        addresses, is_first = self.addresses, "runs" not in self.folder.settings()
        store = Store(self.folder, addresses, afresh=is_first and addresses.runs is not None)
        if not self.folder.is_workspace:
            self.folder.create()
        self.settle()
        return store

    def settle(self) -> None:
        """Record each unrecorded store that responds. Any error surfaces when it is used."""
        if not (recorded := self.folder.settings()):
            return
        for kind in [kind for kind in _VARIABLES if kind not in recorded]:
            with suppress(SensembleError, OSError):  # the workspace may be read-only too
                self._settle(kind, self._proposed[kind])

    def record(self, stores: Mapping[str, str | None]) -> None:
        """Use these stores for `runs` or `studies` from now on."""
        self.folder.create()
        self.had_local_runs = self.had_local_runs and "runs" not in stores
        with self.folder.changing_settings() as settings:
            for kind, uri in stores.items():
                settings[kind] = uri and without_credentials(uri)
                self._logins[kind][:0] = [uri] if uri else []

    def with_login(self, kind: str, uri: str | None) -> str | None:
        """Give an address the credentials that the environment has for it, if it has none."""
        if uri is None or has_credentials(uri):
            return uri
        return next((login for login in self._logins[kind] if is_same_store(login, uri)), uri)

    def _settle(self, kind: str, uri: str | None) -> None:
        file = self._files[kind]
        if uri is not None:
            require_reachable(self.folder, kind, uri)
        elif (state := database_checks.state(self.folder, file)) == "lost":
            return  # they may be in a database whose variable was forgotten
        elif state == "ours":
            database_checks.remember(self.folder, file)
        with self.folder.changing_settings() as settings:
            settings.setdefault(kind, uri and without_credentials(uri))
        if kind == "runs" and uri and self.had_local_runs:
            self._progress.note(
                f"This workspace now keeps its runs in {without_credentials(uri)}. To add those "
                f"in {file}, run `sensemble pull {self.folder.root}`."
            )

    def _first_for_runs(self, shell: str) -> str | None:
        """Choose the store of a workspace that has none on record."""
        candidates = [parse(self.folder, "runs", shell, RUNS)] if shell else []
        # An older workspace without a database kept its runs wherever the variable said.
        kept_elsewhere = self.folder.is_workspace and not self.had_local_runs
        if kept_elsewhere:
            candidates = [*self._logins["runs"], *candidates]
        has_shared = kept_elsewhere and database_checks.has_run_files(self.folder)
        return next(
            (uri for uri in candidates if uri and (has_shared or not is_in_a_workspace(uri))), None
        )

    def _has_local_runs(self) -> bool:
        with suppress(SensembleError):
            return database_checks.state(self.folder, self.folder.mlflow_db) == "ours"
        return True  # in a corrupt database

    def _valid(self, kind: str, *uris: str) -> list[str]:
        valid = []
        for uri in filter(None, uris):
            with suppress(SensembleError):
                valid.append(parse(self.folder, kind, uri, _VARIABLES[kind]))
        return list(filter(None, valid))

    def _warn_if_overruled(self, kind: str, given: str, used: str | None) -> None:
        variable = _VARIABLES[kind]
        try:
            uri = parse(self.folder, kind, given, variable)
        except SensembleError as error:
            advice = str(error)
        else:
            if is_same_store(uri, used):
                return
            address = "local" if uri is None else without_credentials(uri)
            option = "--studies " if kind == "studies" else ""
            advice = f"To move them, run `sensemble store {option}{address}`."
            if uri and is_in_a_workspace(uri):
                advice = f"It names another workspace's database, {sqlite_file(uri)}."
        self._progress.warn(
            redacted(
                f"{variable} is ignored: the workspace '{self.folder.root}' keeps its {kind} in "
                f"{used or self._files[kind].name}. {advice}"
            )
        )


def require_reachable(folder: Folder, kind: str, uri: str) -> None:
    """Check that an address leads to a store for `runs` or `studies`."""
    if kind == "runs":
        Store(folder, Addresses(uri), afresh=True).require_reachable()
        return
    engine = connect(uri)
    with outages(uri):
        if inspect(engine).has_table("runs"):  # both would own `alembic_version`
            raise SensembleError(f"{redacted(uri)} is MLflow's database. Give studies their own.")
    engine.dispose()


def is_in_a_workspace(uri: str) -> bool:
    """Return whether this is a workspace's database of runs, which no other may write to."""
    file = sqlite_file(uri)
    return file is not None and file.name == "mlflow.db" and file.with_name(MARKER).exists()


def _tracking_uri_of_shell(current: str) -> str:
    """Give the variable as it was before any `mlflow.set_tracking_uri`, which overwrites it."""
    tracking = sys.modules.get("mlflow.tracking._tracking_service.utils")
    if current != getattr(tracking, "_tracking_uri", None):
        return current
    if sys.platform != "win32":  # which keeps no copy of the environment that a process began with
        import psutil

        with suppress(psutil.Error):
            return psutil.Process().environ().get(RUNS, "").strip()
    return ""
