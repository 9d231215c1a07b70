"""Each of the registry's verbs, and a training loop, killed halfway."""

import shutil
import subprocess
import sys
from itertools import count

import pytest

from sensemble import Workspace
from tests.helpers import wait_until
from tests.platform.verbs import VERBS, fill, is_killed, state

pytestmark = pytest.mark.hardship

LOOP = """
import sys, time, itertools, sensemble
with sensemble.Workspace(sys.argv[1]).run(name="loop") as run:
    for step in itertools.count():
        run.log_metric("loss", step, fold=0)
        print(step, flush=True)
        time.sleep(1000 if step == 99 else 0)
"""


@pytest.fixture(scope="module")
def filled(new_workspace):
    ws = new_workspace()
    ws.add_data("labels", {"label": [0, 1] * 10}, folds=2)
    return fill(ws).folder.root


@pytest.mark.parametrize("name", VERBS)
def test_a_verb_that_is_killed_at_any_write_harms_nothing_and_can_be_repeated(
    filled, tmp_path, name
):
    verb, whole = VERBS[name], Workspace(shutil.copytree(filled, tmp_path / "whole"))
    before = state(whole)
    verb(whole)
    after = state(whole)
    assert after != before
    for writes in count():
        ws = Workspace(shutil.copytree(filled, tmp_path / str(writes)))
        if not is_killed(verb, ws, writes):
            break
        assert ws.doctor() == []
        if after is not None:
            assert state(ws)[1] in (before[1], after[1])
        if state(ws) != after or name.startswith("rm"):
            verb(ws)
        assert state(ws) == after, writes
        assert after is None or ws.doctor() == []
        if "rm" in name:
            files = [len(list(each.folder.artifacts.rglob("*.npy"))) for each in (ws, whole)]
            assert files[0] == files[1]
    assert writes > 0


def test_a_killed_loop_keeps_its_points_though_it_never_logs_again(ws):
    ws.add_data("labels", {"label": [0, 1] * 10}, folds=2)
    words = [sys.executable, "-c", LOOP, ws.folder.root]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            while process.stdout.readline().strip() != "99":
                assert process.poll() is None
            wait_until(lambda: len(ws.find("loop").curves()) == 100, process)
        finally:
            process.kill()
    run = ws.find("loop")
    assert (run.status, run.curves()["value"].tolist()) == ("interrupted", list(range(100)))
    assert ws.doctor() == []
    ws.rm("loop")
    assert ws.unranked() == []
