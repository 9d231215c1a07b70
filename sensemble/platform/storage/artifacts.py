"""This module stores and fetches a run's files, on this machine or behind a tracking server."""

import logging
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from sensemble.core.checksums import DamagedFileError, checksum, current_checksum
from sensemble.core.errors import SensembleError, unknown
from sensemble.platform.storage.artifact_roots import lacks_package, local_folder
from sensemble.platform.storage.entries import Entry
from sensemble.platform.storage.folder import Folder, publish
from sensemble.platform.storage.outages import outages

_log = logging.getLogger(__name__)


class Artifacts:
    """This reads and writes runs' files, and verifies their checksums.

    It avoids MLflow's client, which caches where a run's files were before a move.
    """

    def __init__(self, folder: Folder, tracking_uri: str) -> None:
        self._folder, self._tracking_uri = folder, tracking_uri

    def store(self, entry: Entry, draft: Path) -> dict[str, str]:
        """Store the files in `draft` with the run, and return their checksums by path."""
        files = {
            file.relative_to(draft).as_posix(): file for file in draft.rglob("*") if file.is_file()
        }
        checksums = {name: checksum(file) for name, file in files.items()}
        if _local_folder(entry) is None:
            self._ask(entry.artifact_uri, "log_artifacts", str(draft))
        else:
            for name, file in files.items():
                publish(file, self._place(entry, name))
        return checksums

    def path(self, entry: Entry, part: str = "") -> Path:
        """Return the local path of a run's file or folder, after verifying its checksums."""
        for name, expected in entry.files.items():
            if f"{name}/".startswith(f"{part}/" if part else ""):
                place = self._place(entry, name)
                actual = current_checksum(place, self._folder.cache)
                if actual != expected and _local_folder(entry) is None:
                    actual = self._fetch(entry, name, place)
                require_checksum(entry.name, name, actual, expected)
        return self._place(entry, part)

    def names(self, entry: Entry) -> list[str]:
        """List all of a run's files, including those that other loggers wrote."""
        if (home := _local_folder(entry)) is not None:
            files = filter(Path.is_file, home.rglob("*"))
            return sorted(file.relative_to(home).as_posix() for file in files)
        names: list[str] = []
        folders: list[str | None] = [None]
        while folders:
            for artifact in self._ask(entry.artifact_uri, "list_artifacts", folders.pop()):
                (folders if artifact.is_dir else names).append(artifact.path)
        return sorted(names)

    def any_path(self, entry: Entry, part: str) -> Path:
        """Do as `path`, and also fetch other loggers' files, which have no checksum."""
        if part in entry.files:  # which spares a listing for each file of a pull
            return self.path(entry, part)
        names = self.names(entry)
        below = [name for name in {*names, *entry.files} if f"{name}/".startswith(f"{part}/")]
        if not below:
            raise SensembleError(unknown("artifact", part, names))
        if _local_folder(entry) is None:
            for name in set(below) - entry.files.keys():
                with self._folder.scratch() as scratch:
                    if self._download(entry, name, scratch / "file"):
                        publish(scratch / "file", self._place(entry, name))
        return self.path(entry, part)

    def damage(self, entry: Entry) -> dict[str, str]:
        """Map each damaged file to `missing` or `corrupt`. Remote files are downloaded again."""
        damaged = {}
        for name, expected in entry.files.items():
            if (local := _local_folder(entry)) is not None:
                actual = checksum(local / name) if (local / name).is_file() else None
            else:
                with self._folder.scratch() as scratch:
                    is_there = self._download(entry, name, scratch / "file")
                    actual = checksum(scratch / "file") if is_there else None
            if actual != expected:
                damaged[name] = "missing" if actual is None else "corrupt"
        return damaged

    def delete(self, entry: Entry, name: str) -> None:
        """Delete one of a run's files, and any cached copy."""
        if _local_folder(entry) is None:
            self._ask(entry.artifact_uri, "delete_artifacts", name)
        self._place(entry, name).unlink(missing_ok=True)

    def delete_all(self, uri: str, owner: str) -> None:
        """Delete the files of a run or logged model, if they are in a folder named after its id."""
        if not uri.endswith(f"/{owner}/artifacts"):
            return
        if (home := local_folder(uri)) is None:
            self._ask(uri, "delete_artifacts")
        for folder in (home and home.parent, self._folder.cache / owner):
            if folder and folder.exists():
                shutil.rmtree(folder)

    def _place(self, entry: Entry, name: str) -> Path:
        home = _local_folder(entry) or self._folder.cache / entry.run_id
        if ".." in (home / name).parts or not (home / name).is_relative_to(home):
            raise SensembleError(f"'{entry.name}' lists a file outside its folder: {name}")
        return home / name

    def _fetch(self, entry: Entry, name: str, place: Path) -> str | None:
        """Download a file and return its checksum. It is cached only if that is correct."""
        if place.exists():
            _log.warning("The cached %s is damaged, and is fetched again.", place)
        with self._folder.scratch() as scratch:
            if not self._download(entry, name, draft := scratch / "file"):
                return None
            if (actual := checksum(draft)) == entry.files[name]:
                publish(draft, place)
        return actual

    def _download(self, entry: Entry, name: str, file: Path) -> bool:
        uri, parent = entry.artifact_uri, name.rpartition("/")[0] or None
        if name not in [artifact.path for artifact in self._ask(uri, "list_artifacts", parent)]:
            return False
        Path(self._ask(uri, "download_artifacts", name, str(file.parent))).rename(file)
        return True

    def _ask(self, uri: str, method: str, *arguments: object) -> Any:
        """Call a method of MLflow's repository of the files at `uri`."""
        from mlflow.exceptions import MlflowException
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        from sensemble.platform.storage import lost_replies

        try:
            with outages(self._tracking_uri, MlflowException, OSError):
                repository = get_artifact_repository(uri, tracking_uri=self._tracking_uri)
                return lost_replies.whole(partial(getattr(repository, method), *arguments))
        except ImportError as error:
            raise lacks_package(uri, error) from error


def require_checksum(run: str, file: str, actual: str | None, expected: str) -> None:
    """Refuse a file whose checksum is not the expected one. `actual` is None if it is missing."""
    if actual is None:
        raise DamagedFileError(f"'{run}' has lost {file}. See `sensemble doctor`.")
    if actual != expected:
        raise DamagedFileError(
            f"'{run}' has a damaged {file}, which no longer matches its checksum. Restore it from "
            "a copy, or see `sensemble doctor` for how to make it again."
        )


def _local_folder(entry: Entry) -> Path | None:
    return local_folder(entry.artifact_uri)
