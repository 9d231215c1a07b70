"""A workspace keeps working when it is moved, or opened by a later release."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

from sensemble import SensembleError, Workspace
from sensemble.data import readers
from sensemble.platform.storage import mlflow_client
from sensemble.platform.storage.databases import connect, sqlite_uri
from sensemble.platform.storage.tags import Tag
from sensemble.trainers.job import TRAINER_VERSION
from tests.helpers import QUICK, SMALL, Notes, contents
from tests.layouts import recordings


def rows(file, query):
    with closing(sqlite3.connect(file)) as connection, connection:
        return connection.execute(query).fetchall()


@pytest.mark.parametrize("carry", [shutil.copytree, shutil.move])
def test_a_workspace_elsewhere_is_whole_and_leaves_the_old_place_alone(ws, data, tmp_path, carry):
    ws.train(QUICK, name="whole")
    scout = ws.train(QUICK, name="scout", seed=1, folds=[0])
    expected = ws.blend().predictions("test")
    old, new = ws.folder.root, Workspace(carry(ws.folder.root, tmp_path / "new place %41_é"))
    before = contents(old)

    predicted = new.predict("champion", SMALL.source()).predictions
    np.testing.assert_allclose(predicted.probabilities, expected.probabilities, atol=1e-6)
    new.progress = Notes()
    completed = new.train("scout")
    assert (completed.run_id, completed.status) == (scout.run_id, "complete")
    assert new.progress.lines[0] == f"2 fits to run on {data.title}; 1 fold already on record."
    new.train(QUICK, seed=2, folds=[0])
    assert new.blend().version == 2
    assert (contents(old), old.exists()) == (before, bool(before))
    assert new.doctor() == []
    with closing(sqlite3.connect(new.folder.mlflow_db)) as connection:
        assert not [line for line in connection.iterdump() if old.as_uri() in line]


@pytest.fixture
def older(ws, data):
    """Downgrades the workspace's database to what an older MLflow would have left."""
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    ws.train(QUICK, name="kept", folds=[0])
    uri = sqlite_uri(ws.folder.mlflow_db)
    with connect(uri).begin() as connection:
        (config := _get_alembic_config(uri)).attributes["connection"] = connection
        command.downgrade(config, "-1")
    return ws


def test_the_database_is_backed_up_before_mlflow_migrates_it(older):
    version = "SELECT version_num FROM alembic_version"
    before = rows(older.folder.mlflow_db, version)
    assert older.train("kept").status == "complete"
    (backup,) = older.folder.backups.iterdir()
    assert rows(backup, version) == before != rows(older.folder.mlflow_db, version)
    assert ("kept",) in rows(backup, "SELECT name FROM runs")


def test_a_migration_that_is_cut_off_changes_nothing(older, monkeypatch):
    def cut_off(engine):
        with engine.begin() as connection:
            connection.exec_driver_sql("DROP TABLE tags")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(mlflow_client.utils, "_upgrade_db", cut_off)
        with pytest.raises(KeyboardInterrupt):
            older.train("kept")
    assert older.train("kept").status == "complete"


def test_a_database_from_a_newer_mlflow_is_refused(ws, data):
    rows(ws.folder.mlflow_db, "UPDATE alembic_version SET version_num = 'future'")
    with pytest.raises(SensembleError, match="newer MLflow"):
        ws.train(QUICK)


def test_a_damaged_marker_is_named(tmp_path):
    (tmp_path / "workspace.json").write_text("")
    with pytest.raises(SensembleError, match=r"workspace\.json is damaged"):
        Workspace(tmp_path)


def test_a_workspace_of_format_1_opens_whole(tmp_path, monkeypatch):
    """Its clips are simulated. It has each family of model, a plug-in, a study and a blend."""
    shutil.unpack_archive(Path(__file__).with_name("format-1.tar.xz"), tmp_path, filter="data")
    ws, expected = (
        Workspace(tmp_path / "workspace"),
        json.loads((tmp_path / "expected.json").read_text()),
    )
    assert [[run.name, run.status, run.cv] for run in ws.leaderboard()] == expected["leaderboard"]
    assert ws.champion().members == expected["members"]
    assert [trial.state for trial in ws.study("study").trials] == expected["trials"]
    predicted = ws.predict("champion", tmp_path / "new.csv").predictions.probabilities
    np.testing.assert_allclose(predicted, expected["probabilities"], atol=1e-4)

    monkeypatch.setattr(mlflow.tracking._model_registry.utils, "_registry_uri", ws.store().uri)
    monkeypatch.setattr(mlflow.tracking._tracking_service.utils, "_tracking_uri", ws.store().uri)
    served = mlflow.pyfunc.load_model("models:/wrist.final@champion")
    by_uri = served.predict(pd.read_csv(tmp_path / "new.csv"))[list(ws.data().classes)]
    np.testing.assert_allclose(by_uri, expected["probabilities"], atol=1e-4)

    before, train = (
        contents(ws.folder.datasets),
        replace(readers.read(recordings()), simulated=True),
    )
    ws.add_data("wrist", train, test=recordings(4, 1, "t"), folds=2)
    assert contents(ws.folder.datasets) == before

    # An earlier trainer made the partial run, so it is kept as it is and none of it is reused.
    ws.progress = notes = Notes()
    old, retrained = ws.find("timm"), ws.train("timm")
    assert retrained.run_id != old.run_id
    assert [run.tags[Tag.TRAINER_VERSION] for run in (old, retrained)] == [
        "3",
        str(TRAINER_VERSION),
    ]
    assert notes.lines[1] == f"2 fits to run on {ws.data().title}."
    kept = ws.find(old.run_id)
    assert (kept.status, kept.fold_scores) == ("partial", old.fold_scores)
    assert ws.find("timm").run_id == retrained.run_id
    assert (retrained.status, retrained.params["features.bridge_invalid"]) == ("complete", "True")
    assert "An earlier version of the trainer made timm." in notes.lines[0]
    assert ws.blend(name="final").version == 2
    assert ws.doctor() == []
