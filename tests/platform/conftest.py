import os
import shutil
from pathlib import Path

import pytest

from sensemble.platform.storage.databases import sqlite_uri


@pytest.fixture
def team_database(new_workspace, tmp_path):
    """The address of an empty MLflow database that lies in no workspace."""
    return sqlite_uri(shutil.copy(new_workspace().folder.mlflow_db, tmp_path / "team.db"))


@pytest.fixture
def released(tmp_path):
    """The folder of a workspace with runs and a study, from before stores were put on record."""
    archive = Path(__file__).with_name("format-1.tar.xz")
    shutil.unpack_archive(archive, tmp_path / "released", filter="data")
    return tmp_path / "released" / "workspace"


@pytest.fixture
def set_tracking_uri():
    """MLflow's function, whose effects end with the test."""
    import mlflow

    yield mlflow.set_tracking_uri
    mlflow.set_tracking_uri(None)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
