"""This process runs one background task, such as a study launched from the dashboard."""

import _thread
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from sensemble.core.errors import SensembleError, redacted
from sensemble.core.progress import Advance, Progress
from sensemble.platform.execution.guard import start_guard
from sensemble.workflows.background.request import Request
from sensemble.workflows.background.task import (
    BEGUN,
    LOCK,
    LOG,
    OUTCOME,
    PROGRESS,
    STOP,
    Begun,
    read_request,
    write,
)


class _FileProgress(Progress):
    def __init__(self, folder: Path) -> None:
        self._folder, self._written = folder, 0.0
        self.begun, self._recording = Begun.read(folder), threading.Lock()

    def show(self, message: str, share: float = 0.0) -> None:
        write(self._folder / PROGRESS, {"message": message, "share": share})
        self._written = time.monotonic()

    def note(self, text: str) -> None:
        print(text, flush=True)
        self.show(text)

    @contextmanager
    def task(self, title: str, steps: int) -> Iterator[Advance]:
        done = iter(range(1, steps + 1))

        def advance(status: str) -> None:
            share = next(done, steps) / steps
            if time.monotonic() > self._written + 1:
                self.show(f"{title}: {status}", share)

        yield advance

    def opened_study(self, name: str) -> None:
        with self.recording() as begun:
            begun.study = name

    @contextmanager
    def training(self, run_id: str) -> Iterator[None]:
        with self.recording() as begun:
            begun.unfinished_runs = sorted({*begun.unfinished_runs, run_id})
        yield
        with self.recording() as begun:
            begun.unfinished_runs = sorted({*begun.unfinished_runs} - {run_id})

    @contextmanager
    def recording(self) -> Iterator[Begun]:
        with self._recording:
            yield self.begun
            write(self._folder / BEGUN, asdict(self.begun))


def main(folder: Path) -> None:
    """Run the task that `folder` describes, and write its outcome there."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` would have it ignored
    start_guard(folder / STOP)
    with FileLock(folder / LOCK):
        try:
            progress = _FileProgress(folder)
            progress.show("Starting")
            state, message = "finished", _work(folder, progress)
        except KeyboardInterrupt:
            state, message = "stopped", ""
        except (SensembleError, OSError) as error:
            state, message = "failed", str(error)
        except Exception as error:
            print(redacted(traceback.format_exc()), file=sys.stderr)
            state, message = "failed", f"{error!r}. See {folder / LOG}."
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if state == "failed" and (folder / STOP).exists():  # an interrupted import raises anything
            state, message = "stopped", ""
        write(folder / OUTCOME, {"state": state, "message": redacted(message)})


def _work(folder: Path, progress: _FileProgress) -> str:
    """Make the requested call, and return a line on how it went."""
    request = read_request(folder)
    with progress.recording() as begun:
        begun.files = _unchanged_files(request, begun.files)
    threading.Thread(target=_interrupt_when_asked, args=[folder], daemon=True).start()

    from sensemble.workspace import Workspace

    ws = Workspace(request.workspace, progress)
    if request.method == "train":
        ws.train(*request.arguments, **request.options)
        return ""
    study = ws.search(*request.arguments, **request.options)
    if study.failure:
        raise SensembleError(study.failure)
    return f"Trials of {study.name}: {study.tally}."


def _unchanged_files(request: Request, earlier: str | None) -> str | None:
    """Return the fingerprint of the study or recipe, which must be that of an earlier attempt."""
    try:
        files = request.fingerprint_of_files()
    except SensembleError:
        if earlier:
            raise
        return None  # it is a saved run, or the call will say what is wrong
    if earlier and files != earlier:
        raise SensembleError(
            f"'{request.reference}', or a file that it names, has changed since it was launched. "
            "Undo the change to resume it, or launch it to start anew."
        )
    return files


def _interrupt_when_asked(folder: Path) -> None:
    while not (folder / STOP).exists():
        time.sleep(0.1)
    _thread.interrupt_main()  # where that goes unheard, the guard ends the process


if __name__ == "__main__":
    main(Path(sys.argv[1]))
