"""Studies and training in a process of their own, which outlives the one that asked for them.

A task is a folder of small files. Its process holds the lock for as long as it lives.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock

from sensemble.core.atomic import replacing
from sensemble.core.errors import SensembleError
from sensemble.platform.execution.processes import detached
from sensemble.platform.storage.addresses import Addresses
from sensemble.platform.storage.folder import is_held

REQUEST, LOCK, LOG, PROGRESS, STOP, OUTCOME = (
    "request.json",
    "lock",
    "log.txt",
    "progress.json",
    "stop",
    "outcome.json",
)
State = Literal["running", "stopping", "finished", "stopped", "failed"]
_SECONDS_TO_START = 30


@dataclass(frozen=True)
class BackgroundTask:
    folder: Path
    title: str
    state: State
    message: str
    """What it is doing, or why it failed."""
    share: float
    """Of the fit that it is in."""

    @classmethod
    def read(cls, folder: Path) -> "BackgroundTask":
        title = _read(folder / REQUEST)["title"]
        if is_held(FileLock(folder / LOCK)):
            progress = _read(folder / PROGRESS)
            state: State = "stopping" if (folder / STOP).exists() else "running"
            return cls(folder, title, state, progress["message"], progress["share"])
        if (folder / OUTCOME).exists():
            return cls(folder, title, **_read(folder / OUTCOME), share=1.0)
        return cls(folder, title, "failed", "Its process was killed. Launch it again to go on.", 0)

    @property
    def is_active(self) -> bool:
        return self.state in ("running", "stopping")

    def stop(self) -> None:
        """As Ctrl-C would. Finished folds stay, and launching it again goes on from there."""
        (self.folder / STOP).touch()

    def forget(self) -> None:
        """Delete the note of a task that has ended. Its runs stay."""
        if not self.is_active:
            shutil.rmtree(self.folder, ignore_errors=True)


class Background:
    """The background tasks of one dataset."""

    def __init__(self, workspace: Path, data: str, addresses: Addresses) -> None:
        self._workspace, self._data, self._addresses = workspace, data, addresses
        self._folder = workspace / "tasks" / data

    def tasks(self) -> list[BackgroundTask]:
        """Newest first."""
        started = sorted(self._folder.glob(f"*/{PROGRESS}"), reverse=True)
        return [BackgroundTask.read(file.parent) for file in started if _is_task(file.parent)]

    def search(self, study: str, **options: Any) -> BackgroundTask:
        """`Workspace.search`, with options that JSON can hold."""
        return self._launch(f"Study {study}", "search", study, options)

    def train(self, recipe: str, **options: Any) -> BackgroundTask:
        """`Workspace.train`, likewise."""
        return self._launch(f"Training {recipe}", "train", recipe, options)

    def _launch(
        self, title: str, method: str, what: str, options: Mapping[str, Any]
    ) -> BackgroundTask:
        if any(task.title == title and task.is_active for task in self.tasks()):
            raise SensembleError(f"{title} is running already.")
        folder = self._folder / str(time.time_ns())
        folder.mkdir(parents=True)
        call = {"method": method, "arguments": [what, self._data], "options": options}
        write(folder / REQUEST, {"title": title, "workspace": str(self._workspace), **call})
        with (folder / LOG).open("wb") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sensemble.cli.background_worker", str(folder)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | self._addresses.environment() | {"PYTHONIOENCODING": "utf-8"},
                **detached(outlives_terminal=True),
            )
        deadline = time.monotonic() + _SECONDS_TO_START
        while not (folder / PROGRESS).exists():
            if process.poll() is not None or time.monotonic() > deadline:
                raise SensembleError(f"{title} did not start. See {folder / LOG}.")
            time.sleep(0.05)
        return BackgroundTask.read(folder)


def write(path: Path, content: Mapping[str, Any]) -> None:
    """Whole or not at all, since another process may be reading."""
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, default=str), encoding="utf-8")


def _is_task(folder: Path) -> bool:
    """The user may have a `tasks` folder too, which `forget` must not reach."""
    return folder.name.isdigit() and (folder / REQUEST).exists() and (folder / LOG).exists()


def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())
