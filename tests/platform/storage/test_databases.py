"""Databases that are someone else's, that are lost, or whose schema is unknown."""

import re
import shutil
import sqlite3
from contextlib import closing

import optuna
import pytest
from mlflow import MlflowClient

from sensemble import SensembleError, Workspace
from sensemble.platform.storage import mlflow_client, store, table_reader
from sensemble.platform.storage.databases import sqlite_uri
from tests.helpers import SMALL

LABELS = {"label": [0, 1] * 5}


def execute(file, *statements):
    with closing(sqlite3.connect(file)) as connection, connection:
        return [connection.execute(statement).fetchall() for statement in statements][-1]


def dump(file):
    with closing(sqlite3.connect(file)) as connection:
        return list(connection.iterdump())


@pytest.mark.parametrize("has_marker", [False, True])
def test_someones_mlflow_database_is_left_alone(ws, tmp_path, has_marker):
    """Its runs lie under some `artifacts/`, as those of a workspace that was moved do."""
    root = tmp_path / "project"
    root.mkdir()
    if has_marker:
        Workspace(root).add_data("table", LABELS, folds=2)
    MlflowClient(sqlite_uri(ws.folder.mlflow_db)).create_run("0")
    execute(ws.folder.mlflow_db, f"VACUUM INTO '{root / 'mlflow.db'}'")
    before = (root / "mlflow.db").read_bytes()
    with pytest.raises(SensembleError, match="was not made by Sensemble"):
        Workspace(root).store()
    assert (root / "mlflow.db").read_bytes() == before
    assert (root / "workspace.json").exists() == has_marker


def test_someones_optuna_database_is_left_alone(ws, data):
    optuna.create_study(storage=sqlite_uri(ws.folder.optuna_db), study_name="sim/mine")
    execute(ws.folder.optuna_db, "UPDATE alembic_version SET version_num = 'v3.0.0.d'")
    before = ws.folder.optuna_db.read_bytes()
    assert ws.studies() == []
    with pytest.raises(SensembleError, match="was not made by Sensemble"):
        ws.search("radar-demo", trials=1, epochs=1)
    assert ws.folder.optuna_db.read_bytes() == before


def test_a_move_mends_only_our_paths_and_after_a_backup(released):
    file, theirs = released / "mlflow.db", "file:///their/artifacts/0"
    execute(file, f"UPDATE experiments SET artifact_location = '{theirs}' WHERE experiment_id = 0")
    before = dump(file)
    for _ in range(2):
        assert Workspace(released).find("timm").path("recipe.yaml").is_relative_to(released)
    (backup,) = (released / "backups").iterdir()
    assert dump(backup) == before
    assert (theirs,) in execute(file, "SELECT artifact_location FROM experiments")


@pytest.mark.parametrize("name", ["mlflow.db", "optuna.db"])
@pytest.mark.parametrize("loss", ["deleted", "emptied", "deleted before the first opening"])
def test_a_lost_database_is_reported_and_replaced_only_on_request(released, name, loss):
    if loss != "deleted before the first opening":
        Workspace(released)
    (released / "backups").mkdir()
    backup = released / "backups" / name.replace(".db", "-20260101-120000-moved.db")
    (released / name).rename(backup)
    if loss == "emptied":
        (released / name).touch()

    ws = Workspace(released)
    (finding,) = ws.doctor(fix=True)
    assert (finding.subject, finding.is_fixed) == (name, False)
    with pytest.raises(SensembleError, match=f"{re.escape(str(backup))}.*store --afresh"):
        ws.studies()
    assert ws.start_afresh() == [str(released / name)]
    assert (ws.studies() == []) == (name == "optuna.db")
    assert (ws.leaderboard() == []) == (name == "mlflow.db")
    assert Workspace(released).doctor() == []


def test_a_database_without_files_beside_it_is_missed_too(ws, data):
    ws.leaderboard()
    ws.folder.mlflow_db.unlink()
    assert [finding.subject for finding in ws.doctor()] == ["mlflow.db"]


def test_the_remains_of_a_corrupt_database_are_kept(released):
    (released / "optuna.db").write_bytes(b"rot" * 999)
    Workspace(released).start_afresh()
    (remains,) = (released / "backups").glob("optuna*")
    assert remains.read_bytes() == b"rot" * 999


def test_the_queries_were_checked_against_the_installed_mlflow():
    """After an upgrade, check `table_reader` and `moving` against the migrations, and add it."""
    assert mlflow_client._schema("").revisions[0] in table_reader.REVISIONS


def test_a_schema_that_only_mlflow_knows_is_read_through_mlflow(released, monkeypatch, tmp_path):
    def seen(ws):
        return [run.summary() for run in ws.leaderboard()], ws.champion().summary()

    expected = seen(Workspace(shutil.copytree(released, tmp_path / "known")))
    monkeypatch.setattr(store, "REVISIONS", ())
    monkeypatch.setattr(table_reader.TableReader, "_rows", lambda *_, **__: pytest.fail("SQL"))
    assert seen(Workspace(released)) == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE alembic_version SET version_num = 'future'", "newer MLflow"),
        ("ALTER TABLE model_versions RENAME storage_location TO place", "lacks model_versions"),
    ],
)
def test_a_schema_that_nobody_knows_is_neither_read_nor_mended(released, change, message):
    execute(released / "mlflow.db", change)
    before = dump(released / "mlflow.db")
    with pytest.raises(SensembleError, match=message):
        Workspace(released).leaderboard()
    assert dump(released / "mlflow.db") == before


def test_a_teams_older_database_is_not_migrated_unasked(ws, team_database, tmp_path):
    ws.add_data("sim", SMALL.source(), folds=2)
    ws.move_store(team_database)
    older = mlflow_client._schema("").revisions[1]
    execute(tmp_path / "team.db", f"UPDATE alembic_version SET version_num = '{older}'")
    with pytest.raises(SensembleError, match="mlflow db upgrade"):
        ws.leaderboard()
