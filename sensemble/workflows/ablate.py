"""An ablation cross-validates variants of one recipe with several seeds, and compares them."""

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
from sensemble.platform.execution.cross_validation import CrossValidation
from sensemble.platform.execution.workers import Workers
from sensemble.platform.tracking.experiment import Experiment
from sensemble.trainers.recipe import Recipe
from sensemble.workflows.train import TrainingRequest, run_all

BASE = "base"


class _AblationFile(Options):
    recipe: str | dict[str, Any]
    seeds: PositiveInt = 3
    variants: dict[str, dict[str, Any]]
    """Each variant lists its changes to the recipe, and names its baseline under `against`."""


@dataclass(frozen=True)
class Ablation:
    """Holds the recipe of each variant, and the variant that each is compared against."""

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
        """Read an ablation, add `variants` to it, and apply `overrides` to its base recipe."""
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
        changes = {name: dict(variant) for name, variant in {**file.variants, **variants}.items()}
        if not changes or BASE in changes:
            raise SensembleError(
                f"{what} needs variants under other names than '{BASE}'. "
                "Add one to its file, or give it as an option of `ablate`."
            )
        against = {name: str(variant.pop("against", BASE)) for name, variant in changes.items()}
        base = recipes.resolve(overrides, base=recipes.resolve(file.recipe, document.folder))
        recipe_of = {
            name: Recipe.from_settings(
                recipes.resolve({**variant, "refit": False}, document.folder, base), name
            )
            for name, variant in {BASE: {}, **changes}.items()
        }
        for name, other in against.items():
            if other not in recipe_of:
                raise SensembleError(f"{what}: {unknown('variant', other, recipe_of)}")
            if recipe_of[name].target != recipe_of[other].target:
                raise SensembleError(f"{what}: '{name}' and '{other}' have different targets.")
        return cls(document.name, recipe_of, against, file.seeds)

    def run(self, experiment: Experiment, workers: Workers, progress: Progress) -> Effects:
        """Train every fold that the workspace lacks, and measure each variant's effect."""
        data, requests = experiment.data, {}
        stride = max(recipe.seeds for recipe in self.recipes.values())  # no model serves twice
        for offset in range(self.seeds):
            for name, recipe in self.recipes.items():
                seeded = recipe.model_copy(update={"seed": recipe.seed + offset * stride})
                words = "-".join(re.findall(r"[\w.=+-]+", f"{self.name} {name}"))[:100]
                training = CrossValidation(experiment, seeded, workers, progress)
                requests[name, offset] = TrainingRequest(
                    f"{words}-s{seeded.seed}", training, data.folds
                )
        for name, other in self.against.items():
            if requests[name, 0].training.key == requests[other, 0].training.key:
                raise SensembleError(f"On '{data.name}', '{name}' is the same recipe as '{other}'.")
        trained = run_all(experiment, list(requests.values()), workers, progress)
        runs = dict(zip(requests, trained, strict=True))
        seeds = {
            name: [runs[name, offset].predictions() for offset in range(self.seeds)]
            for name in self.recipes
        }
        return effects(data.for_head(self.recipes[BASE].target), seeds, self.against)
