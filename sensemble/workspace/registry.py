"""The methods of `Workspace` that trace, change and remove what is registered."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sensemble.core.checksums import DamagedFileError
from sensemble.core.errors import SensembleError
from sensemble.data.dataset import Dataset
from sensemble.platform.maintenance.removal import Removal, remove
from sensemble.platform.tracking import annotations, renaming
from sensemble.platform.tracking.experiment import DeletedExperimentError
from sensemble.platform.tracking.promotions import Promotion
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.workflows import lineage, promote
from sensemble.workflows.lineage import Lineage
from sensemble.workspace.base import Data, WorkspaceBase

_DATA_COLUMNS = ("name", "clips", "classes", "folds", "runs", "blends", "champion", "parent")


class RegistryMethods(WorkspaceBase):
    """These methods trace, change and remove runs, blends and datasets."""

    def show(self, name: str | Path, data: Data = None) -> Lineage:
        """Trace a run, a blend or an export to its members, recipe, code, data files and score.

        Args:
            name: A run or a blend, named as for `find`, or an exported folder. If both have that
                name, write the folder as `./NAME` or give a `Path`.
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            The lineage, which prints as text.
        """
        if not isinstance(name, Path):
            try:
                experiment, within = self._home_of(name, data)
                record = experiment.get(within)
            except SensembleError:
                if not lineage.is_export(Path(name).expanduser()):
                    raise
            else:
                return lineage.trace(experiment, record)
        return lineage.trace_export(Path(name).expanduser())

    def rename(self, old: str, new: str, data: Data = None) -> Run | SavedBlend:
        """Give a run or a blend another name. Blends that use it are not affected.

        Args:
            old: The run or blend, named as for `find`. Its other versions keep their name.
            new: A name that is not in use.
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            The run or the blend, under its new name.
        """
        return renaming.rename(*self._home_of(old, data), new)

    def tag(self, name: str, tags: Mapping[str, object], data: Data = None) -> Run | SavedBlend:
        """Set or remove tags, by which the leaderboard can be searched.

        Args:
            name: A run or a blend, named as for `find`.
            tags: The values by name, which are stored as text. None removes a tag.
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            The run or the blend, with its new `user_tags`.
        """
        return self._annotate(name, annotations.as_tags(tags), data)

    def note(self, name: str, text: str, data: Data = None) -> Run | SavedBlend:
        """Set the note of a run or a blend, in place of any earlier one.

        Args:
            name: A run or a blend, named as for `find`.
            text: The note. An empty text removes it.
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            The run or the blend, with its new `note`.
        """
        return self._annotate(name, annotations.as_tags({}, text), data)

    def rm(
        self, names: str | Sequence[str], data: Data = None, *, dry_run: bool = False
    ) -> Removal:
        """Remove runs and blends with their files, for good and without asking.

        Args:
            names: One or several runs and blends, named as for `find`. Their other versions stay.
            data: The dataset or its name. Optional if the workspace has only one.
            dry_run: Only say what would be removed.

        Returns:
            What was removed.

        Raises:
            SensembleError: If one is running, is needed by a blend or a refit that stays, or is the
                champion while other blends stay. Nothing is removed then.
        """
        homes = [
            self._home_of(name, data) for name in ([names] if isinstance(names, str) else names)
        ]
        if len({experiment.id for experiment, _ in homes}) != 1:
            raise SensembleError("Name one or more runs or blends, all of one dataset.")
        return remove(homes[0][0], [name for _, name in homes], dry_run)

    def promote(self, name: str, data: Data = None, *, reason: str | None = None) -> SavedBlend:
        """Make a blend the champion, which is the one to ship.

        Args:
            name: A blend, named as for `find`. A run is first saved as the blend `NAME-alone`.
            data: The dataset or its name. Optional if the workspace has only one.
            reason: Why, for the history of promotions.

        Returns:
            The new champion.
        """
        return promote.promote(*self._home_of(name, data), reason, self.progress)

    def make_champion(self, name: str, data: Data = None) -> None:
        """Do as `promote`, without giving a reason.

        Args:
            name: A blend or a run, as for `promote`.
            data: The dataset or its name. Optional if the workspace has only one.
        """
        self.promote(name, data)

    def rollback(
        self,
        data: Data = None,
        *,
        reason: str | None = None,
        to: str | None = None,
        dry_run: bool = False,
    ) -> SavedBlend:
        """Return to the champion before the present one. Call it again to go further back.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.
            reason: Why, for the history of promotions.
            to: The blend that you expect to return to. If it would be another, nothing changes.
            dry_run: Only say which blend it would return to.

        Returns:
            The new champion.
        """
        if dry_run:
            return promote.earlier_champion(self.experiment(data))
        return promote.roll_back(self.experiment(data), reason, to)

    def promotions(self, data: Data = None) -> list[Promotion]:
        """List the changes of the champion.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            The promotions and rollbacks, oldest first.
        """
        return self.experiment(data).registry.history()

    def list_data(self) -> list[dict[str, Any]]:
        """Describe every dataset in a few figures, as `sensemble data list` does.

        Returns:
            For each, its `name`, its numbers of `clips`, `classes`, `folds`, `runs` and `blends`,
            its `champion` and its `parent`. What cannot be read is None, and `doctor` says why.
        """
        rows = []
        for name in self.datasets():
            row: dict[str, Any] = dict.fromkeys(_DATA_COLUMNS) | {"name": name}
            with suppress(DamagedFileError, DeletedExperimentError):
                data = self.data(name)
                row |= {"clips": len(data), "classes": len(data.classes), "folds": len(data.folds)}
                row["parent"] = self._catalog.parent_of(data)
                experiment = self.experiment(data)
                champion = experiment.champion()
                row |= {"runs": len(experiment.runs(None)), "blends": len(experiment.blends())}
                row["champion"] = champion and champion.name
            rows.append(row)
        return rows

    def rm_data(
        self,
        name: Dataset | str,
        *,
        with_blends: bool = False,
        from_store: bool = False,
        dry_run: bool = False,
    ) -> Removal:
        """Remove a dataset with its runs and studies, for good and without asking.

        Args:
            name: The dataset or its name. The files that it was read from stay, as do its children.
            with_blends: Remove it even though it has saved blends, which is otherwise refused.
            from_store: On a shared store, remove its runs, blends and studies for everyone. By
                default they stay, and only this workspace's copy of the dataset is removed.
            dry_run: Only say what would be removed.

        Returns:
            What was removed.
        """
        from sensemble.workflows.remove_data import remove_data

        data = self.data(name.name if isinstance(name, Dataset) else str(name))
        return remove_data(self.store(), data, with_blends, from_store, dry_run)

    def _annotate(
        self, name: str, changes: Mapping[str, str | None], data: Data
    ) -> Run | SavedBlend:
        experiment, name = self._home_of(name, data)
        annotations.annotate(experiment, run_id := experiment.get(name).run_id, changes)
        return experiment.get(run_id)
