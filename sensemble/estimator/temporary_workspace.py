"""A temporary workspace leaves nothing behind: no file, no open database and no shared run."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from sensemble.core.progress import Progress
from sensemble.platform.storage import databases
from sensemble.platform.storage.folder import Folder
from sensemble.workspace import Workspace


class _Silent(Progress):
    def warn(self, text: str) -> None:
        pass


@contextmanager
def temporary_workspace() -> Iterator[Workspace]:
    """Yield a workspace that keeps its runs to itself, whatever MLFLOW_TRACKING_URI says."""
    with TemporaryDirectory(prefix="sensemble-", ignore_cleanup_errors=True) as folder:
        with Folder(folder).changing_settings() as settings:
            settings.update(runs=None, studies=None)
        ws = Workspace(folder, _Silent())  # which would warn that the variable is ignored
        ws.progress = Progress()
        try:
            yield ws
        finally:
            # MLflow keeps its connections for good, and a benchmark would run out of open files.
            databases.close_engines()
