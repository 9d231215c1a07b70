"""This module tells whether a workspace's database is Sensemble's, lost, or someone else's."""

import re
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Literal

from sensemble.core.errors import SensembleError, listing
from sensemble.platform.storage.databases import has_content, reading
from sensemble.platform.storage.folder import Folder
from sensemble.platform.storage.outages import outages
from sensemble.platform.storage.tags import Tag

State = Literal["ours", "absent", "lost", "foreign"]
"""An absent database was never made. A lost one was, and is now missing or empty."""
_Contents = Literal["nothing", "ours", "unused", "unmarked", "foreign"]

# Whether a database holds anything that we made, and whether it holds anything at all.
_QUESTIONS = {
    "mlflow.db": f"""
        SELECT EXISTS (SELECT 1 FROM experiment_tags WHERE key = '{Tag.IDENTITY}'),
            EXISTS (SELECT 1 FROM runs) OR EXISTS (SELECT 1 FROM registered_models)
            OR EXISTS (SELECT 1 FROM experiments WHERE experiment_id != 0)
    """,
    "optuna.db": """
        SELECT EXISTS (
            SELECT 1 FROM study_user_attributes JOIN studies USING (study_id)
            WHERE key = 'key' AND study_name LIKE '%/%'
        ), EXISTS (SELECT 1 FROM studies)
    """,
}
_TRIAL_MADE_HERE = f"""
    SELECT 1 FROM tags WHERE key = '{Tag.TRIALS}'
    AND run_uuid NOT IN (SELECT run_uuid FROM tags WHERE key = '{Tag.ORIGIN}') LIMIT 1
"""


def state(folder: Folder, file: Path) -> State:
    """Classify a database without writing to it."""
    was_made = file.name in folder.settings().get("databases", ())
    if (contents := _contents(file)) == "ours":
        return "ours"
    if contents == "foreign" or (contents == "unmarked" and not was_made):
        return "foreign"
    if file == folder.mlflow_db and has_run_files(folder):
        return "ours" if _contents(file) == "ours" else "lost"  # another command may have begun
    if contents != "nothing":
        return "ours"
    if was_made or (file == folder.optuna_db and _had_studies(folder)):
        return "lost"
    return "foreign" if has_content(file) else "absent"


def require_usable(folder: Folder, file: Path, afresh: bool = False) -> State:
    """Refuse someone else's database and, unless starting `afresh`, a lost one."""
    current = state(folder, file)
    if current == "foreign" or (current == "lost" and not afresh):
        raise SensembleError(" ".join(explained(folder, file, current)))
    return current


def remember(folder: Folder, file: Path) -> None:
    """Record that the workspace has this database, so that its loss will be noticed."""
    if folder.is_workspace and file.name not in folder.settings().get("databases", ()):
        with suppress(OSError), folder.changing_settings() as settings:  # it may be read-only
            settings["databases"] = sorted({*settings.get("databases", ()), file.name})


def explained(folder: Folder, file: Path, fault: str) -> tuple[str, str]:
    """Give the problem and the remedy for a database that is `lost`, `corrupt` or `foreign`."""
    if fault == "foreign":
        return (
            f"{file} was not made by Sensemble, which leaves it as it is.",
            "Move it away, or choose another folder for the workspace.",
        )
    pattern = rf"{file.stem}-\d{{8}}-\d{{6}}-\w+\.db"
    backups = [path for path in folder.backups.glob("*.db") if re.fullmatch(pattern, path.name)]
    source = "a copy of the workspace"
    if backups:
        source += f", or from {listing(sorted(backups, reverse=True), most=3)} (newest first)"
    remedy = (
        f"Restore it from {source}, and delete any {file.name}-wal and {file.name}-shm that did "
        "not come with it. To start with an empty one, run `sensemble store --afresh`."
    )
    if fault == "corrupt":
        return "The database is corrupt.", remedy
    held = "runs" if file == folder.mlflow_db else "studies"
    if held not in folder.settings():
        words = "ADDRESS --leave-runs" if held == "runs" else "--studies ADDRESS"
        remedy += f" If they are in another database, run `sensemble store {words}`."
    condition = "has been emptied" if file.exists() else "is missing"
    return f"{file} {condition}, and it held this workspace's {held}.", remedy


def has_run_files(folder: Folder) -> bool:
    """Return whether the workspace folder holds the artifacts of any run."""
    return any(
        re.fullmatch("[0-9a-f]{32}", run.parent.name)
        for facts in folder.datasets.glob("*/dataset.json")
        for run in (folder.artifacts / facts.parent.name).glob("*/artifacts")
    )


def _had_studies(folder: Folder) -> bool:
    """Detect studies from their trials' runs, as older workspaces do not list their databases."""
    if "studies" in folder.settings():
        return False
    with suppress(sqlite3.Error), reading(folder.mlflow_db) as connection:
        return bool(connection.execute(_TRIAL_MADE_HERE).fetchone())
    return False


def _contents(file: Path) -> _Contents:
    if not has_content(file):
        return "nothing"
    with outages(file, sqlite3.Error), reading(file) as connection:
        if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            return "nothing"
        try:
            has_ours, has_any = connection.execute(_QUESTIONS[file.name]).fetchone()
        except sqlite3.OperationalError as error:
            if "no such" not in str(error):
                raise
            return "foreign"
        if has_ours:
            return "ours"
        # We turn the write-ahead log on, which neither MLflow nor Optuna does.
        if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            return "foreign"
    return "unmarked" if has_any else "unused"
