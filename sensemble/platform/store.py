"""The workspace's MLflow database."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from mlflow import MlflowClient
from mlflow.store.entities import PagedList
from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore as RegistryStore
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore as TrackingStore

from sensemble.platform.folder import Folder, sqlite_uri

_Item = TypeVar("_Item")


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
