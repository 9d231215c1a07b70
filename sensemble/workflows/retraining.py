"""This module turns a saved run or blend, of any dataset, back into a recipe or a plan."""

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
    """Find a run or blend by name, in this dataset first. `DATASET/NAME` picks the dataset."""
    if record := experiment.named(reference):
        return experiment, record
    catalog = Catalog(experiment.folder)
    dataset, _, name = reference.partition("/")
    name_in = (
        {dataset: name}
        if dataset in catalog.names() and name
        else dict.fromkeys(catalog.names(), reference)
    )
    others = [Experiment(experiment.store, catalog.get(data_name)) for data_name in name_in]
    matches = [
        (other, record) for other in others if (record := other.named(name_in[other.data.name]))
    ]
    if len(matches) > 1:
        choices = listing(f"{other.data.name}/{reference}" for other, _ in matches)
        raise SensembleError(f"Several datasets have a '{reference}'. Say which: {choices}.")
    return matches[0] if matches else None


def recipe_of(run: Run) -> Settings:
    """Return the run's settings, with each newer key at the value that keeps the run as it was.

    An earlier trainer's run cannot be continued, so its new models take the newer keys' defaults.
    """
    can_continue = run.tags.get(Tag.TRAINER_VERSION) == str(TRAINER_VERSION)
    return (Recipe.from_stored if can_continue else Recipe.from_settings)(run.recipe()).settings()


def as_plan(origin: Experiment, blend: SavedBlend) -> Settings:
    """Return a plan that trains the blend's recipes, and blends them with the same weights."""
    members: Settings = {}
    names: dict[str | None, str] = {}

    def unpinned(node: Node, head: str) -> Node:
        if not isinstance(node, Member):
            return node
        if node.run_id not in names:
            is_taken = node.run in members
            names[node.run_id] = name = f"{node.run}-v{node.version}" if is_taken else node.run
            members[name] = recipe_of(origin.member(node))
        written = node.model_dump(exclude={"run", "version", "run_id", "folds"})
        return Member(run=names[node.run_id], **written)

    tree = blend.tree.transformed(unpinned).model_dump(mode="json", exclude_defaults=True)
    return {"members": members, "blend": {"method": blend.blend.method, "tree": tree}}
