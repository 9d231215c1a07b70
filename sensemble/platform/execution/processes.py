"""These helpers start and stop processes in the same way on POSIX and on Windows."""

import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import psutil

INDEPENDENT = "--independent"
"""A process with this argument is not ended with its parent, and neither are its own children."""

# The subprocess module defines these only on Windows.
_CREATE_NEW_PROCESS_GROUP, _CREATE_NO_WINDOW = 0x200, 0x8000000
_SECONDS_TO_EXIT = 3


def detached(outlives_terminal: bool = False) -> dict[str, Any]:
    """Return the options of `Popen` for a process that the terminal's Ctrl-C does not reach."""
    if sys.platform != "win32":
        return {"start_new_session": True}
    console = _CREATE_NO_WINDOW if outlives_terminal else 0
    return {"creationflags": _CREATE_NEW_PROCESS_GROUP | console}


def with_ids(pids: Iterable[int]) -> list[psutil.Process]:
    """Find those of these processes that exist."""
    found = []
    for pid in pids:
        with suppress(psutil.Error):
            found.append(psutil.Process(pid))
    return found


def is_alive(process: psutil.Process) -> bool:
    """Tell whether a process runs, which one that waits for its parent to collect it does not."""
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def is_dependant(process: psutil.Process) -> bool:
    """Tell whether a process is known to end with its parent. A very new one has no arguments."""
    with suppress(psutil.Error):
        return bool(arguments := process.cmdline()) and INDEPENDENT not in arguments
    return False


def dependants(process: psutil.Process) -> list[psutil.Process]:
    """List a process's descendants, parents first, without the independent ones."""
    family = {process.pid: process}
    with suppress(psutil.Error):
        for child in process.children(recursive=True):
            with suppress(psutil.Error):  # it has just ended
                if child.ppid() in family and is_dependant(child):
                    family[child.pid] = child
    return list(family.values())[1:]


def stop_with_children(processes: Iterable[psutil.Process]) -> None:
    """End processes and their dependants. On Windows they get no chance to do that themselves."""
    family = dict.fromkeys(
        member for process in processes for member in (process, *dependants(process))
    )
    for member in family:
        with suppress(psutil.Error):
            member.terminate()
    deadline = time.monotonic() + _SECONDS_TO_EXIT
    while any(map(is_alive, family)) and time.monotonic() < deadline:
        time.sleep(0.05)
    for member in filter(is_alive, family):
        with suppress(psutil.Error):
            member.kill()
