"""The settings that send runs and studies elsewhere than into the workspace."""

import os
import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from sensemble.core.errors import SensembleError, lacks_extra, redacted
from sensemble.platform.folder import Folder

RUNS, STUDIES = "MLFLOW_TRACKING_URI", "SENSEMBLE_STUDIES_URI"


@dataclass(frozen=True)
class Addresses:
    """None stands for the workspace's own database. They may hold passwords."""

    runs: str | None = field(default=None, repr=False)
    studies: str | None = field(default=None, repr=False)

    @classmethod
    def from_environment(cls, folder: Folder) -> Self:
        runs, studies = (os.environ.get(name, "").strip() or None for name in (RUNS, STUDIES))
        for setting, uri in {RUNS: runs, STUDIES: studies}.items():
            if re.search(r"://[^/].*\s", uri or ""):  # where a password would seem to end
                raise SensembleError(f"Write each space in {setting} as %20.")
        if runs and not _is_server(runs):
            runs = _database(RUNS, runs, folder.mlflow_db, "http://HOST:5000")
        if studies:
            studies = _database(STUDIES, studies, folder.optuna_db, "postgresql://HOST/studies")
        return cls(runs, studies)

    @property
    def server(self) -> str | None:
        return self.runs if self.runs and _is_server(self.runs) else None

    @property
    def server_page(self) -> str | None:
        """The server's address, without a login."""
        return self.server and re.sub("://.*@", "://", self.server).rstrip("/")

    def described(self, folder: Folder) -> str:
        runs, studies = self.runs or folder.mlflow_db, self.studies or folder.optuna_db
        return redacted(f"Runs are kept in {runs} and studies in {studies}")


def _is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def _database(setting: str, uri: str, own: Path, example: str) -> str | None:
    try:
        url = make_url(uri)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "sqlite"):
        raise SensembleError(
            f"{setting} is '{redacted(uri)}'. Set it to an address such as {example}, or unset it "
            "to use the workspace."
        )
    if "@" in (url.host or ""):  # the rest of the password, which errors would then show
        raise SensembleError(f"Write each @ in the password of {setting} as %40.")
    if url.get_backend_name() == "sqlite":
        return None if Path(url.database or "").resolve() == own else uri
    if find_spec("psycopg") is None:
        raise lacks_extra("PostgreSQL")
    return f"postgresql+psycopg:{uri.partition(':')[2]}" if "+" in url.drivername else uri
