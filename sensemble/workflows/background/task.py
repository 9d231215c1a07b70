"""A task is a folder of small files. Its process holds the lock for as long as it lives."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock

from sensemble.core.atomic import replacing
from sensemble.platform.storage.folder import Folder, is_held
from sensemble.workflows.background.request import Request

REQUEST, LOCK, LOG, PROGRESS, BEGUN, STOP, OUTCOME = (
    "request.json",
    "lock",
    "log.txt",
    "progress.json",
    "begun.json",
    "stop",
    "outcome.json",
)
State = Literal["running", "stopping", "finished", "stopped", "failed"]


@dataclass
class Begun:
    """Records what a task has begun. A task that resumes another starts from the other's record."""

    files: str | None = None
    """The fingerprint of its study or recipe."""
    study: str | None = None
    unfinished_runs: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path) -> "Begun":
        return cls(**_read(folder / BEGUN)) if (folder / BEGUN).exists() else cls()


@dataclass(frozen=True)
class BackgroundTask:
    """Describes a background study or training at the moment when it was read.

    It does not update itself. Call `Background.tasks` again for the current state.

    Attributes:
        folder: The folder of the task's files. `log.txt` in it has the task's output.
        title: What the task is, such as "Training conv1d".
        state: One of "running", "stopping", "finished", "stopped" and "failed".
        message: What the task is doing, how its trials ended, or why it failed.
        share: How much of the current fit is done, from 0 to 1.
    """

    folder: Path
    title: str
    state: State
    message: str
    share: float
    request: Request = field(repr=False, compare=False)
    begun: Begun = field(repr=False, compare=False)

    @classmethod
    def read(cls, folder: Path) -> "BackgroundTask":
        """Read the current state of a task.

        Args:
            folder: The task's `folder`.

        Returns:
            The task as it stands. One whose process was killed has the state "failed".
        """
        request = read_request(folder)
        return cls(folder, request.title, *_standing(folder), request, Begun.read(folder))

    @property
    def is_active(self) -> bool:
        """Whether the task was running or stopping when it was read."""
        return self.state in ("running", "stopping")

    @property
    def is_unfinished(self) -> bool:
        """Whether the task had stopped or failed, so that `Background.resume` can continue it."""
        return self.state in ("stopped", "failed")

    @property
    def study(self) -> str | None:
        """The name of the task's study, or None if it has not opened one."""
        return self.begun.study

    def stop(self) -> None:
        """Ask the task to stop as Ctrl-C would, and return without waiting for it.

        A task that has not ended two seconds later is killed. Finished folds are kept either way.
        """
        (self.folder / STOP).touch()

    def forget(self) -> None:
        """Delete the folder of a task that has ended, but keep its runs. An active task stays."""
        if not self.is_active:
            shutil.rmtree(self.folder, ignore_errors=True)


def is_task(folder: Path) -> bool:
    """Tell a task's folder from the user's other files, which `forget` must never delete."""
    return folder.name.isdigit() and (folder / REQUEST).exists() and (folder / LOG).exists()


def read_request(folder: Path) -> Request:
    """Read what a task was asked to do."""
    return Request(**_read(folder / REQUEST))


def write(path: Path, content: Mapping[str, Any]) -> None:
    """Write a JSON file atomically, since another process may be reading."""
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, default=str), encoding="utf-8")


def _standing(folder: Path) -> tuple[State, str, float]:
    is_asked_to_stop = (folder / STOP).exists()
    if not (folder / OUTCOME).exists() and _has_process(folder):
        progress = _read(folder / PROGRESS)
        return "stopping" if is_asked_to_stop else "running", progress["message"], progress["share"]
    if (folder / OUTCOME).exists():
        outcome = _read(folder / OUTCOME)
        return outcome["state"], outcome["message"], 1.0
    return ("stopped", "", 1.0) if is_asked_to_stop else ("failed", "Its process was killed.", 0)


def _has_process(folder: Path) -> bool:
    # Asking takes the lock for a moment, so two readers would take each other for the process.
    with Folder(folder.resolve().parents[2]).lock("asking after a task"):
        return is_held(FileLock(folder / LOCK))


def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())
