"""Which store a workspace uses, whatever the environment says."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sensemble import SensembleError, Workspace
from sensemble.core.progress import SensembleWarning
from sensemble.platform.execution import web_servers
from sensemble.platform.storage.addresses import RUNS, STUDIES, Addresses, is_same_store
from sensemble.platform.storage.databases import sqlite_uri
from sensemble.platform.storage.folder import Folder
from tests.helpers import SMALL, TINY, Notes, contents, free_port, log, wait_until

pytestmark = pytest.mark.filterwarnings("error::sensemble.core.progress.SensembleWarning")
LABELS = {"label": [0, 1] * 5}


def with_a_run(ws, name="a"):
    log(ws, ws.add_data("table", LABELS, folds=2), name, np.full((10, 2), 0.5))
    return ws


def names(ws):
    return sorted(run.name for run in ws.leaderboard())


def ignoring_the_variable(path):
    with pytest.warns(SensembleWarning, match="is ignored: the workspace"):
        return Workspace(path)


def forget_stores(ws):
    (ws.folder.root / "workspace.json").write_text('{"format": 1}')


def test_set_tracking_uri_redirects_no_workspace(new_workspace, set_tracking_uri, released):
    first, second = with_a_run(new_workspace(), "first"), with_a_run(new_workspace(), "second")
    unused = new_workspace().folder.root
    set_tracking_uri(sqlite_uri(first.folder.mlflow_db))
    assert names(Workspace(first.folder.root)) == ["first"]
    assert names(ignoring_the_variable(second.folder.root)) == ["second"]
    assert names(with_a_run(ignoring_the_variable(unused), "new")) == ["new"]
    assert "timm" in names(ignoring_the_variable(released))
    assert names(first) == ["first"]


def test_a_program_that_points_mlflow_at_a_team_moves_no_runs_there(
    ws, released, team_database, set_tracking_uri
):
    set_tracking_uri(team_database)
    for root in (ws.folder.root, released):
        assert ignoring_the_variable(root).addresses == Addresses()


def test_an_older_workspace_without_runs_of_its_own_follows_its_program(
    tmp_path, team_database, set_tracking_uri, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setenv(RUNS, team_database)
        forget_stores(with_a_run(Workspace(tmp_path / "old")))
    set_tracking_uri(team_database)
    assert names(Workspace(tmp_path / "old")) == ["a"]


def test_the_shells_variable_outlasts_set_tracking_uri(ws, team_database, tmp_path):
    script = f"""
import mlflow, sensemble
mlflow.set_tracking_uri({sqlite_uri(with_a_run(ws).folder.mlflow_db)!r})
sensemble.Workspace({str(tmp_path / "new")!r}).add_data("table", {LABELS}, folds=2)
"""
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {RUNS: team_database}, check=True
    )
    assert Workspace(tmp_path / "new").addresses.runs == team_database


def test_the_variables_choose_once(tmp_path, team_database, released, monkeypatch):
    chosen = Addresses(team_database, sqlite_uri(tmp_path / "studies.db"))
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path)
        patch.setenv(RUNS, "sqlite:///team.db")
        patch.setenv(STUDIES, "sqlite:///studies.db")
        Workspace(tmp_path / "new").add_data("table", LABELS, folds=2)
        assert "run `sensemble pull" in Workspace(released, Notes()).progress.lines[0]
    for root in (tmp_path / "new", released):
        assert Workspace(root).addresses == chosen
        assert json.loads((root / "workspace.json").read_text())["format"] == 1
    monkeypatch.setenv(STUDIES, sqlite_uri(tmp_path / "other.db"))
    assert ignoring_the_variable(released).addresses == chosen
    monkeypatch.delenv(STUDIES)
    monkeypatch.setenv(RUNS, "./mlruns")
    assert ignoring_the_variable(released).addresses == chosen


def test_no_workspace_takes_up_anothers_database(ws, tmp_path, monkeypatch):
    address = sqlite_uri(with_a_run(ws).folder.mlflow_db)
    copy = shutil.copytree(ws.folder.root, tmp_path / "copy")
    monkeypatch.setenv(RUNS, address)
    assert ignoring_the_variable(tmp_path / "new").addresses == Addresses()
    copied = ignoring_the_variable(copy)
    assert names(with_a_run(copied, "b")) == ["a", "b"]
    assert names(ws) == ["a"]
    with pytest.raises(SensembleError, match="another workspace's database"):
        copied.move_store(address)


def test_a_store_that_never_answered_is_not_recorded(released, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv(RUNS, f"http://127.0.0.1:{free_port()}")
        with pytest.raises(SensembleError, match="Could not use http"):
            Workspace(released).leaderboard()
    assert "timm" in names(Workspace(released))


def test_a_read_only_workspace_opens_and_stays_as_it_is(ws, monkeypatch):
    def refuse(*arguments):
        raise PermissionError(13, "Permission denied")

    forget_stores(with_a_run(ws))
    root = ws.folder.root
    ws.store().client._client._tracking_client.store.engine.dispose()
    before = contents(root)
    monkeypatch.setattr(
        Folder, "lock", refuse
    )  # file modes would not bind a test that runs as root
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    assert names(Workspace(root)) == ["a"]
    assert contents(root)[root / "workspace.json"] == before[root / "workspace.json"]


def test_a_task_and_the_dashboard_use_their_workspaces_store(ws, data, team_database, monkeypatch):
    forget_stores(ws)
    monkeypatch.setenv(RUNS, team_database)  # after `ws` was opened, as set_tracking_uri would
    assert web_servers.dashboard(ws.folder, ws.addresses, free_port(), "").environment[RUNS] == ""
    background = ws.background()
    background.train(TINY, name="a", folds=[0], workers=1)
    wait_until(lambda: not background.tasks()[0].is_active)
    assert (ws.addresses, names(ws)) == (Addresses(), ["a"])


def test_a_move_takes_the_runs_along_and_can_change_address(ws, team_database, tmp_path):
    bystander = Workspace(with_a_run(ws).folder.root)
    ws.blend(name="final")
    assert {copy.name for copy in ws.move_store(team_database)} == {"a", "final"}
    assert (bystander.addresses.runs, names(with_a_run(bystander, "b"))) == (
        team_database,
        ["a", "b"],
    )

    ws.store().client._client._tracking_client.store.engine.dispose()
    for file in tmp_path.glob("team.db*"):
        file.rename(file.with_name(file.name.replace("team", "renamed")))
    renamed = sqlite_uri(tmp_path / "renamed.db")
    with pytest.raises(SensembleError, match=r"(?s)is missing or empty.*--leave-runs"):
        ws.move_store(renamed)
    assert (ws.move_store(renamed, copy_runs=False), names(ws)) == ([], ["a", "b"])
    assert not (tmp_path / "team.db").exists()
    assert [copy.name for copy in ws.move_store("local") if copy.outcome == "copied"] == ["b"]
    assert (names(ws), ws.champion().name, ws.doctor()) == (["a", "b"], "final", [])


def test_a_move_at_the_first_opening_takes_the_runs_along_too(ws, team_database, monkeypatch):
    forget_stores(with_a_run(ws))
    monkeypatch.setenv(RUNS, team_database)
    Workspace(ws.folder.root).move_store(team_database)
    assert (ws.addresses.runs, names(ws)) == (team_database, ["a"])


def test_a_move_waits_for_training_and_leaves_no_damaged_run_behind(ws, team_database):
    with_a_run(ws)
    with ws.run(name="busy"), pytest.raises(SensembleError, match="or stop them: busy"):
        ws.move_store(team_database)
    Path(ws.find("a").fold_path(0, "oof/index.json")).unlink()
    with pytest.raises(SensembleError, match="was not moved"):
        ws.move_store(team_database)
    assert ws.addresses == Addresses()


def test_a_move_trusts_the_plugins_that_were_trusted_and_no_others(
    ws, new_workspace, team_database
):
    plugged, theirs = TINY | {"plugins": [{"file": "p.py", "source": "pass"}]}, new_workspace()
    theirs.add_data("sim", SMALL.source(), folds=2)
    theirs.train(plugged, name="theirs", folds=[0])
    ws.pull(theirs.folder.root)
    ws.train(plugged | {"plugins": [{"file": "q.py", "source": "0"}]}, name="mine", folds=[0])
    ws.blend(members=["mine", "theirs"], method="uniform")
    ws.move_store(team_database)
    assert ws.find("mine").recipe()
    with pytest.raises(SensembleError, match="trust"):
        ws.find("theirs").recipe()


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("http://Head", "http://ann:pw@head:80/", True),
        (
            "postgresql://ann@head/a",
            "postgresql+psycopg://bob:pw@head:5432/a?sslmode=require",
            True,
        ),
        ("http://head:5000", "http://head:5001", False),
        ("postgresql://head/a", "postgresql://head/b", False),
        ("postgresql:///a?host=one", "postgresql:///a?host=two", False),
    ],
)
def test_a_login_is_no_part_of_a_stores_identity(first, second, is_same):
    assert is_same_store(first, second) == is_same
