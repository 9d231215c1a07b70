"""The workspace folder: where things are kept in it, and how they get there whole."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import BaseFileLock, FileLock, Timeout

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
        self.checkpoints = self.root / "checkpoints"
        self.backups = self.root / "backups"
        self.cache = self.root / "cache"
        self.drafts = self.root / "drafts"
        self.mlflow_db = self.root / "mlflow.db"
        self.optuna_db = self.root / "optuna.db"
        self._marker = self.root / "workspace.json"
        if self.root.is_file():
            raise SensembleError(f"The workspace must be a folder, and '{self.root}' is a file.")
        if self._marker.exists() and (found := self._format()) > FORMAT:
            raise SensembleError(
                f"'{self.root}' has format {found}, from a newer Sensemble than this one, which "
                f"reads format {FORMAT}. Upgrade to open it."
            )

    def create(self) -> None:
        self.datasets.mkdir(parents=True, exist_ok=True)
        if not self._marker.exists():
            self.write(self._marker, json.dumps({"format": FORMAT}).encode())

    def write(self, file: Path, content: bytes) -> None:
        with self.scratch() as scratch:
            (scratch / file.name).write_bytes(content)
            publish(scratch / file.name, file)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder on the same disk, so that a rename can put its files in place."""
        self.drafts.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.drafts, ignore_cleanup_errors=True) as name:
            yield Path(name)

    def lock(self, subject: str) -> BaseFileLock:
        """A lock between processes, which the system releases if its holder dies."""
        return FileLock(self.root / "locks" / fingerprint(subject), thread_local=False)

    def _format(self) -> int:
        try:
            return int(json.loads(self._marker.read_bytes())["format"])
        except (KeyError, TypeError, ValueError):
            raise SensembleError(
                f'{self._marker} is damaged. It must say the format, such as {{"format": 1}}.'
            ) from None


def publish(draft: Path, place: Path) -> None:
    """Move a file or a folder into place, so that not even a power cut leaves half of it."""
    for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
        with file.open("rb+") as content:
            os.fsync(content.fileno())
    place.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(draft, place)


def is_held(lock: BaseFileLock) -> bool:
    """It takes the lock for a moment to find out, so its true owner must wait that long."""
    try:
        with lock.acquire(blocking=False):
            return False
    except Timeout:
        return True
