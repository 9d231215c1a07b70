"""This process runs one background task, such as a study launched from the dashboard."""

import _thread
import json
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from sensemble.core.errors import SensembleError, redacted
from sensemble.core.progress import Advance, Progress
from sensemble.workflows.background import LOCK, LOG, OUTCOME, PROGRESS, REQUEST, STOP, write


class _FileProgress(Progress):
    def __init__(self, folder: Path) -> None:
        self._file, self._written = folder / PROGRESS, 0.0

    def show(self, message: str, share: float = 0.0) -> None:
        write(self._file, {"message": message, "share": share})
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


def main(folder: Path) -> None:
    """Run the task that `folder` describes, and write its outcome there."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` would have it ignored
    with FileLock(folder / LOCK):
        try:
            progress = _FileProgress(folder)
            progress.show("Starting")
            _work(folder, progress)
            state, message = "finished", ""
        except KeyboardInterrupt:
            state, message = "stopped", "Launch it again to go on."
        except (SensembleError, OSError) as error:
            state, message = "failed", str(error)
        except Exception as error:
            print(redacted(traceback.format_exc()), file=sys.stderr)
            state, message = "failed", f"{error!r}. See {folder / LOG}."
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        write(folder / OUTCOME, {"state": state, "message": redacted(message)})


def _work(folder: Path, progress: Progress) -> None:
    from sensemble.workspace import Workspace

    threading.Thread(target=_interrupt_when_asked, args=[folder], daemon=True).start()
    request = json.loads((folder / REQUEST).read_bytes())
    method = getattr(Workspace(request["workspace"], progress), request["method"])
    method(*request["arguments"], **request["options"])


def _interrupt_when_asked(folder: Path) -> None:
    while not (folder / STOP).exists():
        time.sleep(0.25)
    while True:  # an interrupt that lands in a finaliser is lost
        _thread.interrupt_main()
        time.sleep(10)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
