"""A background task runs a study or a training in a process that outlives its caller.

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
    """Describes a background study or training at the moment when it was read.

    It does not update itself. Call `Background.tasks` again for the current state.

    Attributes:
        folder: The folder of the task's files. `log.txt` in it has the task's output.
        title: What the task is, such as "Training conv1d".
        state: One of "running", "stopping", "finished", "stopped" and "failed".
        message: What the task is doing, or why it failed.
        share: How much of the current fit is done, from 0 to 1.
    """

    folder: Path
    title: str
    state: State
    message: str
    share: float

    @classmethod
    def read(cls, folder: Path) -> "BackgroundTask":
        """Read the current state of a task.

        Args:
            folder: The task's `folder`.

        Returns:
            The task as it stands. One whose process was killed has the state "failed".
        """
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
        """Whether the task was running or stopping when it was read."""
        return self.state in ("running", "stopping")

    def stop(self) -> None:
        """Ask the task to stop as Ctrl-C would, and return without waiting for it.

        Finished folds are kept, and launching the same task again resumes from them.
        """
        (self.folder / STOP).touch()

    def forget(self) -> None:
        """Delete the folder of a task that has ended, but keep its runs. An active task stays."""
        if not self.is_active:
            shutil.rmtree(self.folder, ignore_errors=True)


class Background:
    """Launches and lists the background tasks of one dataset. `Workspace.background` returns it.

    Args:
        workspace: The workspace's folder.
        data: The dataset's name.
        addresses: Where the workspace keeps its runs and studies.
    """

    def __init__(self, workspace: Path, data: str, addresses: Addresses) -> None:
        self._workspace, self._data, self._addresses = workspace, data, addresses
        self._folder = workspace / "tasks" / data

    def tasks(self) -> list[BackgroundTask]:
        """List the dataset's tasks, including those that have ended.

        Returns:
            The current state of each task, newest first.
        """
        started = sorted(self._folder.glob(f"*/{PROGRESS}"), reverse=True)
        return [BackgroundTask.read(file.parent) for file in started if _is_task(file.parent)]

    def search(self, study: str, **options: Any) -> BackgroundTask:
        """Start `Workspace.search` in a background process.

        Args:
            study: The name of a shipped study, or the path of a study file.
            **options: Keyword arguments of `Workspace.search`, such as `trials=30`. They are
                passed as JSON.

        Returns:
            The task, as soon as its process has started. Errors in the study show in its state.

        Raises:
            SensembleError: If this study is already running here, or the process did not start.
        """
        return self._launch(f"Study {study}", "search", study, options)

    def train(self, recipe: str, **options: Any) -> BackgroundTask:
        """Start `Workspace.train` in a background process.

        Args:
            recipe: The name of a shipped recipe or a saved run or blend, or the path of a file.
            **options: Keyword arguments of `Workspace.train`, such as `epochs=3`. They are passed
                as JSON.

        Returns:
            The task, as soon as its process has started. Errors in training show in its state.

        Raises:
            SensembleError: If this recipe is already running here, or the process did not start.
        """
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
    """Write a JSON file atomically, since another process may be reading."""
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, default=str), encoding="utf-8")


def _is_task(folder: Path) -> bool:
    """Tell a task's folder from the user's other files, which `forget` must never delete."""
    return folder.name.isdigit() and (folder / REQUEST).exists() and (folder / LOG).exists()


def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())
