"""Questions about stored predictions. None of them trains or loads a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sensemble.api import blending, quotas
from sensemble.api.picking import Pick, find_usable
from sensemble.core.errors import SensembleError
from sensemble.core.outputs import ALL_SENSORS, LABEL, Output
from sensemble.core.predictions import Predictions
from sensemble.ensemble.comparison import Comparison, compare
from sensemble.ensemble.members import MemberReport, member_report
from sensemble.ensemble.mistakes import Mistakes, mistakes
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.scaling import SUBSETS, Scaling, scaling
from sensemble.ensemble.scouting import Scouting, scouting
from sensemble.ensemble.tree import Member, Node
from sensemble.platform.experiment import Experiment
from sensemble.platform.records import Run, SavedBlend

MOST_SCALED = 30


class Analysis:
    """Of one dataset. A blend is judged on the rows that had no part in choosing it."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment, self._data = experiment, experiment.data

    def compare(self, first: str, second: str, *, view: str = ALL_SENSORS) -> Comparison:
        """The paired difference of two runs or blends, on the rows that both predicted."""
        a, b = (self._find(name, view) for name in (first, second))
        return compare(
            self._data, (a.name, b.name), a.unbiased_predictions(), b.unbiased_predictions()
        )

    def tied_with_best(self, ranked: Sequence[Run]) -> list[Run]:
        """The runs of a leaderboard that its best complete run beats by no more than noise."""
        if not ranked:
            return []
        best = next((run for run in ranked if run.status == "complete"), ranked[0])
        data, reference = self._data.for_head(best.output.head), best.predictions()

        def is_tied(run: Run) -> bool:
            if not run.fold_scores.keys() & best.fold_scores.keys():
                return False
            found = compare(data, (run.name, best.name), run.predictions(), reference)
            return found.difference.interval[1] >= 0

        return [run for run in ranked if run is best or is_tied(run)]

    def scaling(self, *, subsets: int = SUBSETS, **pick: Any) -> Scaling:
        """Score and agreement against ensemble size. By default, over the best 30 complete runs."""
        if subsets < 1:
            raise SensembleError("--subsets needs at least 1.")
        picked = Pick(**pick)
        runs = picked.shortlist(self._experiment)[
            : None if picked.limits_the_count else MOST_SCALED
        ]
        return scaling(Pool(self._data, runs), subsets)

    def members(self, blend: str) -> MemberReport:
        """Each member's leave-one-out contribution, their disagreement, and the oracle."""
        tree, data = self._find(blend).tree, self._data
        shares: dict[Member, float] = {}
        for member, share in tree.shares():
            if member.head == LABEL:
                shares[member.weighted(None)] = shares.get(member.weighted(None), 0) + share
        context = blending.stored(self._experiment, "oof")
        pool = Pool(data, [_Pinned(self._experiment.member(member), member) for member in shares])
        ids = data.ids[pool.shared_rows()]

        def score(node: Node) -> float:
            return data.score(node.evaluate(context).select(ids))

        without = [None if rest is None else score(rest) for rest in map(tree.without, shares)]
        return member_report(pool, list(shares.values()), score(tree), without)

    def mistakes(self, name: str, *, pairs: int = 10, view: str = ALL_SENSORS) -> Mistakes:
        """Accuracy by class, class group and subject, and the most confused pairs of classes.

        A blend's silhouettes come from its heaviest member that stored embeddings.
        """
        record = self._find(name, view)
        members = sorted(record.tree.shares(), key=lambda pair: -pair[1])
        stored = (self._experiment.member(member).embeddings() for member, _ in members)
        return mistakes(
            self._data, record.unbiased_predictions(), next(filter(None, stored), []), pairs
        )

    def scouting(self, **pick: Any) -> Scouting:
        """How well the complete runs' ranks on fold 0 foretold their CV."""
        runs = Pick(**pick).shortlist(self._experiment)
        return scouting(Pool(self._data, [run for run in runs if run.status == "complete"]))

    def decoding(
        self, name: str, quota: quotas.Quota, *, view: str = ALL_SENSORS
    ) -> quotas.DecodingReport:
        """What a quota gains on the OOF rows."""
        return quotas.report(self._experiment, self._find(name, view), quota)

    def _find(self, name: str, view: str = ALL_SENSORS) -> Run | SavedBlend:
        return find_usable(self._experiment, name, Output(view))


@dataclass(frozen=True)
class _Pinned:
    """A run with only the folds that a blend holds of it, as a pool's candidate."""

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
