"""The workspace's MLflow database."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from mlflow import MlflowClient
from mlflow.store.entities import PagedList
from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore as RegistryStore
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore as TrackingStore
from sqlalchemy import NullPool, create_engine, text

from sensemble.core.hashing import fingerprint
from sensemble.platform.folder import Folder, sqlite_uri
from sensemble.platform.records import Tag

_Item = TypeVar("_Item")

_OF_ITS_RUNS = "JOIN runs USING (run_uuid) WHERE experiment_id = :id"
# A run's metrics are always followed by a tag or by its end.
_STAMP_QUERIES = (
    "SELECT run_uuid, name, status, end_time, lifecycle_stage FROM runs WHERE experiment_id = :id",
    f"SELECT run_uuid, value FROM tags {_OF_ITS_RUNS} AND key = :status",
    f"SELECT count(*), sum(length(value)) FROM tags {_OF_ITS_RUNS}",
    f"SELECT count(*) FROM params {_OF_ITS_RUNS}",
    "SELECT run_id, version, current_stage FROM model_versions JOIN runs ON run_id = run_uuid "
    "WHERE experiment_id = :id",
    "SELECT name, alias, version FROM registered_model_aliases",
)


def open_store(folder: Folder) -> MlflowClient:
    uri = sqlite_uri(folder.mlflow_db)
    if not folder.mlflow_db.exists():
        folder.create()
        with folder.lock("store"):
            if not folder.mlflow_db.exists():
                _create(folder)
                # MLflow keeps connections by URI, even to a workspace that was since deleted.
                TrackingStore(uri, folder.artifacts.as_uri()).engine.dispose()
                RegistryStore(uri).engine.dispose()
    return MlflowClient(tracking_uri=uri, registry_uri=uri)


def stamp(folder: Folder, experiment: str) -> str:
    """Changes when a run, a fold, a name or the champion does, but not with each point of a curve.

    It takes a fiftieth of the time that MLflow needs to list the runs.
    """
    engine = create_engine(sqlite_uri(folder.mlflow_db), poolclass=NullPool)
    asked = {"id": int(experiment), "status": Tag.STATUS}
    with engine.connect() as connection:
        answers = [connection.execute(text(query), asked).all() for query in _STAMP_QUERIES]
    return fingerprint(str(folder.root), [list(map(tuple, rows)) for rows in answers])


def every_page(search: Callable[[str | None], PagedList[_Item]]) -> Iterator[_Item]:
    """MLflow's searches return one page at a time."""
    token = None
    while True:
        page = search(token)
        yield from page
        if not (token := page.token):
            return


def _create(folder: Folder) -> None:
    """Build it aside: a race or a kill during the first migrations would corrupt it."""
    with TemporaryDirectory(dir=folder.root, prefix=".creating-") as scratch:
        draft = Path(scratch) / "mlflow.db"
        engine = TrackingStore(sqlite_uri(draft), folder.artifacts.as_uri()).engine
        with engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # readers never block the trainer
        engine.dispose()
        draft.rename(folder.mlflow_db)
