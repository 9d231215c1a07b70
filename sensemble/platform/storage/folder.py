"""This module lays out the workspace folder, and writes files into it atomically."""

import errno
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from sensemble.core.atomic import put_in_place, replacing
from sensemble.core.errors import SensembleError
from sensemble.core.hashing import fingerprint

FORMAT = 1
MARKER = "workspace.json"
_DRAFT_PREFIX = "sensemble-draft-"


class Folder:
    """A folder holds a workspace's paths. It creates nothing until something is stored."""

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
        self._marker = self.root / MARKER
        if self.root.is_file():
            raise SensembleError(f"The workspace must be a folder, and '{self.root}' is a file.")
        if (version := self.settings().get("format", FORMAT)) > FORMAT:
            raise SensembleError(
                f"'{self.root}' has format {version}, from a newer Sensemble than this one, which "
                f"reads format {FORMAT}. Upgrade to open it."
            )

    @property
    def is_workspace(self) -> bool:
        """A folder is a workspace once it has a `workspace.json`."""
        return self._marker.exists()

    def create(self) -> None:
        """Create the workspace if it does not exist yet."""
        self.datasets.mkdir(parents=True, exist_ok=True)
        if not self.is_workspace:
            with self.changing_settings():
                pass

    def settings(self) -> dict[str, Any]:
        """Read `workspace.json`, which is empty until the workspace is created."""
        try:
            settings = json.loads(self._marker.read_bytes())
            return settings | {"format": int(settings["format"])}
        except FileNotFoundError:
            return {}
        except (KeyError, TypeError, ValueError):
            raise SensembleError(
                f"{self._marker} is damaged, or is another program's. A workspace's says its "
                'format, such as {"format": 1}. Mend it, or choose another folder.'
            ) from None

    @contextmanager
    def changing_settings(self) -> Iterator[dict[str, Any]]:
        """Yield the settings, and save them afterwards. Other commands wait their turn."""
        with self.lock(MARKER):
            yield (settings := {"format": FORMAT} | self.settings())
            self.write(self._marker, json.dumps(settings, indent=2).encode())

    def write(self, file: Path, content: bytes) -> None:
        """Write a file atomically."""
        with self.scratch() as scratch:
            (scratch / file.name).write_bytes(content)
            publish(scratch / file.name, file)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yield a temporary folder on the same disk, so that a rename can publish its files."""
        self.drafts.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory("", _DRAFT_PREFIX, self.drafts, ignore_cleanup_errors=True) as name:
            yield Path(name)

    def scratch_folders(self) -> list[Path]:
        """List what `scratch` made and has not yet removed. The user may have a `drafts` too."""
        paths = self.drafts.glob(f"{_DRAFT_PREFIX}*")
        return [path for path in paths if re.fullmatch(rf"{_DRAFT_PREFIX}\w{{8}}", path.name)]

    def lock(self, subject: str) -> BaseFileLock:
        """Return a lock between processes, which the system releases if its holder dies."""
        return FileLock(self.root / "locks" / fingerprint(subject), thread_local=False)


def publish(draft: Path, place: Path) -> None:
    """Move a finished file or folder into place, whole or not at all."""
    place.parent.mkdir(parents=True, exist_ok=True)
    try:
        put_in_place(draft, place)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _copy_to_other_disk(draft, place)


def _copy_to_other_disk(draft: Path, place: Path) -> None:
    if draft.is_dir():
        with TemporaryDirectory(prefix=f".{_DRAFT_PREFIX}", dir=place.parent) as scratch:
            put_in_place(shutil.copytree(draft, Path(scratch) / place.name), place)
    else:
        with replacing(place) as copy:
            shutil.copyfile(draft, copy)


def is_held(lock: BaseFileLock) -> bool:
    """Return whether a lock is held. This takes it briefly, which may delay its next owner."""
    try:
        with lock.acquire(blocking=False):
            return False
    except Timeout:
        return True
