"""Questions about stored predictions. None of them trains or loads a model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sensemble.analysis.comparison import Comparison, compare
from sensemble.analysis.confusion import Confusion
from sensemble.analysis.members import MemberReport
from sensemble.analysis.mistakes import Mistakes, mistakes
from sensemble.analysis.scaling import SUBSETS, Scaling, scaling
from sensemble.analysis.scouting import Scouting, scouting
from sensemble.core.errors import SensembleError, option
from sensemble.ensemble.pool import Pool, best_first
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.scoring.outputs import ALL_SENSORS, Output
from sensemble.workflows import quotas
from sensemble.workflows.blend_preview import BlendPreview, pool_of, report_members
from sensemble.workflows.picking import Pick, best_complete, find_usable

MOST_SCALED = 30


class Analysis:
    """Of one dataset. A blend is judged on the rows that had no part in choosing it."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment, self._data = experiment, experiment.data

    def compare(self, first: str, second: str, *, view: str = ALL_SENSORS) -> Comparison:
        """The paired difference of two runs or blends, on the rows that both predicted."""
        a, b = (self._find(name, view) for name in (first, second))
        comparison = compare(
            self._data, (a.name, b.name), a.unbiased_predictions(), b.unbiased_predictions()
        )
        return replace(comparison, flattered=tuple(x.name for x in (a, b) if self._may_flatter(x)))

    def differences(self, first: Run, second: Run) -> dict[str, tuple[str | None, str | None]]:
        """The settings in which two runs differ. None where a run lacks the key."""
        keys = sorted(first.params.keys() | second.params.keys())
        pairs = {key: (first.params.get(key), second.params.get(key)) for key in keys}
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}

    def tied_with_best(
        self, ranked: Sequence[Run], among: Sequence[Run] | None = None
    ) -> list[Run]:
        """The runs of a leaderboard that its best complete run beats by no more than noise.

        Each takes a read of its predictions, so a long leaderboard can ask about a few at a time.
        """
        if not ranked:
            return []
        best = best_complete(ranked)
        data, reference = self._data.for_head(best.output.head), best.predictions()

        def is_tied(run: Run) -> bool:
            if not run.fold_scores.keys() & best.fold_scores.keys():
                return False
            # On the two or three subjects of one fold, any gap at all would pass for noise.
            by_subject = run.status == "complete"
            found = compare(data, (run.name, best.name), run.predictions(), reference, by_subject)
            return found.difference.interval[1] >= 0

        asked = ranked if among is None else among
        return [run for run in asked if run.run_id == best.run_id or is_tied(run)]

    def suggest(self, method: str, **pick: Any) -> list[Run]:
        """The members that a blend by this method would take, without the cost of its estimate."""
        picked = Pick(**pick)
        runs = picked.candidates(self._experiment)
        weights = picked.selection(method).choose(
            pool_of(self._data, runs), range(len(self._data.folds))
        )
        return [run for run, weight in zip(runs, weights, strict=True) if weight]

    def read_ahead(self) -> None:
        """Read every complete run's answers now, so that suggestions and additions need not."""
        runs = [run for run in self._experiment.runs() if run.status == "complete"]
        pool = pool_of(self._data, best_first(self._data, runs))
        for member in range(len(pool)):
            pool.answers(member)

    def preview_blend(self, method: str, **pick: Any) -> BlendPreview:
        """A blend that is not saved, with what it gains and what could be added to it."""
        return BlendPreview(self._experiment, Pick(**pick), method)

    def scaling(self, *, subsets: int = SUBSETS, **pick: Any) -> Scaling:
        """Score and agreement against ensemble size. By default, over the best 30 complete runs."""
        if subsets < 1:
            raise SensembleError(f"{option('subsets')} needs at least 1.")
        picked = Pick(**pick)
        runs = picked.shortlist(self._experiment)[
            : None if picked.limits_the_count else MOST_SCALED
        ]
        return scaling(Pool(self._data, runs), subsets)

    def members(self, blend: str) -> MemberReport:
        """Each member's leave-one-out contribution, their disagreement, and the oracle."""
        return report_members(self._experiment, self._find(blend).tree)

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

    def confusion(self, name: str, *, view: str = ALL_SENSORS) -> Confusion:
        """Which class each OOF clip was taken for."""
        return Confusion(self._data, self._find(name, view).unbiased_predictions())

    def scouting(self, **pick: Any) -> Scouting:
        """How well the complete runs' ranks on fold 0 foretold their CV."""
        runs = Pick(**pick).shortlist(self._experiment)
        return scouting(Pool(self._data, [run for run in runs if run.status == "complete"]))

    def decoding(
        self, name: str, quota: quotas.Quota, *, view: str = ALL_SENSORS
    ) -> quotas.DecodingReport:
        """What a quota gains on the OOF rows."""
        return quotas.report(self._experiment, self._find(name, view), quota)

    def _may_flatter(self, record: Run | SavedBlend) -> bool:
        return any(
            self._experiment.member(member).may_flatter for member, _ in record.tree.shares()
        )

    def _find(self, name: str, view: str = ALL_SENSORS) -> Run | SavedBlend:
        return find_usable(self._experiment, name, Output(view))
