"""`Background` starts a task's process, `cli/background_worker.py`, and lists the tasks."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

from sensemble.core.errors import SensembleError
from sensemble.platform.execution.processes import INDEPENDENT, detached
from sensemble.platform.storage.addresses import Addresses
from sensemble.platform.storage.folder import Folder
from sensemble.platform.tracking.experiment import Experiment
from sensemble.workflows.background.finished_elsewhere import is_finished_elsewhere
from sensemble.workflows.background.request import Request
from sensemble.workflows.background.task import (
    BEGUN,
    LOG,
    OUTCOME,
    PROGRESS,
    REQUEST,
    BackgroundTask,
    is_task,
    write,
)

_SECONDS_TO_START = 30


class Background:
    """Launches and lists the background tasks of one dataset. `Workspace.background` returns it.

    Args:
        workspace: The workspace's folder.
        data: The dataset's name.
        addresses: Where the workspace keeps its runs and studies.
        experiment: Opens the dataset's runs, to see whose work another command has finished.
    """

    def __init__(
        self,
        workspace: Path,
        data: str,
        addresses: Addresses,
        experiment: Callable[[], Experiment] | None = None,
    ) -> None:
        self._workspace, self._data, self._addresses = workspace, data, addresses
        self._folder, self._experiment = workspace / "tasks" / data, experiment

    def tasks(self) -> list[BackgroundTask]:
        """List the dataset's tasks, including those that have ended.

        A stopped or failed task becomes "finished" once another command has finished its work, and
        is forgotten once a newer task has taken that work over.

        Returns:
            The current state of each task, newest first.
        """
        tasks: list[BackgroundTask] = []
        for task in self._stored():
            if task.is_unfinished and any(_takes_over(newer, task) for newer in tasks):
                task.forget()
            else:
                tasks.append(self._up_to_date(task))
        return tasks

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
        return self._launch(self._request(f"Study {study}", "search", study, options))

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
        return self._launch(self._request(f"Training {recipe}", "train", recipe, options))

    def resume(self, task: BackgroundTask) -> BackgroundTask:
        """Continue a stopped or failed task, with its options and in its working folder.

        Args:
            task: One of `tasks`. The new task takes its place, and continues its log.

        Returns:
            The new task. It fails if the study or recipe has changed or gone since the launch.

        Raises:
            SensembleError: If the work is already running here, or the process did not start.
        """
        if task.request.working_folder is None and task.request.is_from_file:
            raise SensembleError(
                f"An earlier release launched '{task.request.reference}', and did not record what "
                "the file held. Launch it again to go on."
            )
        return self._launch(replace(task.request, workspace=str(self._workspace)), task)

    def _request(
        self, title: str, method: Literal["search", "train"], what: str, options: Mapping[str, Any]
    ) -> Request:
        # As it will be read back, so that it can be compared with the stored ones.
        call = json.loads(json.dumps([[what, self._data], options], default=str))
        return Request(title, str(self._workspace), method, call[0], call[1], str(Path.cwd()))

    def _stored(self) -> list[BackgroundTask]:
        tasks = []
        for file in sorted(self._folder.glob(f"*/{PROGRESS}"), reverse=True):
            with suppress(FileNotFoundError):  # it is being forgotten
                tasks += [BackgroundTask.read(file.parent)] if is_task(file.parent) else []
        return tasks

    def _up_to_date(self, task: BackgroundTask) -> BackgroundTask:
        if task.is_unfinished and self._experiment:
            with suppress(SensembleError, OSError):  # tasks can be stopped while the store is down
                if is_finished_elsewhere(task, self._experiment()):
                    message = "Another command finished it."
                    write(task.folder / OUTCOME, {"state": "finished", "message": message})
                    return BackgroundTask.read(task.folder)
        return task

    def _launch(self, request: Request, resumed: BackgroundTask | None = None) -> BackgroundTask:
        # It is held until the task can be seen, since a double click launches from two threads.
        with Folder(self._workspace).lock(f"launching a task on {self._data}"):
            if any(task.is_active and task.request.work == request.work for task in self._stored()):
                raise SensembleError(f"{request.title} is running already.")
            folder = self._folder / str(time.time_ns())
            write(folder / REQUEST, asdict(request))
            if resumed:
                write(folder / BEGUN, asdict(resumed.begun))
                with suppress(FileNotFoundError):
                    shutil.copyfile(resumed.folder / LOG, folder / LOG)
            self._start(folder, request)
            if resumed:
                resumed.forget()
            return BackgroundTask.read(folder)

    def _start(self, folder: Path, request: Request) -> None:
        """Start the task's process, and wait until it holds its lock."""
        start_in = request.working_folder
        with (folder / LOG).open("ab") as log:
            process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "sensemble.cli.background_worker",
                    folder,
                    INDEPENDENT,
                ],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=start_in if start_in and Path(start_in).is_dir() else None,
                env=os.environ | self._addresses.environment() | {"PYTHONIOENCODING": "utf-8"},
                **detached(outlives_terminal=True),
            )
        deadline = time.monotonic() + _SECONDS_TO_START
        while process.poll() is None and not (folder / PROGRESS).exists():
            if time.monotonic() > deadline:
                process.kill()
            time.sleep(0.05)
        if not (folder / PROGRESS).exists():
            raise SensembleError(f"{request.title} did not start. See {folder / LOG}.")


def _takes_over(newer: BackgroundTask, older: BackgroundTask) -> bool:
    is_same_study = older.study is not None and older.study == newer.study
    return is_same_study or older.request.work == newer.request.work
