"""The methods of `Workspace` that run and read studies."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sensemble import recipes
from sensemble.workspace.base import Data, WorkspaceBase

if TYPE_CHECKING:
    from sensemble.search.results import StudyResult


class StudyMethods(WorkspaceBase):
    """These methods run and read studies."""

    def search(
        self,
        study: str | Path,
        data: Data = None,
        *,
        trials: int | None = None,
        pruning: str | None = None,
        workers: int | None = None,
        cluster: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        **keys: Any,
    ) -> "StudyResult":
        """Run an Optuna study over a recipe's keys, or continue one.

        Args:
            study: A shipped study's name, or a YAML path.
            data: The dataset or its name. Optional if the workspace has only one.
            trials: The number of trials to reach, counting earlier ones. By default, the study's.
            pruning: `forgiving` stops a trial that trails the best by more than one standard error,
                `strict` one that trails at all, and `none` never. By default, the study's.
            workers: How many fits run at once. By default, as many as the machine has room for.
            cluster: The address of a Dask scheduler, to run the fits on its workers.
            overrides: Changes to the recipe by dotted key, such as `{"optimizer.lr": 1e-3}`.
            **keys: Changes to the recipe by keyword, such as `epochs=3`.

        Returns:
            The study, with its trials and its best run.
        """
        from sensemble.search.driver import Search
        from sensemble.search.study import Study

        asked = {"trials": trials, "pruning": pruning}
        changes = {key: value for key, value in asked.items() if value is not None}
        loaded = Study.load(recipes.find(study), {**(overrides or {}), **keys}, changes)
        with self._workers(workers, cluster, isolated=True) as pool:
            return Search(self.experiment(data), loaded, pool, self.progress).run()

    def studies(self, data: Data = None) -> list[str]:
        """List a dataset's studies.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            Their names, newest first.
        """
        from sensemble.search.storage import Studies

        return Studies(self.experiment(data)).names()

    def study(self, name: str, data: Data = None) -> "StudyResult":
        """Read a study, even while it runs.

        Args:
            name: The study's name.
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            The study, with its trials so far.
        """
        from sensemble.search.storage import Studies

        return Studies(self.experiment(data)).find(name)
