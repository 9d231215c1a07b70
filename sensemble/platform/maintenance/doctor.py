"""`doctor` checks every stored file against its checksum, and the registry against the runs."""

import json
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sensemble.core.checksums import DamagedFileError
from sensemble.core.errors import listing, option
from sensemble.core.progress import Progress
from sensemble.platform.storage import database_checks
from sensemble.platform.storage.addresses import Addresses
from sensemble.platform.storage.catalog import Catalog
from sensemble.platform.storage.databases import has_content, is_sound
from sensemble.platform.storage.entries import Entry
from sensemble.platform.storage.folder import Folder
from sensemble.platform.storage.store import HOW_TO_REACH, Store, run_lock
from sensemble.platform.storage.tags import (
    BLEND_FILE,
    COSTS,
    OUR_FILES,
    RECIPE_FILE,
    Tag,
    file_tag,
    fold_tag,
    keyed,
)
from sensemble.platform.tracking.experiment import DeletedExperimentError, Experiment
from sensemble.platform.tracking.records import Run, SavedBlend


@dataclass(frozen=True)
class Finding:
    """A finding is one problem that `doctor` found in a workspace."""

    data: str
    """The name of the affected dataset, or "" for a problem with a database."""
    subject: str
    """The name of what is affected: a run, blend, version, dataset or database file."""
    problem: str
    """What is wrong, in a sentence."""
    remedy: str
    """What to do about it, or what `fix=True` does about it."""
    is_fixed: bool = False
    """Whether this call repaired the problem."""


_Findings = Iterator[tuple[Finding, Callable[[], None] | None]]
"""A check yields each finding with a function that repairs it, or None if there is none."""

_RESTORE = "Restore it from a copy of the workspace."


def examine(
    folder: Folder, addresses: Addresses, datasets: Sequence[str], fix: bool, progress: Progress
) -> list[Finding]:
    """Check the databases and these datasets. With `fix`, repair what can be repaired."""
    databases = {folder.mlflow_db: addresses.runs, folder.optuna_db: addresses.studies}
    faults = {file: _fault(folder, file) for file, elsewhere in databases.items() if not elsewhere}
    findings = [
        Finding("", file.name, *database_checks.explained(folder, file, fault))
        for file, fault in faults.items()
        if fault
    ]
    if faults.get(folder.mlflow_db):
        return findings
    store = Store(folder, addresses)
    for name in datasets:
        for finding, repair in _in_dataset(store, name, progress):
            if fix and repair is not None:
                repair()
                finding = replace(finding, is_fixed=True)
            findings.append(finding)
    return findings


def _fault(folder: Folder, file: Path) -> str | None:
    if has_content(file) and not is_sound(file):
        return "corrupt"
    state = database_checks.state(folder, file)
    return state if state in ("lost", "foreign") else None


def _in_dataset(store: Store, name: str, progress: Progress) -> _Findings:
    data = None
    try:
        is_intact = (data := Catalog(store.folder).get(name)).is_intact()
    except (DamagedFileError, EOFError, KeyError, OSError, ValueError):
        is_intact = False
    if not is_intact:
        remedy = "Add the data again as before, which mends them. Runs stay."
        yield Finding(name, name, "The dataset's files are missing or corrupt.", remedy), None
    if data is None:
        return
    try:
        experiment = Experiment(store, data)
    except DeletedExperimentError as error:
        remedy = (
            f"{option('fix', True)} restores it. To be rid of the dataset instead, "
            f"run `sensemble data rm {shlex.quote(name)}`."
        )
        restore = partial(store.client.restore_experiment, error.experiment_id)
        yield Finding(name, name, "Its experiment was deleted in MLflow.", remedy), restore
        return
    runs, blends = {run.run_id: run for run in experiment.runs(None)}, experiment.blends()
    listed, are_members_known = {*runs, *(blend.run_id for blend in blends)}, True
    unreachable = {
        record.run_id: (record.name, folder)
        for record in (*runs.values(), *blends)
        if (folder := store.out_of_reach(record.entry))
    }
    if unreachable:
        names, folders = zip(*unreachable.values(), strict=True)
        problem = f"Not checked: this machine cannot see their files, such as {folders[0]}."
        yield Finding(name, listing(names), problem, HOW_TO_REACH), None
    for blend in blends:
        if blend.run_id in unreachable:
            are_members_known = False
            continue
        if damage := store.artifacts.damage(blend.entry):
            yield Finding(name, blend.name, _described(damage), "Blend its members again."), None
        if BLEND_FILE in damage:
            are_members_known = False
        else:
            yield from _in_members(experiment, blend, runs)
    yield from _orphans(experiment, {*listed, *runs}, are_members_known)
    with progress.task(f"Checking {name}", len(runs)) as advance:
        for run in runs.values():
            if run.tags[Tag.STATUS] != "running" and not store.out_of_reach(run.entry):
                yield from _in_run(experiment, run)
            advance(run.name)


def _orphans(experiment: Experiment, needed: set[str], are_members_known: bool) -> _Findings:
    """Find versions of deleted runs, except those that a blend may still need."""
    for version in experiment.store.reader.versions(experiment.id):
        if version.run_id not in needed:
            entry = experiment.store.reader.entry(version.run_id)
            if entry is None or (entry.is_deleted and are_members_known):
                problem = "This version is orphaned: its run was deleted in MLflow."
                subject, remedy = (
                    f"{version.name}@{version.number}",
                    f"{option('fix', True)} removes the version.",
                )
                withdraw = partial(experiment.registry.withdraw, version.name, version.number)
                yield Finding(experiment.data.name, subject, problem, remedy), withdraw


def _in_members(experiment: Experiment, blend: SavedBlend, runs: dict[str, Run]) -> _Findings:
    """Check a blend's members, and add deleted ones to `runs`, since the blend needs them."""
    about, reader = partial(Finding, experiment.data.name, blend.name), experiment.store.reader
    for run_id, name in {
        str(member.run_id): member.run for member, _ in blend.tree.shares()
    }.items():
        if (entry := reader.entry(run_id)) is None:
            problem = f"Its member '{name}' was deleted from MLflow for good."
            yield about(problem, "Blend the others again."), None
            continue
        runs.setdefault(run_id, experiment.run(run_id))
        children = [child for folds in entry.fold_runs.values() for child in folds.values()]
        parts = filter(None, [entry, *map(reader.entry, children)])
        if deleted := [part for part in parts if part.is_deleted]:
            what = "Its member" if entry.is_deleted else "A fold of its member"
            problem = f"{what} '{name}' was deleted in MLflow, and `mlflow gc` would destroy it."
            remedy = (
                f"{option('fix', True)} restores it, as Restore does in MLflow's UI. "
                "To be rid of it, delete the blend too."
            )
            yield about(problem, remedy), partial(_restore, experiment, deleted)


def _restore(experiment: Experiment, deleted: Sequence[Entry]) -> None:
    for entry in deleted:
        experiment.client.restore_run(entry.run_id)


def _in_run(experiment: Experiment, run: Run) -> _Findings:
    store, about = experiment.store, partial(Finding, experiment.data.name, run.name)
    damage = store.artifacts.damage(run.entry)
    can_redo = run.has_models and not run.entry.is_deleted and RECIPE_FILE not in damage
    remedy = f"{option('fix', True)} drops it, and `sensemble train {run.name}` makes it again."
    if damage:
        if can_redo and not run.cv_run_id and damage.keys() <= _rebuilt_files(run):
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


def _rebuilt_files(run: Run) -> set[str]:
    """Name the files that training rebuilds from the folds."""
    return set(filter(OUR_FILES.fullmatch, run.entry.files)) - {RECIPE_FILE}


def _described(damage: dict[str, str]) -> str:
    return listing(f"{file} is {state}" for file, state in damage.items()) + "."


def _reopen(experiment: Experiment, run_id: str, fold: int | None) -> None:
    """Mark a run as interrupted and drop a fold (or its joined files), so training redoes it."""
    with experiment.store.locks.holding(run_lock(run_id)):
        run = experiment.run(run_id)
        stale, totals = [keyed(Tag.COMPLETE, output) for output in run.outputs], run.totals
        if fold is None:
            stale += [file_tag(name) for name in _rebuilt_files(run)]
        elif fold in run.ranked.fold_scores:
            stale += [fold_tag(fold, output) for output in run.outputs]
            if not run.cv_run_id:
                left = 1 - 1 / len(run.ranked.fold_scores)
                totals = totals | {name: totals[name] * left for name in COSTS if name in totals}
        experiment.log(run_id, tags={Tag.STATUS: "interrupted", Tag.TOTALS: json.dumps(totals)})
        for tag in stale:
            if tag in run.tags:
                experiment.client.delete_tag(run_id, tag)
