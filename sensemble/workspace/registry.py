"""The methods of `Workspace` that trace, change and remove what is registered."""

from sensemble.core.errors import SensembleError
from sensemble.platform.tracking.records import SavedBlend
from sensemble.workspace.base import Data, WorkspaceBase


class RegistryMethods(WorkspaceBase):
    """These methods trace, change and remove runs, blends and datasets."""

    def make_champion(self, name: str, data: Data = None) -> None:
        """Mark a saved blend as the one to ship.

        Args:
            name: The blend, named as for `find`.
            data: The dataset or its name. Optional if the workspace has only one.
        """
        experiment = self.experiment(data)
        if not isinstance(blend := experiment.find(name), SavedBlend):
            raise SensembleError(f"'{name}' is a run. Save it as a blend of one to ship it.")
        experiment.registry.set_champion(blend.registered_name, blend.version)
