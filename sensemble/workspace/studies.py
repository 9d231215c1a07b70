"""The methods of `Workspace` that run and read studies."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sensemble import recipes
from sensemble.core.errors import SensembleError
from sensemble.platform.tracking.naming import check_name
from sensemble.workspace.base import Data, WorkspaceBase

if TYPE_CHECKING:
    from sensemble.search.function_objective import Function
    from sensemble.search.results import StudyResult


class StudyMethods(WorkspaceBase):
    """These methods run and read studies."""

    def search(
        self,
        study: "str | Path | Function",
        data: Data = None,
        *,
        name: str | None = None,
        trials: int | None = None,
        pruning: str | None = None,
        workers: int | None = None,
        resume: bool | str = False,
        cluster: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        **keys: Any,
    ) -> "StudyResult":
        """Run an Optuna study of a recipe's keys or of your own function, or continue one.

        Args:
            study: A shipped study's name, a YAML path, or a function `objective(trial, run)`. The
                function gets an Optuna trial and a `RunLogger`, and logs every fold.
            data: The dataset or its name. Optional if the workspace has only one.
            name: What to call the study. By default, the name of its file or function.
            trials: The number of trials to reach, counting earlier ones. By default, the study
                file's, or else 20.
            pruning: `forgiving` stops a trial that trails the best by more than one standard error,
                `strict` one that trails at all, and `none` never. By default, the study file's, or
                else `forgiving`.
            workers: How many fits run at once. By default, as many as the machine has room for.
                A function runs one trial at a time by default, and in threads with more workers.
            resume: Continue a study even though its function has been edited: True for the newest
                of `NAME`, `NAME-2` and so on, or the name of one. Unchanged, it always continues.
            cluster: The address of a Dask scheduler, to run a recipe's fits on its workers.
            overrides: Changes to the recipe by dotted key, such as `{"optimizer.lr": 1e-3}`.
            **keys: Changes to the recipe by keyword, such as `epochs=3`. With a function, the only
                key is `seed`, which seeds the sampler.

        Returns:
            The study, with its trials and its best run. If every trial of a study file failed, its
            `failure` says why.

        Example:
            def objective(trial, run):
                model = SVC(C=trial.suggest_float("C", 0.1, 100, log=True), probability=True)
                for fold in data.folds:
                    model.fit(X[fold.train], data.y[fold.train])
                    run.log_fold(fold, model.predict_proba(X[fold.valid]), classes=model.classes_)


            study = ws.search(objective, data, name="svc", trials=30)
            print(study.best_params, study.scores.estimate)
        """
        from sensemble.search.driver import Search
        from sensemble.search.function_objective import FunctionObjective

        asked = {"trials": trials, "pruning": pruning}
        changes = {key: value for key, value in asked.items() if value is not None}
        keys = {**(overrides or {}), **keys}
        if name is not None:
            check_name(name)
        if callable(study):
            if cluster is not None:
                raise SensembleError("A function runs in this process. Use workers=, not cluster=.")
            experiment = self.experiment(data)
            objective = FunctionObjective(
                experiment, study, name, keys | changes, workers, resume, self.progress
            )
            return Search(experiment, objective, self.progress).run()
        if resume:
            raise SensembleError("resume= is for functions. A study file resumes without it.")

        # These import torch, which a function may not need.
        from sensemble.search.recipe_objective import RecipeObjective
        from sensemble.search.study import Study

        loaded = Study.load(recipes.find(study), keys, changes)
        loaded = replace(loaded, name=name or loaded.name)
        with self._workers(workers, cluster, isolated=True) as pool:
            experiment = self.experiment(data)
            recipe_objective = RecipeObjective(experiment, loaded, pool, self.progress)
            return Search(experiment, recipe_objective, self.progress).run()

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
