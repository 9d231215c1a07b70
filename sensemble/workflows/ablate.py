"""An ablation: variants of one recipe, each trained on every fold with several seeds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import PositiveInt

from sensemble import recipes
from sensemble.analysis.ablation_effects import Effects, effects
from sensemble.core.errors import SensembleError, unknown
from sensemble.core.options import Options
from sensemble.core.progress import Progress
from sensemble.platform.execution.cross_validation import Training
from sensemble.platform.execution.workers import Workers
from sensemble.platform.tracking.experiment import Experiment
from sensemble.trainers.recipe import Recipe
from sensemble.workflows.train import TrainingRequest, run_all

BASE = "base"


class _AblationFile(Options):
    recipe: str | dict[str, Any]
    seeds: PositiveInt = 3
    variants: dict[str, dict[str, Any]]
    """Each one's changes to the recipe, and what to compare it with under `against`."""


@dataclass(frozen=True)
class Ablation:
    name: str
    recipes: dict[str, Recipe]
    against: dict[str, str]
    seeds: int

    @classmethod
    def load(
        cls,
        reference: str | Path | Mapping[str, Any],
        seeds: int | None,
        variants: Mapping[str, Mapping[str, Any]],
        overrides: Mapping[str, Any],
    ) -> Self:
        """`variants` join the file's own. `overrides` change the recipe that all start from."""
        if isinstance(reference, Mapping):
            document = recipes.Document("ablation", dict(reference))
        else:
            document = recipes.find(reference)
        if document.kind not in ("ablation", "recipe"):
            raise SensembleError(
                f"'{document.name}' is a {document.kind}. Name one of its recipes."
            )
        settings = dict(document.settings)
        if document.kind == "recipe":
            settings = {"recipe": settings, "variants": {}}
        what = f"The ablation '{document.name}'"
        file = _AblationFile.parse(settings | ({} if seeds is None else {"seeds": seeds}), what)
        changes = {name: dict(its) for name, its in {**file.variants, **variants}.items()}
        if not changes or BASE in changes:
            raise SensembleError(
                f"{what} needs variants under other names than '{BASE}'. "
                "Add one to its file, or give it as an option of `ablate`."
            )
        against = {name: str(its.pop("against", BASE)) for name, its in changes.items()}
        base = recipes.resolve(overrides, base=recipes.resolve(file.recipe, document.folder))
        found = {
            name: Recipe.from_settings(
                recipes.resolve({**its, "refit": False}, document.folder, base), name
            )
            for name, its in {BASE: {}, **changes}.items()
        }
        for name, other in against.items():
            if other not in found:
                raise SensembleError(f"{what}: {unknown('variant', other, found)}")
            if found[name].target != found[other].target:
                raise SensembleError(f"{what}: '{name}' and '{other}' have different targets.")
        return cls(document.name, found, against, file.seeds)

    def run(self, experiment: Experiment, workers: Workers, progress: Progress) -> Effects:
        """Nothing is pruned. Runs that the workspace already has are not trained again."""
        data, tasks = experiment.data, {}
        stride = max(recipe.seeds for recipe in self.recipes.values())  # no model serves twice
        for offset in range(self.seeds):
            for name, recipe in self.recipes.items():
                seeded = recipe.model_copy(update={"seed": recipe.seed + offset * stride})
                words = "-".join(re.findall(r"[\w.=+-]+", f"{self.name} {name}"))[:100]
                training = Training(experiment, seeded, workers, progress)
                tasks[name, offset] = TrainingRequest(
                    f"{words}-s{seeded.seed}", training, data.folds
                )
        for name, other in self.against.items():
            if tasks[name, 0].training.key == tasks[other, 0].training.key:
                raise SensembleError(f"On '{data.name}', '{name}' is the same recipe as '{other}'.")
        trained = run_all(experiment, list(tasks.values()), workers, progress)
        runs = dict(zip(tasks, trained, strict=True))
        seeds = {
            name: [runs[name, offset].predictions() for offset in range(self.seeds)]
            for name in self.recipes
        }
        return effects(data.for_head(self.recipes[BASE].target), seeds, self.against)
