"""A study file names a base recipe, and the values to search for any of its keys."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from sensemble import recipes
from sensemble.core.errors import SensembleError
from sensemble.core.hashing import fingerprint
from sensemble.core.identity import identity
from sensemble.core.options import Options
from sensemble.core.settings import Settings, flatten, merge
from sensemble.scoring.outputs import LABEL
from sensemble.search.objective import StudySettings
from sensemble.trainers.recipe import Recipe


class Dimension(Options):
    """Gives the values of one searched key: a list of choices, or a range from `low` to `high`."""

    choices: tuple[Any, ...] = ()
    low: float | None = None
    high: float | None = None
    step: PositiveFloat | None = None
    log: bool = False

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        is_range = self.low is not None and self.high is not None
        if is_range == bool(self.choices):
            raise ValueError("Give a list of choices, or both low and high.")
        return self

    @property
    def extremes(self) -> tuple[Any, ...]:
        """Every choice, or both ends of the range."""
        return self.choices or (self.low, self.high)

    def distribution(self, whole_numbers: bool) -> BaseDistribution:
        """Return Optuna's distribution, over integers if the key takes `whole_numbers`."""
        if self.low is None or self.high is None:
            return CategoricalDistribution([_storable(choice) for choice in self.choices])
        if whole_numbers:
            return IntDistribution(int(self.low), int(self.high), self.log, int(self.step or 1))
        return FloatDistribution(self.low, self.high, self.log, self.step)

    def value(self, stored: Any) -> Any:
        """Return the recipe's value for what Optuna drew."""
        if self.choices:
            return next(choice for choice in self.choices if _storable(choice) == stored)
        return float(f"{stored:.12g}") if isinstance(stored, float) else stored  # 0.1 × 3 is 0.3


def _list_as_choices(value: Any) -> Any:
    return {"choices": value} if isinstance(value, list) else value


class StudyFile(StudySettings):
    """Lists the keys that a study's YAML file may have."""

    recipe: str | dict[str, Any]
    space: Annotated[
        dict[str, Annotated[Dimension, BeforeValidator(_list_as_choices)]], Field(min_length=1)
    ]


@dataclass(frozen=True)
class Study:
    """Holds a checked study file, and builds the recipe of each trial."""

    name: str
    base: Settings
    space: dict[str, Dimension]
    distributions: dict[str, BaseDistribution]
    settings: StudySettings

    @classmethod
    def load(
        cls, document: recipes.Document, overrides: Mapping[str, Any], changes: Mapping[str, Any]
    ) -> Self:
        """Read a study. `overrides` set and pin recipe keys, and `changes` set the file's keys."""
        if document.kind != "study":
            raise SensembleError(
                f"'{document.name}' has no 'space' to search. Run it with `sensemble train`."
            )
        file = StudyFile.parse({**document.settings, **changes}, f"The study '{document.name}'")
        base = recipes.resolve(overrides, base=recipes.resolve(file.recipe, document.folder))
        pinned = tuple(f"{key}." for key in flatten(overrides))
        space = {
            key: values for key, values in file.space.items() if not f"{key}.".startswith(pinned)
        }
        if not space:
            raise SensembleError(
                f"Every key of '{document.name}' is pinned: nothing is left to search."
            )
        if "target" in space or base.get("target", LABEL) != LABEL:
            raise SensembleError("A study ranks its trials on the label, so it takes no 'target'.")
        distributions = _distributions(document.name, base, space)
        return cls(document.name, base, space, distributions, file)

    @property
    def key(self) -> str:
        """A hash of the recipe, space and seed. Trials are comparable only under the same key."""
        space = {key: identity(dimension) for key, dimension in self.space.items()}
        return fingerprint(identity(self.lowest), space, self.settings.seed)

    @property
    def lowest(self) -> Recipe:
        """The recipe at the low end, or the first choice, of every searched key."""
        values = {key: dimension.extremes[0] for key, dimension in self.space.items()}
        return Recipe.from_settings(merge(self.base, values))

    def values(self, params: Mapping[str, Any]) -> Settings:
        """Turn a trial's Optuna params into values of recipe keys."""
        return {key: dimension.value(params[key]) for key, dimension in self.space.items()}

    def recipe(self, params: Mapping[str, Any]) -> Recipe:
        """Build a trial's recipe, which never refits."""
        return Recipe.from_settings(merge(self.base, self.values(params) | {"refit": False}))


def _distributions(
    name: str, base: Settings, space: Mapping[str, Dimension]
) -> dict[str, BaseDistribution]:
    """Try each key's extremes now, so that a typo does not cost a night of failed trials."""
    lowest = {key: dimension.extremes[0] for key, dimension in space.items()}
    distributions = {}
    for key, dimension in space.items():
        for extreme in dimension.extremes:
            recipe = Recipe.from_settings(merge(base, {**lowest, key: extreme}), name)
        # The key's own type decides: `low: 0, high: 1` on a weight means all the numbers between.
        whole_numbers = isinstance(flatten(recipe.settings()).get(key), int)
        try:
            distributions[key] = dimension.distribution(whole_numbers)
        except ValueError as error:
            raise SensembleError(
                f"The study '{name}' is not valid:\n  space.{key}: {error}"
            ) from None
    return distributions


def _storable(choice: Any) -> Any:
    """Encode a list or mapping as JSON, since Optuna stores only scalars."""
    return json.dumps(choice) if isinstance(choice, list | dict) else choice
