import shutil

import numpy as np

from sensemble import Workspace
from sensemble.platform.storage.databases import sqlite_uri
from tests.helpers import log


def test_pull_doctor_and_gc(cli, ws, trained):
    assert "4 copied" in cli(f"pull {trained.folder.root}").out
    assert "Nothing is wrong" in cli("doctor").out
    assert "Nothing was freed. To do it, add --yes." in cli("gc --keep 1").out
    freed = cli("gc --keep 1 --yes --json")["runs"]
    assert len(freed) == cli("leaderboard").out.count("∅") - 1 >= 2

    ws.find("a").path("oof/index.json").unlink()
    assert "oof/index.json is missing" in cli("doctor", code=1).out
    assert "no workspace.json" in cli("pull nowhere", code=1).err


def test_a_store_changes_by_command_and_not_by_variable(
    cli, ws, data, new_workspace, tmp_path, monkeypatch
):
    log(ws, data, "a", np.full((len(data), 4), 0.25))
    address = sqlite_uri(shutil.copy(new_workspace().folder.mlflow_db, tmp_path / "team.db"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    assert f"run `sensemble store {address}`" in cli("leaderboard").err
    moved = cli(f"store {address} --json")
    assert (moved["runs"], moved["copied"]) == (address, ["a"])
    assert "ignored" not in cli("leaderboard").err
    assert str(ws.folder.mlflow_db) in cli("store local").out
    assert "No database of this workspace is lost" in cli("store --afresh", code=1).err


def test_a_traceback_shows_no_token(cli, monkeypatch):
    def fail(*arguments, **options):
        raise RuntimeError("https://" + "t0ken@host")

    monkeypatch.setattr(Workspace, "doctor", fail)
    assert "RuntimeError: https://***@host" in cli("doctor", code=1).err
