"""This module repairs MLflow's absolute paths in a workspace that was moved or copied."""

import os
import sqlite3
from urllib.parse import unquote

from sqlalchemy import Connection, Engine, inspect, text

from sensemble.core.errors import SensembleError, listing
from sensemble.platform.storage.databases import back_up
from sensemble.platform.storage.folder import Folder
from sensemble.platform.storage.outages import outages
from sensemble.platform.storage.tags import Tag

_OURS = f"""
    SELECT artifact_location FROM experiments WHERE artifact_location LIKE 'file:%/artifacts/%'
    AND experiment_id IN (SELECT experiment_id FROM experiment_tags WHERE key = '{Tag.IDENTITY}')
"""
_DEFAULT = """
    SELECT artifact_location FROM experiments WHERE artifact_location LIKE 'file:%/artifacts/0'
    AND experiment_id = 0
"""
_PATHS = {
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
}


def repair_paths(engine: Engine, folder: Folder) -> None:
    """Point the paths at this folder, after a backup and in one transaction, if any need it."""
    here = f"{folder.artifacts.as_uri()}/"
    with engine.connect() as connection:
        has_runs = connection.scalar(text("SELECT 1 FROM runs LIMIT 1"))
        if not (old_places := _places(connection, folder, bool(has_runs)) - {here}):
            return
        _require_columns(connection, folder)
    if not os.access(folder.root, os.W_OK):
        raise SensembleError(
            f"'{folder.root}' was moved and is read-only, so its paths cannot be mended. Copy it "
            f"to a folder that you can write to, or run `sensemble pull {folder.root}` in yours."
        )
    if has_runs:
        with outages(folder.mlflow_db, OSError, sqlite3.Error):
            back_up(folder, folder.mlflow_db, "moved")
    with engine.begin() as connection:
        for old in old_places:
            for table, column in _PATHS:
                change = f"""
                    UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1)
                    WHERE instr({column}, :old) = 1 AND instr({column}, :here) != 1
                """
                connection.execute(text(change), {"old": old, "here": here})


def _places(connection: Connection, folder: Folder, has_runs: bool) -> set[str]:
    """Find where this workspace's artifacts were. Other paths in the database are not ours."""
    locations = [
        location
        for location in connection.scalars(text(_OURS))
        if (folder.datasets / unquote(location.rpartition("/")[2])).is_dir()
    ]
    if not has_runs:
        locations += connection.scalars(text(_DEFAULT))
    return {location.rpartition("/")[0] + "/" for location in locations}


def _require_columns(connection: Connection, folder: Folder) -> None:
    """Accept a later MLflow's schema only if it keeps its paths in the same columns."""
    tables = inspect(connection).get_multi_columns()
    columns = {(table, column["name"]) for (_, table), some in tables.items() for column in some}
    if lacking := sorted(_PATHS - columns):
        raise SensembleError(
            f"'{folder.root}' was moved, and its paths cannot be mended: the schema of its "
            f"mlflow.db lacks {listing(map('.'.join, lacking))}. Upgrade Sensemble, or move "
            "the workspace back."
        )
