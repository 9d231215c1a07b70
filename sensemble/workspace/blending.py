"""The methods of `Workspace` that blend and analyse stored predictions."""

from collections.abc import Sequence

from sensemble.ensemble.blend import Blend
from sensemble.platform.tracking.blend_logger import save_blend
from sensemble.platform.tracking.records import SavedBlend
from sensemble.scoring.outputs import ALL_SENSORS
from sensemble.workflows.analyze import Analysis
from sensemble.workflows.blend import Tree, draft_blend
from sensemble.workflows.picking import Pick
from sensemble.workspace.base import Data, WorkspaceBase


class BlendingMethods(WorkspaceBase):
    """These methods blend and analyse stored predictions."""

    def try_blend(
        self,
        data: Data = None,
        *,
        method: str | None = None,
        tree: Tree | None = None,
        members: Sequence[str] | None = None,
        match: str | None = None,
        where: str | Sequence[str] = (),
        study: str | None = None,
        view: str = ALL_SENSORS,
        top: int | None = None,
        per_family: int | None = None,
        min_score: float | None = None,
        max_ms: float | None = None,
        max_mb: float | None = None,
        calibrate: bool = True,
    ) -> Blend:
        """Choose, weight and score an ensemble as `blend` does, without saving it.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.
            method: How to find the weights, as in `blend`.
            tree: A tree of means, products and routes, as in `blend`.
            members: Use these runs, by name, even pruned or partial ones.
            match: Keep the runs whose name fits this pattern, such as `radar-*`.
            where: Keep the runs that meet these conditions, such as `optimizer.lr<0.01`.
            study: Keep the trials of this study.
            view: Use the predictions made from this set of sensors, such as `imu`.
            top: Keep this many of the best runs.
            per_family: Keep this many of the best runs of each model family.
            min_score: Keep the runs whose CV score is at least this good.
            max_ms: The most milliseconds that all the members' models may take for one clip.
            max_mb: The most megabytes that all the members' weights may take.
            calibrate: Fit a temperature, so that the probabilities are as confident as they are
                right. It never changes a clip's top class.

        Returns:
            The blend, with its members and scores.
        """
        pick = Pick(members, match, where, study, view, top, per_family, min_score, max_ms, max_mb)
        return draft_blend(
            self.experiment(data), method, tree, pick, self.progress, calibrate
        ).blend

    def blend(
        self,
        data: Data = None,
        *,
        name: str = "blend",
        method: str | None = None,
        tree: Tree | None = None,
        champion: bool = False,
        members: Sequence[str] | None = None,
        match: str | None = None,
        where: str | Sequence[str] = (),
        study: str | None = None,
        view: str = ALL_SENSORS,
        top: int | None = None,
        per_family: int | None = None,
        min_score: float | None = None,
        max_ms: float | None = None,
        max_mb: float | None = None,
        calibrate: bool = True,
    ) -> SavedBlend:
        """Choose, weight and score an ensemble of runs, and register it.

        The filters combine. Only complete runs are considered, unless `members` names others.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.
            name: What to call the blend. Using a name again adds a version.
            method: How to find the weights: `cv`, `uniform`, `broad`, `power`, `greedy`, `optuna`
                or `auto`.
                The default is `auto`, or `cv` with `tree`, `members`, `top`, `per_family` or
                `min_score`.
            tree: A tree of means, products and routes, as a mapping or a YAML path. It names its
                members, so it takes no filters.
            champion: Mark it as the blend to ship. A dataset's first blend always gets the mark.
            members: Use these runs, by name, even pruned or partial ones.
            match: Keep the runs whose name fits this pattern, such as `radar-*`.
            where: Keep the runs that meet these conditions, such as `optimizer.lr<0.01`.
            study: Keep the trials of this study.
            view: Use the predictions made from this set of sensors, such as `imu`.
            top: Keep this many of the best runs.
            per_family: Keep this many of the best runs of each model family.
            min_score: Keep the runs whose CV score is at least this good.
            max_ms: The most milliseconds that all the members' models may take for one clip.
            max_mb: The most megabytes that all the members' weights may take.
            calibrate: Fit a temperature, so that the probabilities are as confident as they are
                right. It never changes a clip's top class.

        Returns:
            The saved blend.

        Example:
            blend = ws.blend(data, name="final", per_family=2, where="epochs>=10")
            print(blend.members, blend.estimate, blend.interval)
        """
        experiment = self.experiment(data)
        experiment.check_name(name, SavedBlend)
        pick = Pick(members, match, where, study, view, top, per_family, min_score, max_ms, max_mb)
        draft = draft_blend(experiment, method, tree, pick, self.progress, calibrate)
        return save_blend(experiment, draft, name, champion)

    def analysis(self, data: Data = None) -> Analysis:
        """Analyse a dataset's stored predictions.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            An object whose methods compare runs, find mistakes, draw scaling curves and more.
        """
        return Analysis(self.experiment(data))
