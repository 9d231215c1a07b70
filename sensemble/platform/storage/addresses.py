"""This module validates the addresses of external stores, and strips their credentials."""

import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from sensemble.core.errors import SECRET_PARAMETER, SensembleError, lacks_extra, redacted
from sensemble.platform.storage.databases import sqlite_uri
from sensemble.platform.storage.folder import Folder

RUNS, STUDIES = "MLFLOW_TRACKING_URI", "SENSEMBLE_STUDIES_URI"
_USUAL_PORTS = {"http": 80, "https": 443, "postgresql": 5432}


@dataclass(frozen=True)
class Addresses:
    """These are the URIs of the run and study stores. They may hold passwords.

    None stands for the database in the workspace folder.
    """

    runs: str | None = field(default=None, repr=False)
    studies: str | None = field(default=None, repr=False)

    @property
    def server(self) -> str | None:
        """This is the URI of the MLflow tracking server, or None if runs are in a database."""
        return self.runs if self.runs and _is_server(self.runs) else None

    @property
    def server_page(self) -> str | None:
        """This is the tracking server's URI without credentials, for links."""
        return self.server and without_credentials(self.server)

    def environment(self) -> dict[str, str]:
        """Return the variables that make a child process use the same stores and credentials."""
        return {RUNS: self.runs or "", STUDIES: self.studies or ""}

    def described(self, folder: Folder) -> str:
        """Say where runs and studies are kept, with passwords hidden."""
        runs, studies = self.runs or folder.mlflow_db, self.studies or folder.optuna_db
        return redacted(f"Runs are kept in {runs} and studies in {studies}")


def parse(folder: Folder, kind: str, uri: str, source: str) -> str | None:
    """Validate an address for `runs` or `studies`. Return None for the workspace's database.

    Errors say that the address came from `source`.
    """
    if re.search(r"://[^/].*\s", uri):  # where a password would seem to end
        raise SensembleError(f"Write each space in {source} as %20.")
    if kind == "studies":
        return _database(source, uri, folder.optuna_db, "postgresql://HOST/studies")
    if not _is_server(uri):
        return _database(source, uri, folder.mlflow_db, "http://HOST:5000")
    if re.search(r"://.*[/?#].*@", uri):  # part of the login would pass for the host
        raise SensembleError(f"Write each /, ? and # in the login of {source} as %2F, %3F and %23.")
    try:
        _location(uri)
    except ValueError:
        raise SensembleError(_not_an_address(source, uri, "http://HOST:5000")) from None
    return uri


def without_credentials(uri: str) -> str:
    """Remove secrets from an address so that it can be stored. A database's user name stays."""
    if _is_server(uri):
        return re.sub("://.*@", "://", uri).partition("?")[0].rstrip("/")
    url = make_url(uri)
    secrets = filter(SECRET_PARAMETER.fullmatch, url.query)
    return url._replace(password=None).difference_update_query(secrets).render_as_string()


def has_credentials(uri: str) -> bool:
    """Return whether an address holds anything that `without_credentials` would remove."""
    if _is_server(uri):
        return without_credentials(uri) != uri.rstrip("/")
    return make_url(without_credentials(uri)) != make_url(uri)


def is_same_store(first: str | None, second: str | None) -> bool:
    """Compare two validated addresses, ignoring their credentials, drivers and options."""
    return (first and _location(first)) == (second and _location(second))


def sqlite_file(uri: str) -> Path | None:
    """Return the file of a SQLite URI, or None for any other URI."""
    return Path(make_url(uri).database or "") if uri.startswith("sqlite") else None


def _location(uri: str) -> tuple[object, ...]:
    if _is_server(uri):
        parts = urlsplit(uri)
        port = parts.port or _USUAL_PORTS[parts.scheme]
        return parts.scheme, parts.hostname, port, parts.path.rstrip("/")
    url = make_url(uri)
    backend, host = url.get_backend_name(), url.query.get("host") or (url.host or "").lower()
    port_given = url.query.get("port") or url.port or _USUAL_PORTS.get(backend)
    return backend, host, str(port_given), url.query.get("dbname") or url.database


def _is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def _database(source: str, uri: str, local_file: Path, example: str) -> str | None:
    try:
        url = make_url(uri)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "sqlite"):
        raise SensembleError(_not_an_address(source, uri, example))
    if "@" in (url.host or ""):  # the rest of the password, which errors would then show
        raise SensembleError(f"Write each @ in the password of {source} as %40.")
    if url.get_backend_name() == "sqlite":
        if url.database in (None, "", ":memory:"):
            raise SensembleError(_not_an_address(source, uri, example))
        file = Path(url.database or "").resolve()  # the next command may start in another folder
        return None if file == local_file.resolve() else sqlite_uri(file)
    if find_spec("psycopg") is None:
        raise lacks_extra("PostgreSQL")
    return f"postgresql+psycopg:{uri.partition(':')[2]}" if "+" in url.drivername else uri


def _not_an_address(source: str, uri: str, example: str) -> str:
    shown = redacted(uri if "://" in uri else re.sub(".*@", "***@", uri))
    return f"{source} is '{shown}'. Set it to an address such as {example}, or leave it out."
