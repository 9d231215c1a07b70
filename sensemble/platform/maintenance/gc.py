"""`gc` frees the weights of low-ranked runs, and files left by interrupted commands."""

import re
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from sensemble.core.errors import SensembleError, option
from sensemble.data.dataset import Dataset
from sensemble.ensemble.pool import best_first
from sensemble.platform.storage.store import Store, run_lock, weights_lock
from sensemble.platform.storage.tags import WEIGHTS, Tag
from sensemble.platform.tracking.experiment import Experiment, experiments_of
from sensemble.platform.tracking.records import Run

_ABANDONED_AFTER = 24 * 3600
_CHECKPOINT = re.compile(r"([0-9a-f]{32})-[0-9a-f]{16}\.safetensors")


@dataclass(frozen=True)
class GcPlan:
    """A plan lists what `gc` would delete. Nothing is deleted until `free` is called."""

    runs: dict[Experiment, list[Run]]
    """The runs whose weights would be deleted, by experiment. Their predictions stay."""
    leftovers: dict[Path, float]
    """The megabytes of each abandoned draft folder and unneeded checkpoint, by path."""
    keep: int
    """The number of top runs on each leaderboard that keep their weights."""
    out_of_reach: list[str]
    """The names of runs that are skipped because their weights are on another machine."""

    @classmethod
    def find(cls, store: Store, datasets: Sequence[Dataset], keep: int) -> Self:
        """Work out what can be freed.

        Args:
            store: The store that holds the runs.
            datasets: The datasets whose runs to consider.
            keep: The number of top runs on each leaderboard that keep their weights. Members of
                saved blends always keep theirs.

        Returns:
            The plan, which has not deleted anything yet.
        """
        if keep < 0:
            raise SensembleError(f"{option('keep')} needs 0 or more, not {keep}.")
        leftovers = {path: _megabytes(path) for path in _leftovers(store)}
        experiments = list(experiments_of(store, datasets))
        runs: dict[Experiment, list[Run]] = {experiment: [] for experiment in experiments}
        out_of_reach = []
        for experiment in experiments:
            for run in _unneeded_runs(experiment, keep):
                if experiment.store.out_of_reach(run.entry):
                    out_of_reach.append(run.name)
                else:
                    runs[experiment].append(run)
        return cls(runs, leftovers, keep, out_of_reach)

    @property
    def megabytes(self) -> float:
        """This is the disk space that `free` would recover, in megabytes."""
        weights = sum(run.megabytes or 0 for runs in self.runs.values() for run in runs)
        return weights + sum(self.leftovers.values())

    def free(self) -> None:
        """Delete the planned files, except weights that became needed after planning."""
        for experiment, runs in self.runs.items():
            with experiment.store.locks.holding(weights_lock(experiment.id)):
                still_unneeded = {run.run_id for run in _unneeded_runs(experiment, self.keep)}
                for run in runs:
                    if run.run_id in still_unneeded and not experiment.store.locks.is_held(
                        run_lock(run.run_id)
                    ):
                        _free_weights(experiment, run.run_id)
        for path in self.leftovers:
            shutil.rmtree(path, ignore_errors=True)
            path.unlink(missing_ok=True)

    def summary(self) -> dict[str, Any]:
        """Convert the plan to plain values.

        Returns:
            A dictionary of `runs` (each with `data`, `name` and `megabytes`), the paths of the
            `leftovers`, `out_of_reach` and the total `megabytes`.
        """
        runs = [
            {"data": experiment.data.name, "name": run.name, "megabytes": run.megabytes}
            for experiment, planned in self.runs.items()
            for run in planned
        ]
        return {
            "runs": runs,
            "leftovers": list(map(str, self.leftovers)),
            "out_of_reach": self.out_of_reach,
            "megabytes": self.megabytes,
        }


def _unneeded_runs(experiment: Experiment, keep: int) -> list[Run]:
    """List the runs whose weights may go. Imported runs cannot be retrained, so they stay."""
    runs, blends = experiment.runs(None), experiment.blends()
    for blend in blends:  # an unreadable blend would hide which runs it needs
        experiment.store.require_in_reach(blend.entry)
    needed = {member.run_id for blend in blends for member, _ in blend.tree.shares()}
    for output in {output for run in runs for output in run.outputs}:
        usable = [run for run in experiment.runs(output) if run.is_usable and run.has_models]
        ranked = best_first(experiment.data.for_head(output.head), usable)
        complete = [run for run in ranked if run.status == "complete"]
        needed |= {run.run_id for run in (*ranked[:keep], *complete[:keep])}
    return [
        run
        for run in runs
        if run.has_recipe
        and run.run_id not in needed
        and run.megabytes
        and run.tags.get(Tag.FREED) != "all"
        and run.tags[Tag.STATUS] not in ("running", "interrupted")
    ]


def _free_weights(experiment: Experiment, run_id: str) -> None:
    """Delete a run's weights, tagging it first so that it never claims missing ones."""
    with experiment.store.locks.holding(run_lock(run_id)):
        run = experiment.run(run_id).ranked
        experiment.log(run_id, tags={Tag.FREED: "some"})
        for entry in (run.entry, *map(run.fold_entry, run.fold_scores)):
            for name in filter(WEIGHTS.fullmatch, entry.files):
                experiment.store.artifacts.delete(entry, name)
                experiment.client.delete_tag(entry.run_id, Tag.FILE + name)
        experiment.log(run_id, tags={Tag.FREED: "all"})


def _leftovers(store: Store) -> Iterator[Path]:
    folder, reader = store.folder, store.reader
    for draft in folder.scratch_folders():
        if draft.stat().st_mtime < time.time() - _ABANDONED_AFTER:
            yield draft
    for file in folder.checkpoints.glob("*"):
        name = _CHECKPOINT.fullmatch(file.name)
        run = reader.entry(name[1]) if name else None  # None too for a run in another store
        if run and (run.is_deleted or run.tags.get(Tag.STATUS) in ("complete", "failed")):
            yield file


def _megabytes(path: Path) -> float:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file()) / 1e6
