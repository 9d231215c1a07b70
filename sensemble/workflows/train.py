"""`train` resolves a recipe, a plan or an earlier run, and trains whatever it still lacks.

Each recipe goes to `CrossValidation` in `platform/execution/cross_validation.py`, or to `Refit`
beside it if the recipe has `refit: true`. A plan's runs are then blended.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from sensemble import recipes
from sensemble.core.errors import SensembleError, counted, listing, option
from sensemble.core.hashing import fingerprint
from sensemble.core.progress import Progress
from sensemble.core.settings import flatten
from sensemble.data.folds.fold import Fold
from sensemble.platform.execution.cross_validation import CrossValidation
from sensemble.platform.execution.recipe_training import RecipeTraining
from sensemble.platform.execution.refit import Refit
from sensemble.platform.execution.workers import Workers
from sensemble.platform.storage.tags import Tag
from sensemble.platform.tracking.blend_logger import save_blend
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.recipes.networks import Network, is_network, network_name
from sensemble.trainers.compatibility import column_problem
from sensemble.trainers.job import TRAINER_VERSION
from sensemble.trainers.recipe import Recipe
from sensemble.workflows.blend import draft_from_runs, draft_from_tree
from sensemble.workflows.plans import Plan
from sensemble.workflows.retraining import as_plan, find_saved, recipe_of

Trainable = str | Path | Mapping[str, Any] | Network
"""A recipe, a plan, a saved run or blend, or a plain network."""

_LONGEST_NAME = 60
_OTHER_COMMANDS = {
    "study": "a study. Run it with `sensemble search`",
    "ablation": "an ablation. Run it with `sensemble ablate`",
}


@dataclass(frozen=True)
class TrainingRequest:
    """Asks for some folds of a recipe to be trained, in a run of the given name."""

    name: str
    training: RecipeTraining
    folds: Sequence[Fold]
    rename: bool = False
    """Whether an earlier run of the same recipe takes this name."""

    def start(self) -> Callable[[], Run]:
        """Create the run now, and return a function that trains it."""
        self.training.reserve(self.name, self.folds)
        return partial(self.training.complete, self.name, self.folds, self.rename)


def training_for(
    experiment: Experiment, recipe: Recipe, workers: Workers, progress: Progress
) -> RecipeTraining:
    """Return the refit or cross-validation that a recipe asks for, whose run will have weights."""
    kind = Refit if recipe.refit else CrossValidation
    return kind(experiment, recipe, workers, progress, needs_weights=True)


def train(
    experiment: Experiment,
    reference: Trainable,
    name: str | None,
    folds: Sequence[int] | None,
    overrides: Mapping[str, Any],
    workers: Workers,
    progress: Progress,
    trust_plugins: bool = False,
) -> Run | SavedBlend:
    """Train a recipe into a run, or a plan into a blend. `Workspace.train` has the options."""
    experiment.require_ready_to_train()
    document, data = find_recipe(experiment, reference, trust_plugins), experiment.data
    if isinstance(folds, Integral):
        raise SensembleError(f"`folds` lists the folds to train, such as folds=[{folds}].")
    wanted = [data.fold(index) for index in sorted(set(folds))] if folds else list(data.folds)
    title = name if name is not None else _name_with(document.name, overrides)
    if command := _OTHER_COMMANDS.get(document.kind):
        raise SensembleError(f"'{document.name}' is {command}.")
    if document.chosen_on == data.title and not overrides:  # it would only get a rosier estimate
        saved = experiment.find(str(reference).removeprefix(f"{data.name}/"))
        progress.note(
            f"'{saved.name}' is a blend on {data.title} already. Name newer data with "
            f"{option('data')}."
        )
        return saved
    if document.kind == "plan":
        plan = Plan.load(document, overrides)
        return _train_plan(experiment, plan, document.chosen_on, title, wanted, workers, progress)
    settings = recipes.resolve(overrides, base=recipes.resolve(document.settings, document.folder))
    recipe = Recipe.from_settings(settings, document.name)
    training = training_for(experiment, recipe, workers, progress)
    request = TrainingRequest(title, training, wanted, name is not None)
    return run_all(experiment, [request], workers, progress)[0]


def run_all(
    experiment: Experiment,
    requests: Sequence[TrainingRequest],
    workers: Workers,
    progress: Progress,
) -> list[Run]:
    """Announce how many fits are needed, run them, and return each request's run."""
    experiment.require_ready_to_train()
    for request in requests:
        experiment.check_name(request.name, Run)
    if left_out := dict.fromkeys(key for request in requests for key in request.training.left_out):
        progress.note(f"Left out, as the data has nothing for them: {listing(left_out, most=10)}.")
    missing = [len(request.training.missing_folds(request.folds)) for request in requests]
    due = [request.name for request, count in zip(requests, missing, strict=True) if count]
    if outdated := [name for name in due if _is_outdated(experiment, name)]:
        progress.note(
            f"An earlier version of the trainer made {listing(outdated)}. That stays on record, "
            "and its folds are trained anew."
        )
    fits = len(
        {fit for request in requests for fit in request.training.pending_fits(request.folds)}
    )
    stored = sum(len(request.folds) for request in requests) - sum(missing)
    also = f"; {counted(stored, 'fold')} already on record" if stored else ""
    progress.note(f"{counted(fits, 'fit')} to run on {experiment.data.title}{also}.")
    workers.expect(fits)
    done = workers.run_parallel(
        (request.start() for request in requests), at_most=workers.max_slots
    )
    named = {run.run_id: run for run in experiment.runs(None)}
    return [named[run.run_id].for_output(run.output) for run in done]


def _is_outdated(experiment: Experiment, name: str) -> bool:
    """Tell whether only earlier versions of the trainer have made runs of this name."""
    versions = {run.tags.get(Tag.TRAINER_VERSION) for run in experiment.tagged(Tag.RUN_NAME, name)}
    return bool(versions - {None}) and str(TRAINER_VERSION) not in versions


def _train_plan(
    experiment: Experiment,
    plan: Plan,
    chosen_on: str | None,
    name: str,
    wanted: Sequence[Fold],
    workers: Workers,
    progress: Progress,
) -> SavedBlend:
    experiment.check_name(name, SavedBlend)
    data, requests = experiment.data, {}
    for member in plan.members:
        member_folds = [
            fold for fold in wanted if member.folds is None or fold.index in member.folds
        ]
        if member.optional and column_problem(data, member.recipe.target):
            progress.note(f"Left out '{member.name}', as the data has no {member.recipe.target}.")
        elif member_folds:
            training = training_for(experiment, member.recipe, workers, progress)
            requests[member.name] = TrainingRequest(
                member.name if chosen_on else f"{name}-{member.name}", training, member_folds
            )
    if not requests:
        raise SensembleError(f"No member of '{name}' trains these folds.")
    plan.tree_over(
        dict.fromkeys(requests, "")
    )  # refuses now what would be refused after the training
    trained = run_all(experiment, list(requests.values()), workers, progress)
    runs = dict(zip(requests, trained, strict=True))
    if tree := plan.tree_over({member: run.run_id for member, run in runs.items()}):
        by_hand = chosen_on and f"members and weights that were chosen on {chosen_on}"
        draft = draft_from_tree(experiment, tree, plan.selection, progress, by_hand)
    else:
        distinct = list({run.run_id: run for run in runs.values()}.values())
        draft = draft_from_runs(experiment, distinct, plan.selection, progress)
    return save_blend(experiment, draft, name)


def find_recipe(
    experiment: Experiment, reference: Trainable, trust_plugins: bool = False
) -> recipes.Document:
    """Look up a shipped recipe or a file, or else a saved run's recipe or a saved blend's plan."""
    if isinstance(reference, Mapping):
        return recipes.Document("recipe", dict(reference))
    try:
        return recipes.find(reference)
    except SensembleError:
        if Path(str(reference)).is_file() or not (saved := find_saved(experiment, str(reference))):
            raise
    origin, record = saved
    if trust_plugins:
        origin.trust_plugins(record)
    if isinstance(record, Run):
        return recipes.Document(record.registered_name, recipe_of(record))
    plan = as_plan(origin, record)
    return recipes.Document(record.registered_name, plan, chosen_on=origin.data.title)


def _name_with(recipe: str, overrides: Mapping[str, Any]) -> str:
    """Build a name such as `radar-cnn+epochs=3+lr=0.01`, which is safe to type in a shell."""
    parts = [recipe.replace(",", "-").replace("@", "-")]
    for key, value in flatten(overrides).items():
        words = re.findall(r"[\w.-]+", network_name(value) if is_network(value) else str(value))
        parts.append(f"{key.partition('.')[2] or key}={'x'.join(words)}")
    name = "+".join(parts)
    if overrides and len(name) > _LONGEST_NAME:
        return f"{name[: _LONGEST_NAME - 7]}~{fingerprint(name)[:6]}"
    return name
