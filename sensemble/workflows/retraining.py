"""A saved run or blend, from any dataset of the workspace, as something to train."""

from sensemble.core.errors import SensembleError, listing
from sensemble.core.settings import Settings
from sensemble.ensemble.tree import Member, Node
from sensemble.platform.storage.catalog import Catalog
from sensemble.platform.storage.tags import Tag
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.trainers.job import TRAINER_VERSION
from sensemble.trainers.recipe import Recipe


def find_saved(
    experiment: Experiment, reference: str
) -> tuple[Experiment, Run | SavedBlend] | None:
    """This dataset's, or else the only one so called. `DATASET/NAME` says whose."""
    if own := experiment.named(reference):
        return experiment, own
    catalog = Catalog(experiment.folder)
    dataset, _, name = reference.partition("/")
    asked = (
        {dataset: name}
        if dataset in catalog.names() and name
        else dict.fromkeys(catalog.names(), reference)
    )
    others = [Experiment(experiment.store, catalog.get(its)) for its in asked]
    found = [(its, record) for its in others if (record := its.named(asked[its.data.name]))]
    if len(found) > 1:
        choices = listing(f"{its.data.name}/{reference}" for its, _ in found)
        raise SensembleError(f"Several datasets have a '{reference}'. Say which: {choices}.")
    return found[0] if found else None


def recipe_of(run: Run) -> Settings:
    """The run's settings, with any newer key at the value that keeps the run as it was.

    An earlier trainer's run cannot be continued, so its new models take the newer keys' defaults.
    """
    can_continue = run.tags.get(Tag.TRAINER_VERSION) == str(TRAINER_VERSION)
    return (Recipe.from_stored if can_continue else Recipe.from_settings)(run.recipe()).settings()


def as_plan(origin: Experiment, blend: SavedBlend) -> Settings:
    """The same recipes in the same tree, with the same weights."""
    members: Settings = {}
    names: dict[str | None, str] = {}

    def unpinned(node: Node, head: str) -> Node:
        if not isinstance(node, Member):
            return node
        if node.run_id not in names:
            is_taken = node.run in members
            names[node.run_id] = name = f"{node.run}-v{node.version}" if is_taken else node.run
            members[name] = recipe_of(origin.member(node))
        return Member(run=names[node.run_id], view=node.view, head=node.head, weight=node.weight)

    tree = blend.tree.transformed(unpinned).model_dump(mode="json", exclude_defaults=True)
    return {"members": members, "blend": {"method": blend.blend.method, "tree": tree}}
