"""A blend preview shows what a blend gains, what each member adds, and what to add next."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sensemble.analysis.comparison import Comparison, compare
from sensemble.analysis.members import MemberReport, member_report
from sensemble.core.progress import Progress
from sensemble.data.dataset import Dataset
from sensemble.ensemble.greedy import gains_of_adding
from sensemble.ensemble.mixtures import Mixtures
from sensemble.ensemble.pool import Pool, best_first
from sensemble.ensemble.tree import Mean, Member, Node
from sensemble.platform.tracking.blend_logger import stored_context
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run
from sensemble.scoring.outputs import ALL_SENSORS, LABEL, Output
from sensemble.scoring.predictions import Predictions
from sensemble.workflows.blend import draft_blend
from sensemble.workflows.picking import Pick, believable, best_complete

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
        return compare(data, ("blend", best.name), unbiased, best.predictions())

    @cached_property
    def members(self) -> MemberReport:
        """What each member adds to the blend."""
        return report_members(self._experiment, self.blend.tree)

    @cached_property
    def additions(self) -> list[tuple[Run, float]]:
        """The complete runs that would raise the OOF score, with their gains, largest first."""
        shares = {member.run_id: share for member, share in self.blend.tree.shares()}
        named = self._pick.members or ()
        taken = {
            run.oof_source for run in self._ranked if run.run_id in shares or run.name in named
        }
        offered = set(believable([run for run in self._ranked if run.status == "complete"]))
        runs = [run for run in self._ranked if run in offered or run.run_id in shares]
        pool = pool_of(self._experiment.data, runs)
        weights = np.array([shares.get(run.run_id, 0.0) for run in runs])
        rows = pool.rows_of(np.flatnonzero(weights).tolist(), range(len(pool.data.folds)))
        gains = gains_of_adding(pool, weights, rows)
        return [
            (runs[at], gains[at])
            for at in sorted(gains, key=lambda at: -gains[at])
            if gains[at] > 1e-9 and runs[at].oof_source not in taken
        ]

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

    @cached_property
    def _ranked(self) -> list[Run]:
        runs = self._experiment.runs(Output(self._pick.view))
        return best_first(self._experiment.data, [run for run in runs if run.is_usable])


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


def report_members(experiment: Experiment, tree: Node) -> MemberReport:
    """Score the tree without each of its members in turn."""
    data, shares = experiment.data, dict[Member, float]()
    for member, share in tree.shares():
        if member.head == LABEL:
            shares[member.weighted(None)] = shares.get(member.weighted(None), 0) + share
    context = stored_context(experiment, "oof")
    pool = Pool(data, [_Pinned(experiment.member(member), member) for member in shares])
    rows = pool.shared_rows()

    def score(node: Node) -> float:
        return data.score(node.evaluate(context).select(data.ids[rows]))

    is_flat = isinstance(tree, Mean) and not any(child.children for child in tree.mean)
    if is_flat and len(pool) > 1:  # then one pass scores them all
        weights = np.array(list(shares.values()))
        weightings = np.vstack([weights, weights * (1 - np.eye(len(pool)))])
        whole, *rests = Mixtures(pool, list(range(len(pool))), rows).scores(weightings).tolist()
        return member_report(pool, weights.tolist(), whole, rests)
    without = [None if rest is None else score(rest) for rest in map(tree.without, shares)]
    return member_report(pool, list(shares.values()), score(tree), without)


@dataclass(frozen=True)
class _Pinned:
    """Presents a run to a pool with only the folds that a blend uses."""

    run: Run
    member: Member

    @property
    def name(self) -> str:
        return self.member.output.qualify(self.member.run)

    @property
    def family(self) -> str:
        return self.run.family

    @property
    def fold_scores(self) -> dict[int, float]:
        return {fold: self.run.fold_scores[fold] for fold in self.member.folds}

    def predictions(self) -> Predictions:
        return self.run.predictions("oof", self.member.folds)
