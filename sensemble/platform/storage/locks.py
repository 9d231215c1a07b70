"""Locks between commands are released when their holder dies, which reveals dead runs."""

import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from threading import Lock

from filelock import Timeout
from sqlalchemy import Connection, NullPool, create_engine, text

from sensemble.core.errors import Outage
from sensemble.core.hashing import fingerprint
from sensemble.platform.storage.folder import Folder, is_held
from sensemble.platform.storage.outages import outages

Release = Callable[[], object]
Waiting = Callable[[float], None]
"""This callback is repeatedly given the seconds waited so far, and may raise to give up."""


class Locks(ABC):
    """This is the interface of named locks that hold between processes."""

    scope: str
    """The scope is the same for all the commands that see each other's locks."""

    @contextmanager
    def holding(self, subject: str, waiting: Waiting = lambda seconds: None) -> Iterator[None]:
        """Wait for the lock named `subject`, and hold it for the block."""
        began = time.monotonic()
        while (release := self._take(subject)) is None:
            waiting(waited := time.monotonic() - began)
            time.sleep(min(0.01 + waited / 10, 0.5))
        try:
            yield
        finally:
            release()

    @abstractmethod
    def is_held(self, subject: str) -> bool:
        """Return whether any process holds the lock named `subject`."""

    @abstractmethod
    def _take(self, subject: str) -> Release | None: ...


class FileLocks(Locks):
    """These locks are files in the workspace folder."""

    def __init__(self, folder: Folder, guards_own_store: bool = True) -> None:
        self._folder, place = folder, (socket.gethostname(), str(folder.root))
        self.scope = "workspace" if guards_own_store else fingerprint(place)

    def is_held(self, subject: str) -> bool:
        return is_held(self._folder.lock(subject))

    def _take(self, subject: str) -> Release | None:
        lock = self._folder.lock(subject)
        with outages(self._folder.root, OSError), suppress(Timeout):
            lock.acquire(blocking=False)
            return lock.release
        return None


class PostgresLocks(Locks):
    """These PostgreSQL advisory locks hold between machines, on one connection per process."""

    scope = "postgresql"
    # The server then frees the locks of a machine that vanished after two minutes, not two hours.
    _KEEPALIVE = "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10"
    _TAKE = "SELECT pg_try_advisory_lock(:key)"
    _IS_HELD = """
        SELECT count(*) > 0 FROM pg_locks
        WHERE locktype = 'advisory' AND (classid::bigint << 32 | objid::bigint) = :key
    """

    def __init__(self, uri: str) -> None:
        self._uri, self._turn = uri, Lock()
        self._engine = create_engine(uri, poolclass=NullPool, isolation_level="AUTOCOMMIT")
        self._connection: Connection | None = None
        self._held: set[str] = set()  # a connection could take its own lock again

    def is_held(self, subject: str) -> bool:
        with self._turn:
            return self._ask(self._IS_HELD, subject)

    def _take(self, subject: str) -> Release | None:
        with self._turn:
            if subject in self._held or not self._ask(self._TAKE, subject):
                return None
            self._held.add(subject)
        return partial(self._release, subject)

    def _release(self, subject: str) -> None:
        with self._turn, suppress(Outage):  # a broken connection holds no lock
            self._held.remove(subject)
            self._ask("SELECT pg_advisory_unlock(:key)", subject)

    def _ask(self, query: str, subject: str) -> bool:
        with outages(self._uri):
            connection, self._connection = self._connection, None  # kept only if it answers
            if connection is None:
                connection = self._engine.connect()
                connection.exec_driver_sql(self._KEEPALIVE)
                if not all(_answer(connection, self._TAKE, held) for held in self._held):
                    connection.close()
                    raise Outage("Another command took over while the database was out of reach.")
            answer = _answer(connection, query, subject)
        self._connection = connection
        return answer


def _answer(connection: Connection, query: str, subject: str) -> bool:
    return bool(connection.scalar(text(query), {"key": int(fingerprint(subject)[:15], 16)}))


_postgres_locks = cache(PostgresLocks)


def locks_for(folder: Folder, store: str | None, studies: str | None) -> Locks:
    """Choose the locks for a store: PostgreSQL's if it is shared and they exist, else files."""
    if store is not None and studies is not None and studies.startswith("postgresql"):
        return _postgres_locks(studies)
    return FileLocks(folder, guards_own_store=store is None)
