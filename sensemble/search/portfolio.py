"""The recipes that `auto` tries, fitted to the kinds and the size of a dataset's sensors."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from sensemble import recipes
from sensemble.core.dataset import Dataset
from sensemble.core.options import Options
from sensemble.core.sensors import SensorKind
from sensemble.core.settings import Settings, merge
from sensemble.trainers.batching import steps_per_epoch
from sensemble.trainers.recipe import Recipe

_FEW_ROWS_A_CLASS = 100
_MANY_ROWS = 10_000
_MANY_CHANNELS = 48
_STEPS = 32


class _Entry(Options):
    recipe: dict[str, Any]
    needs: SensorKind | None = None
    epochs: PositiveInt = 16
    steps: NonNegativeInt = 600
    own_frames: PositiveInt | None = None
    """Keep the clips' median length, up to this many frames, for what happens fast."""
    bins: PositiveInt = 64
    """The most that it sees of a map."""


class _File(Options):
    members: dict[str, _Entry]
    space: dict[str, Any]


@dataclass(frozen=True)
class Contender:
    name: str
    recipe: Recipe
    """With as many epochs as are of use."""


@dataclass(frozen=True)
class Portfolio:
    contenders: list[Contender]
    space: Settings

    @classmethod
    def on(cls, data: Dataset, one_model_each: bool = False) -> "Portfolio":
        file = _File.parse(recipes.find(recipes.PORTFOLIO).settings, "The portfolio")
        kinds = {None, *(sensor.kind for sensor in data.clips.sensors)}
        refit = one_model_each or len(data) < _FEW_ROWS_A_CLASS * len(data.classes)
        contenders = [
            Contender(name, _fitted(entry, data, {"seed": seed, "refit": refit, "validations": 2}))
            for seed, (name, entry) in enumerate(file.members.items())
            if entry.needs in kinds
        ]
        return cls(contenders, file.space)


def _fitted(entry: _Entry, data: Dataset, changes: Settings) -> Recipe:
    settings, sensors = merge(recipes.resolve(entry.recipe), changes), data.clips.sensors
    frames, patch = settings["features"].get("resample"), settings["model"].get("patch")
    if frames is not None:
        if entry.own_frames is not None:
            median = math.ceil(np.median(data.clips.lengths) / _STEPS) * _STEPS
            frames = min(max(frames, median), entry.own_frames)
            patch = patch and frames // _STEPS
        elif sum(math.prod(sensor.shape) for sensor in sensors) > _MANY_CHANNELS:
            frames, patch = frames // 2, patch and patch // 2  # such frames cost more than steps
        settings = merge(
            settings, {"features.resample": frames, **({"model.patch": patch} if patch else {})}
        )
    if bins := max((sensor.shape[1] for sensor in sensors if sensor.kind == "map"), default=0):
        if frames is not None and bins > entry.bins:
            settings = merge(settings, {"features.resize": [frames, entry.bins]})
        if "range_shift" in settings["augment"]["always"]:
            settings = merge(settings, {"augment.always.range_shift.bins": max(1, bins // 10)})
    recipe = Recipe.from_settings(settings)
    batch_size = recipe.batch_size * (4 if len(data) > _MANY_ROWS else 1)
    steps = steps_per_epoch(len(data.folds[0].train), batch_size)
    epochs = max(entry.epochs, math.ceil(entry.steps / steps))
    return recipe.model_copy(update={"batch_size": batch_size, "epochs": epochs})
