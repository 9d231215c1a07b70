"""`doctor`: checking every stored file against its checksum, and the registry against the runs."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sensemble.core.errors import Outage, SensembleError, listing
from sensemble.core.progress import Progress
from sensemble.platform.addresses import Addresses
from sensemble.platform.catalog import Catalog
from sensemble.platform.databases import is_sound
from sensemble.platform.experiment import Experiment
from sensemble.platform.folder import Folder
from sensemble.platform.records import Run, SavedBlend
from sensemble.platform.store import Store, run_lock
from sensemble.platform.tags import COSTS, RECIPE_FILE, Tag, fold_tag, keyed


@dataclass(frozen=True)
class Finding:
    data: str
    subject: str
    problem: str
    remedy: str
    is_fixed: bool = False


_Found = Iterator[tuple[Finding, Callable[[], None] | None]]
"""Each finding, with what `--fix` does about it."""

_RESTORE = "Restore it from a copy of the workspace."


def examine(
    folder: Folder, addresses: Addresses, datasets: Sequence[str], fix: bool, progress: Progress
) -> list[Finding]:
    damaged = [
        its for its in (folder.mlflow_db, folder.optuna_db) if its.exists() and not is_sound(its)
    ]
    findings = [Finding("", file.name, "The database is corrupt.", _RESTORE) for file in damaged]
    if folder.mlflow_db in damaged:
        return findings
    store = Store(folder, addresses)
    for name in datasets:
        for finding, mend in _in_dataset(store, name, progress):
            if fix and mend is not None:
                mend()
                finding = replace(finding, is_fixed=True)
            findings.append(finding)
    return findings


def _in_dataset(store: Store, name: str, progress: Progress) -> _Found:
    data = None
    try:
        is_intact = (data := Catalog(store.folder).get(name)).is_intact()
    except (EOFError, KeyError, OSError, ValueError):
        is_intact = False
    if not is_intact:
        remedy = f"Delete {store.folder.datasets / name}, and add the data as before. Runs stay."
        yield Finding(name, name, "The dataset's files are missing or corrupt.", remedy), None
    if data is None:
        return
    experiment = Experiment(store, data)
    runs, blends = {run.run_id: run for run in experiment.runs(None)}, experiment.blends()
    yield from _orphans(experiment, {*runs, *(blend.run_id for blend in blends)})
    for blend in blends:
        yield from _in_blend(experiment, blend, runs)
    with progress.task(f"Checking {name}", len(runs)) as advance:
        for run in runs.values():
            if run.tags[Tag.STATUS] != "running":
                yield from _in_run(experiment, run)
            advance(run.name)


def _orphans(experiment: Experiment, listed: set[str]) -> _Found:
    for version in experiment.store.reader.versions(experiment.id):
        if version.run_id not in listed:
            entry = experiment.store.reader.entry(version.run_id)
            if entry is None or entry.is_deleted:
                problem = "This version is orphaned: its run was deleted in MLflow."
                subject, remedy = f"{version.name}@{version.number}", "--fix removes the version."
                withdraw = partial(experiment.registry.withdraw, version.name, version.number)
                yield Finding(experiment.data.name, subject, problem, remedy), withdraw


def _in_blend(experiment: Experiment, blend: SavedBlend, runs: dict[str, Run]) -> _Found:
    """Members that were deleted in MLflow are added to `runs`, since the blend still needs them."""
    about = partial(Finding, experiment.data.name, blend.name)
    if damage := experiment.store.artifacts.damage(blend.entry):
        yield about(_described(damage), "Blend its members again."), None
        return
    for member, _ in blend.tree.shares():
        try:
            runs.setdefault(str(member.run_id), experiment.member(member))
        except Outage:
            raise
        except SensembleError:
            yield about(f"Its member '{member.run}' is gone.", "Blend the others again."), None


def _in_run(experiment: Experiment, run: Run) -> _Found:
    store, about = experiment.store, partial(Finding, experiment.data.name, run.name)
    can_redo = run.has_models and not run.entry.is_deleted
    remedy = f"--fix drops it, and `sensemble train {run.name}` makes it again."
    if damage := store.artifacts.damage(run.entry):
        if can_redo and RECIPE_FILE not in damage and not run.cv_twin:  # joined from the folds'
            yield about(_described(damage), remedy), partial(_reopen, experiment, run.run_id, None)
        else:
            yield about(_described(damage), _RESTORE), None
    for output, folds in run.outputs.items():
        for fold, run_id in sorted(folds.items()):
            child = store.reader.entry(run_id)
            if damage := store.artifacts.damage(child) if child else {"its run": "missing"}:
                problem = f"{output.qualify(f'Fold {fold}')}: {_described(damage)}"
                drop = partial(_reopen, experiment, run.run_id, fold)
                yield about(problem, remedy if can_redo else _RESTORE), drop if can_redo else None


def _described(damage: dict[str, str]) -> str:
    return listing(f"{file} is {state}" for file, state in damage.items()) + "."


def _reopen(experiment: Experiment, run_id: str, fold: int | None) -> None:
    """Make the run an interrupted one, whose folds are not yet joined, and which lacks this one."""
    with experiment.store.locks.holding(run_lock(run_id)):
        run = experiment.run(run_id)
        stale, totals = [keyed(Tag.COMPLETE, output) for output in run.outputs], run.totals
        if fold is None:
            stale += [Tag.FILE + name for name in run.entry.files if name != RECIPE_FILE]
        elif fold in run.ranked.fold_scores:
            stale += [fold_tag(fold, output) for output in run.outputs]
            if not run.cv_twin:
                left = 1 - 1 / len(run.ranked.fold_scores)
                totals = totals | {name: totals[name] * left for name in COSTS if name in totals}
        experiment.log(run_id, tags={Tag.STATUS: "interrupted", Tag.TOTALS: json.dumps(totals)})
        for tag in stale:
            if tag in run.tags:
                experiment.client.delete_tag(run_id, tag)
