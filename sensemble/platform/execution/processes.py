"""These helpers start and stop processes in the same way on POSIX and on Windows."""

import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

# The subprocess module defines these only on Windows.
_CREATE_NEW_PROCESS_GROUP, _CREATE_NO_WINDOW = 0x200, 0x8000000


def detached(outlives_terminal: bool = False) -> dict[str, Any]:
    """Return the options of `Popen` for a process that the terminal's Ctrl-C does not reach."""
    if sys.platform != "win32":
        return {"start_new_session": True}
    console = _CREATE_NO_WINDOW if outlives_terminal else 0
    return {"creationflags": _CREATE_NEW_PROCESS_GROUP | console}


def stop_with_children(processes: Sequence[subprocess.Popen[bytes]]) -> None:
    """End processes and all that they started. On Windows they get no chance to do that."""
    import psutil

    children = []
    for process in processes:
        if process.poll() is None:
            with suppress(psutil.Error):
                children += psutil.Process(process.pid).children(recursive=True)
            process.terminate()
    for process in processes:
        process.wait()
    for child in children:
        with suppress(psutil.Error):
            child.terminate()
