"""What every part of `Workspace` needs: the folder, its datasets and its stores."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sensemble.core.errors import SensembleError, lacks_extra, option
from sensemble.core.notebook import in_notebook
from sensemble.core.progress import Progress
from sensemble.data.dataset import Dataset
from sensemble.platform.storage import integrity
from sensemble.platform.storage.addresses import Addresses
from sensemble.platform.storage.catalog import Catalog
from sensemble.platform.storage.folder import Folder
from sensemble.platform.storage.store import Store
from sensemble.platform.storage.store_choice import StoreChoice
from sensemble.platform.tracking.experiment import Experiment

if TYPE_CHECKING:
    from sensemble.platform.execution.workers import Workers

Data = Dataset | str | None
"""A dataset, its name, or None for the workspace's only one."""


def _default_progress() -> Progress:
    """Show progress in a notebook, and keep a script quiet."""
    if not in_notebook():
        return Progress()
    from sensemble.core.progress_bars import NotebookProgress

    return NotebookProgress()


class WorkspaceBase:
    """These methods open a workspace's datasets and stores."""

    def __init__(self, path: str | Path | None = None, progress: Progress | None = None) -> None:
        self.folder = Folder(path)
        self.progress = progress or _default_progress()
        self._stores = StoreChoice(self.folder, self.progress)
        self._catalog = Catalog(self.folder)

    def __repr__(self) -> str:
        return f"Workspace({str(self.folder.root)!r})"

    @property
    def addresses(self) -> Addresses:
        """The addresses of the stores that hold the runs and the studies."""
        return self._stores.addresses

    def datasets(self) -> list[str]:
        """List the datasets.

        Returns:
            Their names.
        """
        return self._catalog.names()

    def data(self, data: Data = None) -> Dataset:
        """Open a dataset.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            The dataset.
        """
        return data if isinstance(data, Dataset) else self._catalog.get(data)

    def store(self) -> Store:
        """Open the MLflow store, creating it on first use."""
        return self._stores.open()

    def experiment(self, data: Data = None) -> Experiment:
        """Open the MLflow experiment that holds a dataset's runs."""
        dataset = self.data(data)  # first, so that a mistyped workspace creates nothing
        if dataset.is_preview:
            raise SensembleError(f"'{dataset.name}' is from a dry run. Add it without dry_run=.")
        integrity.require_intact_labels(dataset, self.folder.cache)
        return Experiment(self.store(), dataset)

    def _home_of(self, name: str, data: Data) -> tuple[Experiment, str]:
        """Open the experiment of a `NAME` or a `DATASET/NAME`, and give the name within it."""
        dataset, _, rest = name.partition("/") if isinstance(name, str) else ("", "", "")
        if rest and data is None and dataset in (names := self.datasets()):
            experiment = self.experiment(dataset)
            if len(names) > 1 or not experiment.named(name):  # a run's name may hold a slash
                return experiment, rest
        return self.experiment(data), name

    def _one_or_all(self, data: Data) -> list[str]:
        return (data is None and self.datasets()) or [self.data(data).name]

    def _workers(self, count: int | None, cluster: str | None, **local: Any) -> "Workers":
        if cluster is None:
            from sensemble.platform.execution.local_workers import LocalWorkers

            return LocalWorkers(count, **local)
        if find_spec("distributed") is None:
            raise lacks_extra(option("cluster"))
        from sensemble.platform.execution.cluster import Cluster

        return Cluster(cluster, count, self.progress)
