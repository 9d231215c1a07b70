"""People who share a store, but neither their locks nor their disks."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier

import numpy as np
import pytest

from sensemble import Workspace
from sensemble.core.errors import Outage
from sensemble.platform.storage import claims
from sensemble.platform.storage.claims import ClaimingLocks
from sensemble.platform.storage.store import run_lock
from sensemble.platform.tracking.logger import RunLogger
from tests.helpers import SMALL, TINY, log


@pytest.fixture
def people(team_database, tmp_path, monkeypatch):
    """Ann has trained the first of the two folds of `scout`."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", team_database)
    monkeypatch.setattr(claims, "_ATTEMPTS", 1)
    ann, bob = Workspace(tmp_path / "ann"), Workspace(tmp_path / "bob")
    for ws in (ann, bob):
        ws.add_data("sim", SMALL.source(), folds=2)
    return ann, bob, ann.train(TINY, name="scout", folds=[0])


def test_a_run_that_is_alive_elsewhere_is_never_written_to(people):
    ann, bob, scout = people
    with RunLogger(ann.experiment(), scout.run_id):
        with pytest.raises(Outage, match="from another workspace"):
            RunLogger(bob.experiment(), scout.run_id).__enter__()
        assert bob.train(TINY, name="mine").run_id != scout.run_id
    assert list(ann.find("scout").fold_scores) == [0]


def test_a_run_at_rest_is_anyones_to_finish(people):
    _, bob, scout = people
    run = bob.train(TINY)
    assert (run.run_id, run.status) == (scout.run_id, "complete")
    assert not [tag for tag in run.tags if tag.startswith(claims.CLAIM)]


def test_of_two_who_claim_at_once_at_most_one_writes(people, monkeypatch):
    def in_step(self, run_id):
        entry = read(self, run_id)
        if self.scope not in arrived:  # both have now seen the run at rest
            arrived.add(self.scope)
            together.wait()
        return entry

    def writes(ws):
        with suppress(Outage), ws.store().locks.holding(run_lock(scout.run_id)):
            together.wait()
            return True
        together.wait()
        return False

    (ann, bob, scout), read = people, ClaimingLocks._entry
    arrived, together = set(), Barrier(2, timeout=120)
    monkeypatch.setattr(ClaimingLocks, "_entry", in_step)
    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(writes, [ann, bob])) <= 1


def test_a_killed_run_goes_on_in_its_workspace_even_on_another_machine(people, monkeypatch):
    ann, bob, scout = people
    with suppress(Outage), RunLogger(ann.experiment(), scout.run_id):
        raise Outage("it leaves without a word, as a killed process does")
    monkeypatch.setattr("socket.gethostname", lambda: "the next node")
    assert bob.store().is_claimed_elsewhere(bob.find("scout").entry)
    assert ann.train(TINY).run_id == scout.run_id


def test_gc_marks_no_weights_as_freed_that_it_cannot_see(people, tmp_path):
    ann, bob, _ = people
    shutil.move(ann.folder.artifacts, tmp_path / "unmounted")
    garbage = bob.gc(keep=0)
    garbage.free()
    assert (garbage.out_of_reach, bob.find("scout").has_models) == (["scout"], True)


def test_files_on_a_disk_that_is_not_here_are_neither_dropped_nor_added_to(people, tmp_path):
    ann, bob, _ = people
    ann.train(TINY, name="whole", seed=1)
    ann.blend(members=["whole"])
    before = ann.stamp()
    shutil.move(ann.folder.artifacts, tmp_path / "unmounted")

    (finding,) = bob.doctor(fix=True)
    assert (finding.subject, finding.is_fixed) == ("scout, whole, blend", False)
    assert "cannot see their files" in finding.problem
    uniform = np.full((SMALL.clips, 4), 0.25)
    for write in (
        lambda: bob.gc(keep=0),
        lambda: bob.train(TINY),
        lambda: bob.train(TINY, seed=2),
        lambda: log(bob, bob.data(), "imported", uniform),
    ):
        with pytest.raises(Outage, match="which this machine cannot see"):
            write()

    assert not ann.folder.artifacts.exists()
    shutil.move(tmp_path / "unmounted", ann.folder.artifacts)
    assert (ann.stamp(), ann.doctor()) == (before, [])
