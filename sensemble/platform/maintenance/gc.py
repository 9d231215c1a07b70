"""`gc`: the weights of runs that lost, and what interrupted commands left behind."""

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
    runs: dict[Experiment, list[Run]]
    leftovers: dict[Path, float]
    """Drafts, and checkpoints that nothing will go on from, with their megabytes."""
    keep: int
    out_of_reach: list[str]
    """The runs that lost, but whose weights lie on another machine's disk."""

    @classmethod
    def find(cls, store: Store, datasets: Sequence[Dataset], keep: int) -> Self:
        if keep < 0:
            raise SensembleError(f"{option('keep')} needs 0 or more, not {keep}.")
        leftovers = {path: _megabytes(path) for path in _leftovers(store)}
        experiments = list(experiments_of(store, datasets))
        runs: dict[Experiment, list[Run]] = {experiment: [] for experiment in experiments}
        out_of_reach = []
        for experiment in experiments:
            for run in _losers(experiment, keep):
                if experiment.store.out_of_reach(run.entry):
                    out_of_reach.append(run.name)
                else:
                    runs[experiment].append(run)
        return cls(runs, leftovers, keep, out_of_reach)

    @property
    def megabytes(self) -> float:
        weights = sum(run.megabytes or 0 for runs in self.runs.values() for run in runs)
        return weights + sum(self.leftovers.values())

    def free(self) -> None:
        """Of what was found, that which nothing has come to need since."""
        for experiment, runs in self.runs.items():
            with experiment.store.locks.holding(weights_lock(experiment.id)):
                still = {run.run_id for run in _losers(experiment, self.keep)}
                for run in runs:
                    if run.run_id in still and not experiment.store.locks.is_held(
                        run_lock(run.run_id)
                    ):
                        _free_weights(experiment, run.run_id)
        for path in self.leftovers:
            shutil.rmtree(path, ignore_errors=True)
            path.unlink(missing_ok=True)

    def summary(self) -> dict[str, Any]:
        runs = [
            {"data": experiment.data.name, "name": run.name, "megabytes": run.megabytes}
            for experiment, its in self.runs.items()
            for run in its
        ]
        return {
            "runs": runs,
            "leftovers": list(map(str, self.leftovers)),
            "out_of_reach": self.out_of_reach,
            "megabytes": self.megabytes,
        }


def _losers(experiment: Experiment, keep: int) -> list[Run]:
    """Never imported ones, whose weights could not be made again."""
    runs, blends = experiment.runs(None), experiment.blends()
    for blend in blends:  # whose members could not be told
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
    """The run is marked first, so that it never promises weights that it has not."""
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
    return sum(its.stat().st_size for its in (path, *path.rglob("*")) if its.is_file()) / 1e6
