"""The methods of `Workspace` that move, check and tidy a workspace."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sensemble.platform.storage.folder import Folder
from sensemble.workspace.base import Data, WorkspaceBase

if TYPE_CHECKING:
    from sensemble.platform.maintenance.doctor import Finding
    from sensemble.platform.maintenance.gc import GcPlan
    from sensemble.platform.maintenance.pull import Pulled


class UpkeepMethods(WorkspaceBase):
    """These methods move, check and tidy a workspace."""

    def move_store(
        self, runs: str | None = None, *, studies: str | None = None, copy_runs: bool = True
    ) -> list["Pulled"]:
        """Keep runs, studies or both at another address from now on.

        Args:
            runs: An MLflow server or database for the runs, or `"local"` for the folder.
            studies: A database for new studies, or `"local"` for the folder.
            copy_runs: Copy the existing runs and blends to the new address first.

        Returns:
            What happened to each run and blend.
        """
        from sensemble.platform.maintenance.move_store import move

        return move(self._stores, runs, studies, copy_runs, self.progress)

    def start_afresh(self) -> list[str]:
        """Replace the workspace's lost or corrupt databases with empty ones.

        Returns:
            The names of the databases that were replaced.
        """
        from sensemble.platform.maintenance.move_store import start_afresh

        return start_afresh(self._stores)

    def pull(
        self,
        workspace: str | Path,
        names: Sequence[str] = (),
        data: str | None = None,
        *,
        trust_plugins: bool = False,
    ) -> list["Pulled"]:
        """Copy another workspace's runs and blends into this one, with their datasets.

        Args:
            workspace: The other workspace's folder.
            names: The runs and blends to copy. By default, all of them.
            data: The name of a dataset there. By default, all of them.
            trust_plugins: Allow a saved run's plug-in code from elsewhere to run here, from now on.

        Returns:
            What happened to each run and blend.
        """
        from sensemble.platform.maintenance.plain_mlflow import workspace_at
        from sensemble.platform.maintenance.pull import pull

        source = Folder(workspace_at(workspace))
        return pull(self.store(), source, names, data, trust_plugins, self.progress)

    def doctor(self, data: Data = None, *, fix: bool = False) -> list["Finding"]:
        """Check every stored file for damage.

        Args:
            data: The dataset or its name. By default, all of them.
            fix: Repair what can be repaired, for example by dropping folds that can be retrained.

        Returns:
            The problems, each with its remedy. The list is empty if all is well.
        """
        from sensemble.platform.maintenance.doctor import examine

        names = self._one_or_all(data)
        return examine(self.folder, self.addresses, names, fix, self.progress)

    def gc(self, data: Data = None, *, keep: int = 5) -> "GcPlan":
        """Find the weights that no saved blend and none of the best runs needs.

        Args:
            data: The dataset or its name. By default, all of them.
            keep: How many of the best runs keep their weights.

        Returns:
            A plan. Nothing is deleted until you call its `free()`.
        """
        from sensemble.platform.maintenance.gc import GcPlan

        datasets = list(map(self.data, self._one_or_all(data)))
        return GcPlan.find(self.store(), datasets, keep)
