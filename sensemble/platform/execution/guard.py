"""A guard is a small process that ends what another one started, once that one has died.

It can also kill that process on request. No thread could do either: none runs after SIGKILL, or
while a native call holds Python's lock.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

from sensemble.platform.execution.processes import (
    INDEPENDENT,
    dependants,
    detached,
    is_alive,
    is_dependant,
    stop_with_children,
    with_ids,
)

_SECONDS_A_LOOK = 0.1
_LOOKS_A_CENSUS = 10
"""Finding the children means reading every process of the machine, so it is done less often."""
_SECONDS_OF_GRACE = 2


def start_guard(stop_file: Path | None = None) -> None:
    """Have this process's dependants end with it.

    With `stop_file`, this process is killed if it outlives that file's creation by two seconds.
    """
    children = [child.pid for child in dependants(psutil.Process())]  # it may die before a census
    order = json.dumps([os.getpid(), children, stop_file and str(stop_file)])
    subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, order, INDEPENDENT],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        **detached(outlives_terminal=True),
    )


def _guard(pid: int, child_pids: list[int], stop_file: str | None) -> None:
    children = with_ids(child_pids)
    for ward in with_ids([pid]):
        deadline = None
        for look in count():
            if deadline is None and stop_file and Path(stop_file).exists():
                deadline = time.monotonic() + _SECONDS_OF_GRACE
            is_overdue = deadline is not None and time.monotonic() > deadline
            census = dependants(ward) if is_overdue or look % _LOOKS_A_CENSUS == 0 else children
            if not is_alive(ward):  # then the census may have missed its orphans
                break
            children = census
            if is_overdue:
                with suppress(psutil.Error):
                    ward.kill()  # first, or it would replace its workers
                break
            time.sleep(_SECONDS_A_LOOK)
    # A child that was counted as it started still had its parent's arguments.
    stop_with_children(filter(is_dependant, children))


if __name__ == "__main__":
    _guard(*json.loads(sys.argv[1]))
