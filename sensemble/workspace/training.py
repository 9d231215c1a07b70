"""The methods of `Workspace` that train recipes."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sensemble.data.clips import Clip
from sensemble.ensemble.costs import Cost
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.search.auto.budget import Budget
from sensemble.workflows.background import Background
from sensemble.workspace.base import Data, WorkspaceBase

if TYPE_CHECKING:
    from sensemble.analysis.ablation_effects import Effects


class TrainingMethods(WorkspaceBase):
    """These methods train recipes."""

    def train(
        self,
        recipe: str | Path | Mapping[str, Any] | Callable[..., Any],
        data: Data = None,
        *,
        name: str | None = None,
        folds: Sequence[int] | None = None,
        workers: int | None = None,
        cluster: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        trust_plugins: bool = False,
        **keys: Any,
    ) -> Run | SavedBlend:
        """Cross-validate a recipe. Folds that it has already finished are not trained again.

        Args:
            recipe: A shipped recipe's name, a YAML path, a mapping, or the name of a saved run or
                blend of any dataset. It may also be a plan, which lists several recipes to blend,
                or a network of your own: a subclass of `nn.Module`, a function that returns a
                module, or `"FILE.py:NAME"`. That maps (batch, channels, frames) to class logits.
            data: The dataset or its name. Optional if the workspace has only one.
            name: What to call the run. By default, the recipe's name and the changed keys.
            folds: Train only these folds, counted from 0. By default, all of them.
            workers: How many fits run at once. By default, as many as the machine has room for.
            cluster: The address of a Dask scheduler, to run the fits on its workers.
            overrides: Changes to the recipe by dotted key, such as `{"optimizer.lr": 1e-3}`.
            trust_plugins: Allow a saved run's plug-in code from elsewhere to run here, from now on.
            **keys: Changes to the recipe by keyword, such as `epochs=3`.

        Returns:
            The run, or for a plan, the blend of its members.

        Example:
            run = ws.train("conv1d", data, epochs=3, overrides={"optimizer.lr": 1e-3})
            mine = ws.train(MyNet, data, epochs=5, model={"width": 64})
        """
        from sensemble.workflows.train import train

        changes, experiment = {**(overrides or {}), **keys}, self.experiment(data)
        with self._workers(workers, cluster) as pool:
            return train(
                experiment, recipe, name, folds, changes, pool, self.progress, trust_plugins
            )

    def auto(
        self,
        data: Data = None,
        *,
        budget: float,
        name: str = "auto",
        max_ms: float | None = None,
        max_mb: float | None = None,
        workers: int | None = None,
        cluster: str | None = None,
        started: float | None = None,
    ) -> SavedBlend:
        """Train the recipes that suit the data within a time budget, and save their blend.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.
            budget: The time to spend, in seconds.
            name: What to call the blend.
            max_ms: The most milliseconds that all the blend's models may take for one clip.
            max_mb: The most megabytes that all the blend's weights may take.
            workers: How many fits run at once. By default, as many as the machine has room for.
            cluster: The address of a Dask scheduler, to run the fits on its workers.
            started: The reading of `time.monotonic()` that the budget counts from. By default, now.

        Returns:
            The saved blend.
        """
        clock = Budget(time.monotonic() if started is None else started, budget)
        limit, dataset = Cost.limit(max_ms, max_mb), self.data(data)
        with self._workers(workers, cluster, recipes=8, isolated=True) as pool:
            from sensemble.workflows.auto import Auto

            return Auto(self.experiment(dataset), name, clock, limit, pool, self.progress).run()

    def ablate(
        self,
        ablation: str | Path | Mapping[str, Any],
        data: Data = None,
        *,
        seeds: int | None = None,
        variants: Mapping[str, Mapping[str, Any]] | None = None,
        workers: int | None = None,
        cluster: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        **keys: Any,
    ) -> "Effects":
        """Train every variant of a recipe with several seeds, and measure what each change does.

        Args:
            ablation: An ablation, or a recipe if you give `variants`, as a shipped name, a YAML
                path or a mapping.
            data: The dataset or its name. Optional if the workspace has only one.
            seeds: How many seeds to train each variant with. By default, the ablation's number.
            variants: The changed keys of each variant, by its name.
            workers: How many fits run at once. By default, as many as the machine has room for.
            cluster: The address of a Dask scheduler, to run the fits on its workers.
            overrides: Changes to the recipe by dotted key, such as `{"optimizer.lr": 1e-3}`.
            **keys: Changes to the recipe by keyword, such as `epochs=3`.

        Returns:
            The effect of each variant on the score.
        """
        from sensemble.workflows.ablate import Ablation

        loaded = Ablation.load(ablation, seeds, variants or {}, {**(overrides or {}), **keys})
        with self._workers(workers, cluster) as pool:
            return loaded.run(self.experiment(data), pool, self.progress)

    def preview(
        self,
        recipe: str | Path,
        clip: str,
        data: Data = None,
        *,
        seed: int = 0,
        trust_plugins: bool = False,
    ) -> Clip:
        """Apply a recipe's augmentation to one training clip, to see what it does.

        Args:
            recipe: A shipped recipe's name, a YAML path or a run's name.
            clip: The clip's id.
            data: The dataset or its name. Optional if the workspace has only one.
            seed: The seed of the random augmentation.
            trust_plugins: Allow a saved run's plug-in code from elsewhere to run here, from now on.

        Returns:
            The augmented clip, as arrays by sensor name.
        """
        from sensemble.workflows.augmentation_preview import augmented

        return augmented(self.experiment(data), recipe, clip, seed, trust_plugins)

    def background(self, data: Data = None) -> Background:
        """Manage studies and training that continue after this process has ended.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            An object that launches, lists, stops and resumes the dataset's background tasks.
        """
        dataset = self.data(data)
        experiment = partial(self.experiment, dataset)
        return Background(self.folder.root, dataset.name, self.addresses, experiment)
