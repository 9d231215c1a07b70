"""This module creates and migrates SQLite files so that no kill or race leaves one half done."""

import atexit
import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from weakref import WeakSet

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect

from sensemble.core.errors import SensembleError
from sensemble.platform.storage.folder import Folder, publish
from sensemble.platform.storage.outages import outages

_PATIENCE = 60
"""A writer waits this many seconds for another."""
_REVISION = "SELECT version_num FROM alembic_version"
_engines = WeakSet[Engine]()
"""These engines have opened a SQLite file. They include MLflow's and Optuna's."""


@dataclass(frozen=True)
class DatabaseSchema:
    """A schema describes how to create and migrate the tables of MLflow or Optuna."""

    library: str
    migrations: Path
    build: Callable[[str], Engine]
    """This function creates the tables at a URI, or migrates them."""

    @cached_property
    def revisions(self) -> list[str]:
        """The schema's Alembic revisions are listed newest first."""
        from alembic.script import ScriptDirectory

        return [
            script.revision for script in ScriptDirectory(str(self.migrations)).walk_revisions()
        ]


def prepare(folder: Folder, file: Path, schema: DatabaseSchema) -> None:
    """Create or migrate a database by way of a draft, with a backup before any migration."""
    with outages(file, OSError, sqlite3.Error):
        if has_content(file) and _revision(file) == schema.revisions[0]:
            return
        folder.create()
        with folder.lock(file.name), folder.scratch() as scratch:
            draft = scratch / file.name
            if not has_content(file):
                _build(draft, schema)
                publish(draft, file)
            elif (revision := _revision(file)) not in schema.revisions:
                raise SensembleError(
                    f"{file} was written by a newer {schema.library}. Upgrade that to open it."
                )
            elif revision != schema.revisions[0]:
                back_up(folder, file, revision)
                copy_database(file, draft)
                _build(draft, schema)
                copy_database(draft, file)


def has_content(file: Path) -> bool:
    """Return whether a file exists and is not empty."""
    return file.exists() and file.stat().st_size > 0


def back_up(folder: Folder, file: Path, occasion: str) -> None:
    """Copy a database into `backups`, with the time and `occasion` in its name."""
    with folder.scratch() as scratch:
        copy_database(file, scratch / file.name)
        publish(scratch / file.name, backup_path(folder, file, occasion))


def backup_path(folder: Folder, file: Path, occasion: str) -> Path:
    """Return a path in `backups` that is named for the time and the occasion."""
    return folder.backups / f"{file.stem}-{datetime.now():%Y%m%d-%H%M%S}-{occasion}.db"


def read_only_uri(file: Path) -> str:
    """Return an address by which sqlite3 reads a database without writing beside it."""
    in_use = Path(f"{file}-wal").exists()  # or else a reader would create that file
    return f"{file.as_uri()}?{'mode=ro' if in_use else 'immutable=1'}"


def copy_database(source: Path | str, target: Path) -> None:
    """Copy a database in one transaction, so that both ends may be in use."""
    with (
        closing(sqlite3.connect(source, _PATIENCE, uri=isinstance(source, str))) as old,
        closing(sqlite3.connect(target, _PATIENCE)) as new,
    ):
        old.backup(new)


def resting_state(file: Path) -> object:
    """Return a value that changes with every write to the database.

    It is None just after a write, because a coarse file time could hide the next one.
    """
    stats = [file.stat()]
    with suppress(FileNotFoundError):
        stats.append(Path(f"{file}-wal").stat())
    written = [(stat.st_ino, stat.st_size, stat.st_mtime) for stat in stats if stat.st_size]
    return written if all(moment < time.time() - 3 for *_, moment in written) else None


def is_sound(file: Path) -> bool:
    """Return whether a database passes SQLite's integrity check."""
    with suppress(sqlite3.DatabaseError), reading(file) as connection:
        return connection.execute("PRAGMA quick_check").fetchone() == ("ok",)
    return False


def reading(file: Path) -> closing[sqlite3.Connection]:
    """Open a database that exists, even in a read-only folder."""
    mode = "immutable=1" if _is_frozen(file) else "mode=rw"  # `ro` would leave a log behind
    return closing(sqlite3.connect(f"{file.as_uri()}?{mode}", _PATIENCE, uri=True))


def connect_to_file(file: Path) -> Engine:
    """Make an engine for one of the workspace's databases, even in a read-only folder."""
    if not _is_frozen(file):
        return connect(sqlite_uri(file))
    options = {"immutable": "1", "uri": "true"}
    return create_engine(URL.create("sqlite", database=file.as_uri(), query=options))


def _is_frozen(file: Path) -> bool:
    """Detect a read-only folder, where SQLite cannot create the log that it needs to read."""
    is_read_only = file.exists() and not os.access(file.parent, os.W_OK)
    return is_read_only and not Path(f"{file}-wal").exists()


def revision_of(engine: Engine) -> str | None:
    """Give the revision of a database's schema, or None if it has no tables yet."""
    with engine.connect() as connection:
        if not inspect(connection).has_table("alembic_version"):
            return None
        return connection.exec_driver_sql(_REVISION).scalar()


def sqlite_uri(path: Path) -> str:
    """Return a file's URI, escaped because a bare `?` or `%20` would open another database."""
    return URL.create("sqlite", database=str(path)).render_as_string()


def engine_options(uri: str) -> dict[str, object]:
    """Return SQLAlchemy's options for this kind of database."""
    if uri.startswith("sqlite"):
        return {"connect_args": {"timeout": _PATIENCE}}
    return {"pool_pre_ping": True}  # a connection does not outlast a laptop's sleep


def connect(uri: str) -> Engine:
    """Make an engine for a SQLite or PostgreSQL URI."""
    return create_engine(uri, **engine_options(uri))


@event.listens_for(Engine, "engine_connect")
def _remember_engine(connection: Connection) -> None:
    if connection.dialect.name == "sqlite":
        _engines.add(connection.engine)


@atexit.register
def close_engines() -> None:
    """Closing merges the write-ahead log into its file, which must not wait for the collector."""
    for engine in list(_engines):
        engine.dispose()


def _revision(file: Path) -> str:
    with reading(file) as connection:
        return connection.execute(_REVISION).fetchone()[0]


def _build(file: Path, schema: DatabaseSchema) -> None:
    engine = schema.build(sqlite_uri(file))
    with engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # readers never block the trainer
    engine.dispose()
