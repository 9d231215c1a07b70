"""Mending MLflow's absolute paths in a workspace that was moved or copied."""

from sqlalchemy import Engine, text

from sensemble.platform.folder import Folder
from sensemble.platform.tags import Tag

_OURS = f"""
    SELECT artifact_location FROM experiments WHERE artifact_location LIKE 'file:%/artifacts/%'
    AND (experiment_id = 0 OR experiment_id IN
        (SELECT experiment_id FROM experiment_tags WHERE key = '{Tag.IDENTITY}'))
"""
_PATHS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def mend_paths(engine: Engine, folder: Folder) -> None:
    """In one transaction, and only if there is something to mend."""
    here = f"{folder.artifacts.as_uri()}/"
    with engine.begin() as connection:
        places = {its.rpartition("/")[0] + "/" for its in connection.scalars(text(_OURS))}
        for old in places - {here}:
            for table, column in _PATHS:
                change = f"""
                    UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1)
                    WHERE instr({column}, :old) = 1 AND instr({column}, :here) != 1
                """
                connection.execute(text(change), {"old": old, "here": here})
