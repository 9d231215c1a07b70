"""A plan is a file that names several recipes and says how to blend their runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt

from sensemble import recipes
from sensemble.core.errors import SensembleError, unknown
from sensemble.core.options import Options
from sensemble.core.settings import Settings, flatten, merge
from sensemble.ensemble.selection import Selection
from sensemble.ensemble.tree import AnyNode, Member, Node
from sensemble.scoring.outputs import ALL_SENSORS, LABEL
from sensemble.trainers.recipe import Recipe


class _BlendOptions(Options):
    method: str = "cv"
    top: int | None = None
    tree: AnyNode | None = None
    """The tree refers to members by name. Without one, the blend is their mean."""


class _MemberKeys(Options):
    folds: tuple[NonNegativeInt, ...] | None = None
    """Train only these folds."""
    optional: bool = False
    """Leave the member out where the data lacks its `target`."""


class _PlanFile(Options):
    recipe: str | dict[str, Any] = {}
    """Every member starts from this recipe."""
    members: Annotated[dict[str, dict[str, Any] | None], Field(min_length=1)]
    """Each member lists its changes to that recipe, and may set `folds` and `optional`."""
    blend: _BlendOptions = _BlendOptions()


@dataclass(frozen=True)
class PlanMember:
    """Holds one recipe of a plan, and the folds to train it on, where None means all."""

    name: str
    recipe: Recipe
    folds: tuple[int, ...] | None
    optional: bool


@dataclass(frozen=True)
class Plan:
    """Holds a plan's members, and the tree or the selection method that blends them."""

    members: list[PlanMember]
    selection: Selection
    tree: Node | None

    @classmethod
    def load(cls, document: recipes.Document, overrides: Mapping[str, Any]) -> Self:
        """Read and check a plan, and apply `overrides` to each of its members."""
        what, folder = f"The plan '{document.name}'", document.folder
        file = _PlanFile.parse(document.settings, what)
        shared = recipes.resolve(file.recipe, folder)
        written, keys = {}, {}
        for name, entry in file.members.items():
            changes = dict(entry or {})
            member_keys = {
                key: changes.pop(key) for key in _MemberKeys.model_fields if key in changes
            }
            keys[name] = _MemberKeys.parse(member_keys, what)
            written[name] = recipes.resolve(changes, folder, shared)
        members = [
            PlanMember(name, recipe, keys[name].folds, keys[name].optional)
            for name, recipe in _overridden(written, overrides).items()
        ]
        plan = cls(members, Selection(file.blend.method, file.blend.top), file.blend.tree)
        if problems := plan._problems():
            raise SensembleError(f"{what} is not valid:" + "".join(f"\n  {p}" for p in problems))
        return plan

    def tree_over(self, run_ids: Mapping[str, str]) -> Node | None:
        """Return the tree with run ids in place of names, and without members that have no run."""
        if (tree := self.tree) is None:
            return None
        for absent in [member for member, _ in tree.shares() if member.run not in run_ids]:
            if (rest := tree.without(absent.weighted(None))) is None:
                raise SensembleError(f"The plan's blend cannot do without '{absent.run}'.")
            tree = rest

        def pin(node: Node, head: str) -> Node:
            if not isinstance(node, Member):
                return node
            return node.model_copy(update={"run": run_ids[node.run]})

        return tree.transformed(pin)

    def _problems(self) -> list[str]:
        """List what would break the blend, so that it is reported before any training."""
        recipe_of = {member.name: member.recipe for member in self.members}
        if self.tree is None:
            return [
                f"'{name}' has another target than the label, so only a blend.tree can place it."
                for name, recipe in recipe_of.items()
                if recipe.target != LABEL
            ]
        problems = []

        def check(node: Node, head: str) -> Node:
            if isinstance(node, Member):
                recipe = recipe_of.get(node.run)
                if recipe is None:
                    problems.append(unknown("member", node.run, recipe_of))
                elif node.view not in (ALL_SENSORS, *recipe.views):
                    problems.append(f"'{node.run}' has no view '{node.view}'.")
                elif head not in (recipe.target, *recipe.heads):
                    problems.append(
                        f"In its place in the tree, '{node.run}' must predict the {head}."
                    )
            return node

        self.tree.transformed(check)
        return problems


def _overridden(written: Mapping[str, Settings], overrides: Mapping[str, Any]) -> dict[str, Recipe]:
    """Apply the overrides to each member, except options that only other members' models have."""
    changes = flatten(merge({}, overrides))
    options: dict[str, set[str]] = {name: set() for name in written}
    if "model.kind" not in changes and any(key.startswith("model.") for key in changes):
        for name, settings in written.items():
            options[name] = set(type(Recipe.from_settings(settings, name).model).model_fields)
    recipe_of = {}
    for name, settings in written.items():
        foreign = tuple(f"model.{key}." for key in set().union(*options.values()) - options[name])
        applicable = {
            key: value for key, value in changes.items() if not f"{key}.".startswith(foreign)
        }
        recipe_of[name] = Recipe.from_settings(recipes.resolve(applicable, base=settings), name)
    return recipe_of
