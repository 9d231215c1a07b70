"""Workspaces whose runs are in a store that others share."""

import shutil

from sensemble import Workspace
from tests.helpers import SMALL


def shared_database(ws, folder):
    """The address of a copy of an empty store."""
    return f"sqlite:///{shutil.copy(ws.folder.mlflow_db, folder / 'shared.db')}"


def sharing(uri, folder, name="sim"):
    ws = Workspace(folder)
    ws.move_store(uri, copy_runs=False)
    ws.add_data(name, SMALL.source(), folds=2)
    return ws
