"""The methods of `Workspace` that list and find runs and blends."""

from sensemble.core.hashing import fingerprint
from sensemble.ensemble.pool import best_first
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.scoring.outputs import ALL_SENSORS, LABEL, Output
from sensemble.workflows.leaderboard import Leaderboard
from sensemble.workflows.picking import Pick, searched
from sensemble.workspace.base import Data, WorkspaceBase


class LookupMethods(WorkspaceBase):
    """These methods list and find runs and blends."""

    def leaderboard(
        self,
        data: Data = None,
        *,
        view: str = ALL_SENSORS,
        head: str = LABEL,
        family: str | None = None,
        study: str | None = None,
        search: str = "",
    ) -> Leaderboard:
        """Rank the runs that have a score. Failed runs are left out.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.
            view: The name of the set of sensors that the model was given, such as `imu`.
            head: What is predicted: `label`, `class_group` or a column of the dataset.
            family: Keep the runs of this model family.
            study: Keep the trials of this study.
            search: Terms separated by commas. Each is a part of a name, a tag or a note, or a
                condition on a param, a tag or a metric, such as `epochs>=10` or `loss<0.3`.

        Returns:
            A list of runs, best first, that also has `to_frame()`.
        """
        experiment = self.experiment(data)
        usable = [run for run in experiment.runs(Output(view, head)) if run.is_usable]
        ranked = searched(best_first(experiment.data.for_head(head), usable), search)
        chosen = set(Pick(study=study).passing(usable))
        return Leaderboard(run for run in ranked if run in chosen and family in (None, run.family))

    def unranked(self, data: Data = None) -> list[Run]:
        """List the runs that failed, or have not finished a fold yet.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            The runs, newest first.
        """
        runs = self.experiment(data).runs(None)[::-1]
        return [run for run in runs if run.status == "failed" or not run.outputs]

    def stamp(self, data: Data = None) -> str:
        """Return a hash that changes whenever the dataset's runs, blends or studies do."""
        from sensemble.search.storage import Studies

        experiment = self.experiment(data)
        return fingerprint(experiment.stamp(), Studies(experiment).stamp())

    def outputs(self, data: Data = None) -> list[Output]:
        """List the combinations of view and head that have a leaderboard.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            The combinations, sorted.
        """
        return sorted(
            {output for run in self.experiment(data).runs(None) for output in run.outputs}
        )

    def blends(self, data: Data = None) -> list[SavedBlend]:
        """List the saved blends.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            The blends, newest first.
        """
        return self.experiment(data).blends()[::-1]

    def find(
        self, name: str, data: Data = None, *, view: str = ALL_SENSORS, head: str = LABEL
    ) -> Run | SavedBlend:
        """Look up a run or a saved blend.

        Args:
            name: A name, which means its newest version, or `NAME@VERSION`, an MLflow run id or
                `champion`. In place of `data`, you can write `DATASET/NAME`.
            data: The dataset or its name. Optional if the workspace has only one.
            view: The name of the set of sensors that the model was given, such as `imu`.
            head: What is predicted: `label`, `class_group` or a column of the dataset.

        Returns:
            The run or the blend.
        """
        experiment, name = self._home_of(name, data)
        return experiment.find(name, Output(view, head))

    def champion(self, data: Data = None) -> SavedBlend | None:
        """Look up the blend that is marked as the one to ship.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            The blend, or None if there is none yet.
        """
        return self.experiment(data).champion()
