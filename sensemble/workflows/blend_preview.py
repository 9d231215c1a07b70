"""A blend preview shows what a blend gains, what each member adds, and what to add next."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from sensemble.analysis.comparison import Comparison, compare
from sensemble.analysis.members import MemberReport
from sensemble.core.errors import SensembleError
from sensemble.core.progress import Progress
from sensemble.data.dataset import Dataset
from sensemble.ensemble.blend import Blend
from sensemble.ensemble.greedy import gains_of_adding
from sensemble.ensemble.pool import Pool, best_first
from sensemble.ensemble.tree import Member
from sensemble.platform.tracking.blend_logger import save_blend
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.scoring.outputs import ALL_SENSORS, Output
from sensemble.workflows.blend import draft_blend
from sensemble.workflows.contributions import report_members
from sensemble.workflows.picking import Pick, best_complete, default_candidates

_last_pool: dict[str, tuple[tuple[Member, ...], Pool]] = {}


class BlendPreview:
    """Explores a blend that is not saved. Get it from `Analysis.rehearse`.

    The blend is scored at once, and everything else is computed on first use.

    Attributes:
        blend: The blend, with its members and scores.
    """

    def __init__(self, experiment: Experiment, pick: Pick, method: str) -> None:
        self._experiment, self._pick, self._method = experiment, pick, method
        self._draft = draft_blend(experiment, method, None, pick, Progress())
        self.blend = self._draft.blend

    @cached_property
    def against_best(self) -> Comparison:
        """The blend compared with the dataset's best single run, which need not be a member."""
        data, best = self._experiment.data, best_complete(self._ranked)
        unbiased = self._draft.evaluation.cross_fitted
        comparison = compare(data, ("blend", best.name), unbiased, best.predictions())
        members = (self._experiment.member(member) for member, _ in self.blend.tree.shares())
        flattered = ["blend"] * any(run.may_be_optimistic for run in members)
        return replace(comparison, flattered=(*flattered, *[best.name] * best.may_be_optimistic))

    @cached_property
    def members(self) -> MemberReport:
        """What each member adds to the blend."""
        return report_members(self._experiment, self.blend.tree)

    @cached_property
    def additions(self) -> list[tuple[Run, float]]:
        """The candidates that would raise the OOF score, with their gains, largest first."""
        shares = {member.run_id: share for member, share in self.blend.tree.shares()}
        named = self._pick.candidates(self._experiment) if self._pick.members else []
        inside = shares.keys() | {run.run_id for run in named}
        taken = {run.oof_source for run in self._ranked if run.run_id in inside}
        offered = {run.run_id for run in default_candidates(self._experiment, self._pick.view)}
        runs = [run for run in self._ranked if run.run_id in offered or run.run_id in shares]
        pool = pool_of(self._experiment.data, runs)
        weights = np.array([shares.get(run.run_id, 0.0) for run in runs])
        rows = pool.rows_of(np.flatnonzero(weights).tolist(), range(len(pool.data.folds)))
        gains = gains_of_adding(pool, weights, rows)
        return [
            (runs[at], gains[at])
            for at in sorted(gains, key=lambda at: -gains[at])
            if gains[at] > 1e-9 and runs[at].oof_source not in taken
        ]

    def save(self, name: str, champion: bool = False) -> SavedBlend:
        """Save the blend as `Workspace.blend` would, unless it is this name's newest version.

        Args:
            name: What to call the blend. Using a name again for another blend adds a version.
            champion: Mark it as the blend to ship. A dataset's first blend always gets the mark.

        Returns:
            The saved blend.
        """
        experiment = self._experiment
        experiment.check_name(name, SavedBlend)
        with experiment.store.locks.holding(f"blend {experiment.id} {name}"):
            newest = experiment.named(name)
            if not (isinstance(newest, SavedBlend) and self._is_saved_as(newest)):
                return save_blend(experiment, self._draft, name, champion)
            if champion:
                experiment.registry.set_champion(newest.registered_name, newest.version)
            return newest

    def command(self, name: str, champion: bool = False) -> str:
        """Write the shell command that saves this blend.

        Args:
            name: What to call the blend.
            champion: Mark it as the blend to ship.

        Returns:
            The command line.
        """
        pick, data = self._pick, self._experiment.data
        options: list[tuple[str, object]] = [
            ("data", data.name),
            ("name", name),
            ("method", self._method),
        ]
        options += [("members", pick.members and ",".join(pick.members))]
        options += [
            (key, getattr(pick, key))
            for key in ("top", "per_family", "min_score", "match", "study", "max_ms", "max_mb")
        ]
        options += [
            ("where", condition)
            for condition in ([pick.where] if isinstance(pick.where, str) else pick.where)
        ]
        options += [("view", None if pick.view == ALL_SENSORS else pick.view)]
        options += [("workspace", str(self._experiment.folder.root))]
        words = [
            f"--{key.replace('_', '-')}={shlex.quote(str(value))}"
            for key, value in options
            if value is not None
        ]
        return " ".join(["sensemble blend", *words, *["--champion"] * champion])

    def _is_saved_as(self, saved: SavedBlend) -> bool:
        with suppress(SensembleError, OSError):  # a damaged blend is worth replacing
            return _essence(saved.blend) == _essence(self.blend)
        return False

    @cached_property
    def _ranked(self) -> list[Run]:
        runs = self._experiment.runs(Output(self._pick.view))
        return best_first(self._experiment.data, [run for run in runs if run.is_usable])


def _essence(blend: Blend) -> object:
    """Reduce a blend to what stays the same when its members are renamed."""
    members = [
        (member.run_id, member.output, member.folds, member.weight)
        for member, _ in blend.tree.shares()
    ]
    return members, blend.is_flat, blend.temperature, blend.method, blend.automatic, blend.scores


def pool_of(data: Dataset, runs: Sequence[Run]) -> Pool:
    """Make a pool that reuses what the last one read, since hundreds of runs take seconds."""
    members = tuple(run.tree for run in runs)
    earlier, last = _last_pool.get(data.fingerprint, ((), None))
    if last is not None and earlier == members:
        return last
    pool, position = Pool(data, runs), {member: at for at, member in enumerate(earlier)}
    if last is not None:
        pool.take_over(
            last, {at: position[member] for at, member in enumerate(members) if member in position}
        )
    _last_pool.clear()
    _last_pool[data.fingerprint] = members, pool
    return pool
