"""An augmentation preview shows what a recipe's augmentation does to a clip."""

from pathlib import Path

import numpy as np

from sensemble import recipes
from sensemble.core.errors import SensembleError
from sensemble.data.clips import Clip
from sensemble.platform.storage import integrity
from sensemble.platform.tracking.experiment import Experiment
from sensemble.trainers.compatibility import adapted_to_data
from sensemble.trainers.pipeline import Pipeline
from sensemble.trainers.recipe import Recipe
from sensemble.workflows.train import find_recipe


def augmented(
    experiment: Experiment, reference: str | Path, clip: str, seed: int, trust_plugins: bool = False
) -> Clip:
    """Apply one random draw of a recipe's or a run's augmentation to a training clip."""
    data, document = experiment.data, find_recipe(experiment, reference, trust_plugins)
    integrity.require_intact(data, experiment.folder.cache)
    if document.kind != "recipe":
        raise SensembleError(f"'{document.name}' is no recipe. Name one, or a run.")
    if clip not in data.ids:
        raise SensembleError(f"'{data.name}' has no clip '{clip}'.")
    settings = recipes.resolve(document.settings, document.folder)
    recipe, _ = adapted_to_data(Recipe.from_settings(settings, document.name), data)
    (row,) = data.clips.rows([clip])
    return Pipeline(recipe, data.clips.sensors).preview(
        data.clips, row, np.random.default_rng(seed)
    )
