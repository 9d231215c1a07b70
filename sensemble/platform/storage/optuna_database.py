"""This module creates and migrates the workspace's Optuna database."""

from pathlib import Path

import optuna
from optuna.storages import RDBStorage
from sqlalchemy import Engine

from sensemble.platform.storage import database_checks
from sensemble.platform.storage.databases import (
    DatabaseSchema,
    prepare,
)
from sensemble.platform.storage.folder import Folder


def _built(uri: str) -> Engine:
    storage = RDBStorage(uri, skip_compatibility_check=True)
    if storage.get_current_version() != storage.get_head_version():
        storage.upgrade()
    return storage.engine


_SCHEMA = DatabaseSchema(
    "Optuna", Path(optuna.storages.__file__).parent / "_rdb" / "alembic", _built
)


def prepare_database(folder: Folder) -> None:
    """Create the workspace's database of studies, or migrate it."""
    prepare(folder, folder.optuna_db, _SCHEMA)
    database_checks.remember(folder, folder.optuna_db)
