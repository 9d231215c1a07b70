"""A run's files, whether they lie on this machine or behind a tracking server."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

from sensemble.core.errors import SensembleError
from sensemble.platform.entries import Entry
from sensemble.platform.folder import Folder, publish
from sensemble.platform.outages import outages


class Artifacts:
    """Not through MLflow's client, which remembers where a run's files were before a move."""

    def __init__(self, folder: Folder, tracking_uri: str) -> None:
        self._folder, self._tracking_uri = folder, tracking_uri

    def store(self, entry: Entry, draft: Path) -> dict[str, str]:
        """Make the files in `draft` the run's, and give each one's path and checksum."""
        files = {
            its.relative_to(draft).as_posix(): its for its in draft.rglob("*") if its.is_file()
        }
        checksums = {name: checksum(file) for name, file in files.items()}
        if _local_folder(entry) is None:
            with self._remote(entry) as repository:
                repository.log_artifacts(str(draft))
        else:
            for name, file in files.items():
                publish(file, self._place(entry, name))
        return checksums

    def path(self, entry: Entry, part: str = "") -> Path:
        """A file or folder of the run's, or all of it. From a server, it is fetched once."""
        for name in entry.files:
            if f"{name}/".startswith(f"{part}/" if part else ""):
                place = self._place(entry, name)
                if not place.exists() and not self._fetch(entry, name, place):
                    raise SensembleError(f"'{entry.name}' has lost {name}. See `sensemble doctor`.")
        return self._place(entry, part)

    def damage(self, entry: Entry) -> dict[str, str]:
        """The run's files that are `missing` or `corrupt`. A server's are fetched anew to tell."""
        found = {}
        for name, expected in entry.files.items():
            if (local := _local_folder(entry)) is not None:
                actual = checksum(local / name) if (local / name).is_file() else None
            else:
                with self._folder.scratch() as scratch:
                    is_there = self._download(entry, name, scratch / "file")
                    actual = checksum(scratch / "file") if is_there else None
            if actual != expected:
                found[name] = "missing" if actual is None else "corrupt"
        return found

    def delete(self, entry: Entry, name: str) -> None:
        if _local_folder(entry) is None:
            with self._remote(entry) as repository:
                repository.delete_artifacts(name)
        self._place(entry, name).unlink(missing_ok=True)

    def _place(self, entry: Entry, name: str) -> Path:
        home = _local_folder(entry) or self._folder.cache / entry.run_id
        if ".." in (home / name).parts or not (home / name).is_relative_to(home):
            raise SensembleError(f"'{entry.name}' lists a file outside its folder: {name}")
        return home / name

    def _fetch(self, entry: Entry, name: str, place: Path) -> bool:
        if _local_folder(entry) is not None:
            return False
        with self._folder.scratch() as scratch:
            draft = scratch / "file"
            if (
                is_whole := self._download(entry, name, draft)
                and checksum(draft) == entry.files[name]
            ):
                publish(draft, place)
        return is_whole

    def _download(self, entry: Entry, name: str, file: Path) -> bool:
        with self._remote(entry) as repository:
            parent = name.rpartition("/")[0] or None
            if name not in [its.path for its in repository.list_artifacts(parent)]:
                return False
            Path(repository.download_artifacts(name, str(file.parent))).rename(file)
        return True

    @contextmanager
    def _remote(self, entry: Entry) -> Iterator[Any]:
        from mlflow.exceptions import MlflowException
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        with outages(self._tracking_uri, MlflowException, OSError):
            yield get_artifact_repository(entry.artifact_uri, tracking_uri=self._tracking_uri)


def checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:16]


def _local_folder(entry: Entry) -> Path | None:
    uri = urlparse(entry.artifact_uri)
    return Path(url2pathname(uri.path)) if uri.scheme in ("file", "") else None
