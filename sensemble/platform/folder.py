"""The workspace folder: where things are kept in it, and the locks that let commands share it."""

import json
import os
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from sqlalchemy import URL

from sensemble.core.errors import SensembleError
from sensemble.core.hashing import fingerprint

FORMAT = 1


class Folder:
    """Nothing is created until something is stored."""

    def __init__(self, path: str | Path | None = None) -> None:
        path = path or os.environ.get("SENSEMBLE_WORKSPACE") or "mlruns"
        self.root = Path(path).expanduser().resolve()
        self.datasets = self.root / "datasets"
        self.artifacts = self.root / "artifacts"
        self.mlflow_db = self.root / "mlflow.db"
        self.optuna_db = self.root / "optuna.db"
        self._marker = self.root / "workspace.json"
        if self.root.is_file():
            raise SensembleError(f"The workspace must be a folder, and '{self.root}' is a file.")
        if self._marker.exists() and json.loads(self._marker.read_bytes())["format"] > FORMAT:
            raise SensembleError(
                f"'{self.root}' was written by a newer Sensemble. Upgrade to open it."
            )

    def create(self) -> None:
        self.datasets.mkdir(parents=True, exist_ok=True)
        with self.lock("workspace"):
            if not self._marker.exists():
                draft = self._marker.with_suffix(".draft")
                draft.write_text(json.dumps({"format": FORMAT}), encoding="utf-8")
                draft.replace(self._marker)

    def lock(self, *subject: str) -> BaseFileLock:
        """A lock between processes, which the system releases if its holder dies."""
        return FileLock(self.root / "locks" / fingerprint(*subject))


def sqlite_uri(path: Path) -> str:
    """Escaped, since a bare `?` or `%20` in the path would open another database."""
    return URL.create("sqlite", database=str(path)).render_as_string()


def is_held(lock: BaseFileLock) -> bool:
    """It takes the lock for a moment to find out, so its true owner must wait that long."""
    try:
        with lock.acquire(blocking=False):
            return False
    except Timeout:
        return True
