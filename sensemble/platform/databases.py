"""The workspace's SQLite files, which no kill or race may leave half made or half migrated."""

import atexit
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from weakref import WeakSet

from sqlalchemy import URL, Connection, Engine, create_engine, event

from sensemble.core.errors import SensembleError
from sensemble.platform.folder import Folder, publish
from sensemble.platform.outages import outages

_PATIENCE = 60
"""Seconds for which a writer waits for another."""
_engines = WeakSet[Engine]()
"""Those that have opened a SQLite file, MLflow's and Optuna's among them."""


@dataclass(frozen=True)
class Schema:
    """A library's tables."""

    library: str
    migrations: Path
    build: Callable[[str], Engine]
    """Creates the tables at an address, or brings them up to date."""

    @cached_property
    def revisions(self) -> list[str]:
        """Newest first."""
        from alembic.script import ScriptDirectory

        return [its.revision for its in ScriptDirectory(str(self.migrations)).walk_revisions()]


def prepare(folder: Folder, file: Path, schema: Schema) -> None:
    """Create or migrate the database, aside. Before a migration, a copy goes into `backups`."""
    with outages(file, OSError, sqlite3.Error):
        if file.exists() and _revision(file) == schema.revisions[0]:
            return
        folder.create()
        with folder.lock(file.name), folder.scratch() as scratch:
            draft = scratch / file.name
            if not file.exists():
                _build(draft, schema)
                publish(draft, file)
            elif (revision := _revision(file)) not in schema.revisions:
                raise SensembleError(
                    f"{file} was written by a newer {schema.library}. Upgrade that to open it."
                )
            elif revision != schema.revisions[0]:
                copy_database(file, draft)
                name = f"{file.stem}-{datetime.now():%Y%m%d-%H%M%S}-{revision}.db"
                publish(draft, folder.backups / name)
                copy_database(file, draft)
                _build(draft, schema)
                copy_database(draft, file)


def copy_database(source: Path | str, target: Path) -> None:
    """In one transaction, so that both may be in use."""
    with (
        closing(sqlite3.connect(source, _PATIENCE, uri=isinstance(source, str))) as old,
        closing(sqlite3.connect(target, _PATIENCE)) as new,
    ):
        old.backup(new)


def resting_state(file: Path) -> object:
    """Differs after any write. None just after one, as a coarse file time could hide the next."""
    found = [file.stat()]
    with suppress(FileNotFoundError):
        found.append(Path(f"{file}-wal").stat())
    written = [(its.st_ino, its.st_size, its.st_mtime) for its in found if its.st_size]
    return written if all(moment < time.time() - 3 for *_, moment in written) else None


def is_sound(file: Path) -> bool:
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(file, _PATIENCE)) as connection:
        return connection.execute("PRAGMA quick_check").fetchone() == ("ok",)
    return False


def sqlite_uri(path: Path) -> str:
    """Escaped, since a bare `?` or `%20` in the path would open another database."""
    return URL.create("sqlite", database=str(path)).render_as_string()


def engine_options(uri: str) -> dict[str, object]:
    if uri.startswith("sqlite"):
        return {"connect_args": {"timeout": _PATIENCE}}
    return {"pool_pre_ping": True}  # a connection does not outlast a laptop's sleep


def connect(uri: str) -> Engine:
    return create_engine(uri, **engine_options(uri))


@event.listens_for(Engine, "engine_connect")
def _remember_engine(connection: Connection) -> None:
    if connection.dialect.name == "sqlite":
        _engines.add(connection.engine)


@atexit.register
def _close_engines() -> None:
    """Closing merges the write-ahead log into its file, which must not wait for the collector."""
    for engine in list(_engines):
        engine.dispose()


def _revision(file: Path) -> str:
    with closing(sqlite3.connect(file, _PATIENCE)) as connection:
        return connection.execute("SELECT version_num FROM alembic_version").fetchone()[0]


def _build(file: Path, schema: Schema) -> None:
    engine = schema.build(sqlite_uri(file))
    with engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # readers never block the trainer
    engine.dispose()
