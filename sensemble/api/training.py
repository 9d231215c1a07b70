"""Training a recipe, a plan, or the rest of an earlier run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sensemble import recipes
from sensemble.api import blending
from sensemble.api.plans import Plan
from sensemble.core.errors import SensembleError, counted
from sensemble.core.folds import Fold
from sensemble.core.hashing import fingerprint
from sensemble.core.progress import Progress
from sensemble.core.settings import flatten
from sensemble.platform.experiment import Experiment
from sensemble.platform.records import Run, SavedBlend
from sensemble.platform.training import Training
from sensemble.trainers.recipe import Recipe

_LONGEST_NAME = 60


@dataclass(frozen=True)
class _Task:
    name: str
    training: Training
    folds: list[Fold]
    rename: bool = False
    """Whether an earlier run of the same recipe takes this name."""


def train(
    experiment: Experiment,
    reference: str | Path | Mapping[str, Any],
    name: str | None,
    folds: Sequence[int] | None,
    overrides: Mapping[str, Any],
    progress: Progress,
) -> Run | SavedBlend:
    document, data = _find(experiment, reference), experiment.data
    wanted = [data.fold(index) for index in sorted(set(folds))] if folds else list(data.folds)
    title = name if name is not None else _name_with(document.name, overrides)
    if document.kind == "study":
        raise SensembleError(f"'{document.name}' is a study. Run it with `sensemble search`.")
    if document.kind == "recipe":
        experiment.check_name(title, Run)
        settings = recipes.resolve(
            overrides, base=recipes.resolve(document.settings, document.folder)
        )
        training = Training(experiment, Recipe.from_settings(settings, document.name), progress)
        return _run(experiment, [_Task(title, training, wanted, name is not None)], progress)[0]

    plan = Plan.load(document, overrides)
    experiment.check_name(title, SavedBlend)
    tasks = []
    for member in plan.members:
        own = [fold for fold in wanted if member.folds is None or fold.index in member.folds]
        if own:
            experiment.check_name(f"{title}-{member.name}", Run)
            training = Training(experiment, member.recipe, progress)
            tasks.append(_Task(f"{title}-{member.name}", training, own))
    if not tasks:
        raise SensembleError(f"No member of '{document.name}' trains these folds.")
    runs = _run(experiment, tasks, progress)
    return blending.save(
        experiment, blending.from_runs(experiment, runs, plan.selection, progress), title
    )


def _run(experiment: Experiment, tasks: Sequence[_Task], progress: Progress) -> list[Run]:
    fits = sum(len(task.training.missing(task.folds)) for task in tasks)
    stored = sum(len(task.folds) for task in tasks) - fits
    also = f"; {counted(stored, 'fold')} already on record" if stored else ""
    progress.note(f"{counted(fits, 'fit')} to run on {experiment.data.title}{also}.")
    run_ids = []
    for task in tasks:
        with task.training.open(task.name) as logger:
            if task.rename:
                logger.rename(task.name)
            for fold in task.folds:
                task.training.train(logger, fold)
        run_ids.append(logger.run_id)
    return [run for run in experiment.runs() if run.run_id in run_ids]


def _find(experiment: Experiment, reference: str | Path | Mapping[str, Any]) -> recipes.Document:
    """A shipped name or a file, or else the recipe of an earlier run."""
    if isinstance(reference, Mapping):
        return recipes.Document("recipe", dict(reference))
    try:
        return recipes.find(reference)
    except SensembleError:
        for run in experiment.runs():
            if reference in (run.name, run.run_id) and not Path(reference).is_file():
                return recipes.Document(run.registered_name, run.recipe())
        raise


def _name_with(recipe: str, overrides: Mapping[str, Any]) -> str:
    """`radar-cnn+epochs=3+lr=0.01`, which says what differs and is safe to type in a shell."""
    parts = [recipe.replace(",", "-").replace("@", "-")]
    for key, value in flatten(overrides).items():
        words = re.findall(r"[\w.-]+", str(value))
        parts.append(f"{key.partition('.')[2] or key}={'x'.join(words)}")
    name = "+".join(parts)
    if overrides and len(name) > _LONGEST_NAME:
        return f"{name[: _LONGEST_NAME - 7]}~{fingerprint(name)[:6]}"
    return name
