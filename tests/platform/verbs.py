"""The registry's verbs, and a way to end each of them between any two of its writes."""

from contextlib import contextmanager

import numpy as np
import pytest

from sensemble.core.errors import Outage
from sensemble.platform.storage import mlflow_client
from sensemble.platform.storage.artifacts import Artifacts
from tests.helpers import log, noisy_probabilities

VERBS = {
    "rename a member": lambda ws: ws.rename("a", "best"),
    "rename the champion": lambda ws: ws.rename("second", "shipped"),
    "tag": lambda ws: ws.tag("a", {"idea": None, "by": "ann"}),
    "note": lambda ws: ws.note("second", "For the pilot."),
    "promote": lambda ws: ws.promote("first@1"),
    "promote a run": lambda ws: ws.promote("b"),
    "rollback": lambda ws: ws.rollback(),
    "rm": lambda ws: ws.rm("spare"),
    "rm a blend and its member": lambda ws: ws.rm(["first@1", "b"]),
    "data rm": lambda ws: ws.rm_data(ws.data(), with_blends=True, from_store=True),
}


def fill(ws):
    """Add the runs a, b and two versions of spare, and the champions first@1, first@2, second."""
    data, rng = ws.data(), np.random.default_rng(0)
    for name in ("a", "b", "spare", "spare"):
        values = noisy_probabilities(data.labels, len(data.classes), 2, rng)
        log(ws, data, name, values, run={"tags": {"idea": name}})
    ws.blend(name="first", members=["a", "b"])
    ws.blend(name="first", members=["a"], champion=True)
    ws.blend(name="second", members=["a"], champion=True)
    return ws


def state(ws):
    """Give all that a user can see of the registry, without ids and times."""
    if not ws.datasets():
        return None
    records = [*ws.leaderboard(), *ws.blends()]
    for record in records:
        assert len(record.predictions()) == len(ws.data())
    champion = ws.champion()
    return (
        sorted((record.name, record.version, record.user_tags, record.note) for record in records),
        champion and champion.name,
        [(change.action, change.name) for change in ws.promotions()],
    )


@contextmanager
def killed_after(writes):
    """Let this many writes through and none after them, which is all that a kill does."""
    left = [writes]

    def counted(function):
        def write(*arguments, **options):
            left[0] -= 1
            if left[0] < 0:
                raise Outage("killed")
            return function(*arguments, **options)

        return write

    def guarded(client, name):
        call = unguarded(client, name)
        return call if name.startswith(("get_", "search_")) else counted(call)

    unguarded = mlflow_client._Guarded.__getattr__
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mlflow_client._Guarded, "__getattr__", guarded)
        patch.setattr(Artifacts, "delete_all", counted(Artifacts.delete_all))
        yield


def is_killed(verb, ws, writes):
    try:
        with killed_after(writes):
            verb(ws)
    except Outage as error:
        assert str(error) == "killed"  # noqa: PT017
        return True
    return False
