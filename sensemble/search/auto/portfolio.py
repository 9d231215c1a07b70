"""The portfolio is the list of recipes that `auto` tries, adapted to a dataset's sensors."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from sensemble import recipes
from sensemble.core.options import Options
from sensemble.core.settings import Settings, merge
from sensemble.data.clips import Clips
from sensemble.data.dataset import Dataset
from sensemble.data.sensors import SensorKind, values_per_frame
from sensemble.trainers.batching import steps_per_epoch
from sensemble.trainers.recipe import Recipe

_FEW_ROWS_A_CLASS = 100
_MANY_ROWS = 10_000
_MANY_CHANNELS = 48
_WHOLE_PATCHES = 32
_MOST_FRAMES = 8192
_BY_CLASS = {"macro_f1": 0.5, "balanced_accuracy": 1.0}
"""These count each class alike, so they get `class_weights`. F1 also counts false alarms."""


class _Entry(Options):
    recipe: dict[str, Any]
    family: str | None = None
    """The best score of a family decides how soon its later members are trained."""
    share: Annotated[float, Field(gt=0, le=1)] | None = None
    """It may take this share of the time that is left, in place of an equal one."""
    effort: Literal["epochs", "model.dilations"] = "epochs"
    """The key that is lowered to fit its time."""
    needs: SensorKind | None = None
    most_channels: PositiveInt | None = None
    longer_than: NonNegativeInt = 0
    """The recipe is tried only if the median clip has more frames than this."""
    epochs: PositiveInt = 16
    steps: NonNegativeInt = 600
    own_frames: PositiveInt | None = None
    """Keep the clips' median length, up to this many frames, so that fast motion survives."""
    bins: PositiveInt = 64
    """Maps with more bins than this are resized."""


class _File(Options):
    members: dict[str, _Entry]
    space: dict[str, Any]


@dataclass(frozen=True)
class PortfolioRecipe:
    """Names a recipe that `auto` may train, with the most effort that is of use."""

    name: str
    recipe: Recipe
    family: str
    share: float | None
    effort_key: str
    """The recipe key that its time is in proportion to, such as `epochs`."""

    @property
    def effort(self) -> int:
        """The recipe's own value of `effort_key`."""
        return attrgetter(self.effort_key)(self.recipe)

    def with_effort(self, effort: int) -> Recipe:
        """Return the recipe with another value of `effort_key`."""
        return Recipe.from_settings(merge(self.recipe.settings(), {self.effort_key: effort}))


@dataclass(frozen=True)
class Portfolio:
    """Holds the recipes to try, in order, and the space to search with any time that is left."""

    candidates: list[PortfolioRecipe]
    space: Settings

    @classmethod
    def on(cls, data: Dataset, one_model_each: bool = False) -> "Portfolio":
        """Adapt the shipped portfolio to `data`. With `one_model_each`, every recipe refits."""
        file = _File.parse(recipes.find(recipes.PORTFOLIO).settings, "The portfolio")
        refit = one_model_each or len(data) < _FEW_ROWS_A_CLASS * len(data.classes)
        changes: Settings = {"refit": refit, "validations": 2}
        if data.metric.name in _BY_CLASS:
            changes["class_weights"] = _BY_CLASS[data.metric.name]
        candidates = [
            PortfolioRecipe(
                name,
                _adapted(entry, data, changes | {"seed": seed}),
                entry.family or name,
                entry.share,
                entry.effort,
            )
            for seed, (name, entry) in enumerate(file.members.items())
            if _suits(entry, data.clips)
        ]
        return cls(candidates, file.space)


def next_wave(
    candidates: Sequence[PortfolioRecipe],
    waiting: Sequence[PortfolioRecipe],
    accuracies: Mapping[str, float],
    rows: int,
    at_once: int,
) -> list[PortfolioRecipe]:
    """Choose the recipes to train next: the first of an untried family, or else of the best one.

    Each member that a family has had counts against it by one standard error of an accuracy, so
    families that are within noise of each other take turns. `accuracies` are by member. Quick
    members, which have a `share`, go together, so that no core waits for the last fold of each.
    """
    wave, left = list[PortfolioRecipe](), list(waiting)

    def promise(candidate: PortfolioRecipe) -> float:
        kin = [it.name for it in candidates if it.family == candidate.family and it not in left]
        if not kin:
            return math.inf
        best = max(accuracies.get(name, 0.0) for name in kin)
        return best - len(kin) * math.sqrt((best * (1 - best) + 1 / rows) / rows)

    while left:
        chosen = max(left, key=promise)
        shares = [each.share or 1 for each in (*wave, chosen)]
        if len(wave) >= at_once and sum(shares) >= 1:
            break
        wave.append(chosen)
        left.remove(chosen)
    return wave


def _suits(entry: _Entry, clips: Clips) -> bool:
    return (
        entry.needs in {None, *(sensor.kind for sensor in clips.sensors)}
        and float(np.median(clips.lengths)) > entry.longer_than
        and values_per_frame(clips.sensors) <= (entry.most_channels or math.inf)
    )


def _adapted(entry: _Entry, data: Dataset, changes: Settings) -> Recipe:
    settings = merge(recipes.resolve(entry.recipe), changes)
    for sized in (_for_channels, _for_length, _for_maps):
        if settings["features"].get("resample"):
            settings = merge(settings, sized(entry, data.clips, settings))
    if not settings["features"].get("resample") and np.median(data.clips.lengths) > _MOST_FRAMES:
        settings = merge(settings, {"features.resample": _MOST_FRAMES})
    recipe = Recipe.from_settings(settings)
    batch_size = recipe.batch_size * (4 if len(data) > _MANY_ROWS else 1)
    steps = steps_per_epoch(len(data.folds[0].train), batch_size)
    epochs = max(entry.epochs, math.ceil(entry.steps / steps))
    return recipe.model_copy(update={"batch_size": batch_size, "epochs": epochs})


def _for_channels(entry: _Entry, clips: Clips, settings: Settings) -> Settings:
    """Save time on wide data: use fewer frames, and drop `channel_leak`, which is quadratic."""
    if values_per_frame(clips.sensors) <= _MANY_CHANNELS:
        return {}
    changes: Settings = {"augment.raw.channel_leak": False}
    if entry.own_frames is None:
        changes |= _with_frames(settings["features"]["resample"] // 2, settings)
    return changes


def _for_length(entry: _Entry, clips: Clips, settings: Settings) -> Settings:
    if entry.own_frames is None:
        return {}
    median = math.ceil(np.median(clips.lengths) / _WHOLE_PATCHES) * _WHOLE_PATCHES
    return _with_frames(
        min(max(settings["features"]["resample"], median), entry.own_frames), settings
    )


def _for_maps(entry: _Entry, clips: Clips, settings: Settings) -> Settings:
    bins = max((sensor.shape[1] for sensor in clips.sensors if sensor.kind == "map"), default=0)
    changes: Settings = {}
    if bins > entry.bins:
        changes["features.resize"] = [settings["features"]["resample"], entry.bins]
    if bins and "range_shift" in settings["augment"]["always"]:
        changes["augment.always.range_shift.bins"] = max(1, bins // 10)
    return changes


def _with_frames(frames: int, settings: Settings) -> Settings:
    """Resample to `frames`, and scale the patch so that the network keeps its number of steps."""
    changes, before = {"features.resample": frames}, settings["features"]["resample"]
    if patch := settings["model"].get("patch"):
        changes["model.patch"] = max(1, patch * frames // before)
    return changes
