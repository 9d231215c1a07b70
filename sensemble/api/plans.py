"""A plan: several recipes and the blend over them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt

from sensemble import recipes
from sensemble.core.options import Options
from sensemble.ensemble.selection import Selection
from sensemble.trainers.recipe import Recipe


class _BlendOptions(Options):
    method: str = "cv"
    top: int | None = None


class _MemberFolds(Options):
    folds: tuple[NonNegativeInt, ...] | None


class _PlanFile(Options):
    recipe: str | dict[str, Any] = {}
    """What the members have in common."""
    members: Annotated[dict[str, dict[str, Any] | None], Field(min_length=1)]
    """Each member's changes to that recipe, and `folds` if it is to train only some."""
    blend: _BlendOptions = _BlendOptions()


@dataclass(frozen=True)
class PlanMember:
    name: str
    recipe: Recipe
    folds: tuple[int, ...] | None


@dataclass(frozen=True)
class Plan:
    members: list[PlanMember]
    selection: Selection

    @classmethod
    def load(cls, document: recipes.Document, overrides: Mapping[str, Any]) -> Self:
        """`overrides` apply to every member."""
        what, folder = f"The plan '{document.name}'", document.folder
        file = _PlanFile.parse(document.settings, what)
        shared = recipes.resolve(file.recipe, folder)
        members = []
        for name, entry in file.members.items():
            changes = dict(entry or {})
            folds = _MemberFolds.parse({"folds": changes.pop("folds", None)}, what).folds
            settings = recipes.resolve(overrides, base=recipes.resolve(changes, folder, shared))
            members.append(PlanMember(name, Recipe.from_settings(settings, name), folds))
        return cls(members, Selection(file.blend.method, file.blend.top))
