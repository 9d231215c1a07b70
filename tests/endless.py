"""A study whose second fold never ends, for as long as a file beside it exists."""

from contextlib import contextmanager, suppress

import psutil

from sensemble.core.settings import to_yaml
from sensemble.platform.execution.processes import is_alive
from tests.helpers import QUICK, wait_until

PLUGIN = """
import os, pathlib, time
from sensemble.trainers import TRANSFORMS, Transform

folder, seen = pathlib.Path({folder!r}), []

@TRANSFORMS.register("hang")
class Hang(Transform):
    def draw(self, batch, rng):
        seen.append(len(batch))
        if sum(seen) > 120 and (folder / "hang").exists():  # a fold sees 48 clips twice
            (folder / f"{{os.getpid()}}.pid").touch()
            {call}
    def apply(self, batch, drawn):
        return batch
"""
SLEEP, HOLD_PYTHONS_LOCK = "time.sleep(600)", "sum(range(10**11))"


def write_endless(folder, call=SLEEP):
    """Write `slow.yaml` and the study `mine.yaml` of it."""
    (folder / "hang.py").write_text(PLUGIN.format(folder=str(folder), call=call))
    recipe = QUICK | {"epochs": 2, "plugins": ["hang.py"], "augment.always.hang": {}}
    space = {"optimizer.lr": [1e-2, 1e-9]}
    study = {"recipe": "slow.yaml", "trials": 2, "pruning": "none", "space": space}
    (folder / "slow.yaml").write_text(to_yaml(recipe))
    (folder / "mine.yaml").write_text(to_yaml(study))
    (folder / "hang").touch()


def hanging_process(folder, ws):
    """Wait until a fold is stored and the next one hangs, and return the process that fits it."""

    def found():
        assert ws.background().tasks()[0].is_active, ws.background().tasks()[0].message
        return ws.leaderboard() and list(folder.glob("*.pid"))

    (file,) = wait_until(found)
    file.unlink()
    return psutil.Process(int(file.stem))


def ended(ws):
    """Wait until no task is active, and return them all."""
    wait_until(lambda: not any(task.is_active for task in ws.background().tasks()))
    return ws.background().tasks()


def assert_gone(*processes):
    wait_until(lambda: not any(map(is_alive, processes)), seconds=60)


@contextmanager
def stopping_tasks(ws):
    try:
        yield
    finally:
        for task in ws.background().tasks():
            with suppress(OSError):
                task.stop()
        ended(ws)
