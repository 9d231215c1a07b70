"""`Analysis` answers questions from stored predictions, without training or loading a model."""

from collections.abc import Sequence
from dataclasses import replace

from sensemble.analysis.comparison import Comparison, compare
from sensemble.analysis.confusion import Confusion
from sensemble.analysis.members import MemberReport
from sensemble.analysis.mistakes import Mistakes, mistakes
from sensemble.analysis.scaling import SUBSETS, Scaling, scaling
from sensemble.analysis.scouting import Scouting, scouting
from sensemble.analysis.suspect_labels import SuspectLabels, suspect_labels
from sensemble.core.errors import SensembleError, option
from sensemble.data.dataset import Dataset
from sensemble.ensemble.pool import Pool
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.scoring.outputs import ALL_SENSORS, Output
from sensemble.scoring.predictions import Predictions, average
from sensemble.workflows import quotas
from sensemble.workflows.blend_preview import BlendPreview, pool_of
from sensemble.workflows.contributions import report_members
from sensemble.workflows.picking import (
    Pick,
    best_complete,
    default_candidates,
    find_usable,
    share_a_fold,
)

MOST_SCALED, MOST_JUDGES = 30, 10


class Analysis:
    """Answers questions about one dataset's runs and blends. Get it from `Workspace.analysis`.

    A blend is judged on its cross-fitted predictions: each fold is predicted with members and
    weights that were chosen on the other folds.

    Example:
        analysis = ws.analysis(data)
        print(analysis.compare("final", "conv1d").difference)
    """

    def __init__(self, experiment: Experiment) -> None:
        self._experiment, self._data = experiment, experiment.data

    def __repr__(self) -> str:
        return f"<Analysis of {self._data.title}>"

    def compare(self, first: str, second: str, *, view: str = ALL_SENSORS) -> Comparison:
        """Measure the paired difference of two runs or blends, on the rows that both predicted.

        Args:
            first: A run or a blend, named as for `Workspace.find`.
            second: The run or blend to compare it with.
            view: The name of the set of sensors that the model was given, such as `imu`.

        Returns:
            Both scores, and their difference with a 95% interval.
        """
        a, b = (self._find(name, view) for name in (first, second))
        return self._compare(self._data, a, b, b.unbiased_predictions())

    def differences(self, first: Run, second: Run) -> dict[str, tuple[str | None, str | None]]:
        """List the parameters in which two runs differ.

        Args:
            first: A run.
            second: Another run.

        Returns:
            The two values of each such key, with None where a run lacks the key.
        """
        keys = sorted(first.params.keys() | second.params.keys())
        pairs = {key: (first.params.get(key), second.params.get(key)) for key in keys}
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}

    def candidates(self, view: str = ALL_SENSORS) -> list[Run]:
        """List the runs that `blend` and `scaling` choose from when they are given no filter.

        Args:
            view: The name of the set of sensors that the models were given, such as `imu`.

        Returns:
            The complete runs that nothing replaces, best first. There may be none.
        """
        return default_candidates(self._experiment, view)

    def against_best(
        self, ranked: Sequence[Run], among: Sequence[Run] | None = None
    ) -> dict[str, Comparison]:
        """Compare runs with a leaderboard's best complete run, as `compare` does.

        Args:
            ranked: The leaderboard, best first.
            among: Compare only these runs. Each reads a run's predictions, so this saves time.

        Returns:
            By run id, the comparison of that run (first) with the best (second). The best itself
            is absent, and so are the runs that have no fold in common with it.
        """
        if not ranked:
            return {}
        best = best_complete(ranked)
        data, reference = self._data.for_head(best.output.head), best.predictions()
        return {
            run.run_id: self._compare(data, run, best, reference)
            for run in (ranked if among is None else among)
            if run.run_id != best.run_id and share_a_fold(run, best)
        }

    def tied_with_best(
        self, ranked: Sequence[Run], among: Sequence[Run] | None = None
    ) -> list[Run]:
        """Find the runs that `against_best` does not show to be worse than the best complete run.

        Args:
            ranked: The leaderboard, best first.
            among: Test only these runs. Each test reads a run's predictions, so this saves time.

        Returns:
            The tied runs, including the best one if it was among those tested.
        """
        if not ranked:
            return []
        comparisons = self.against_best(ranked, among)
        tied = {run_id for run_id, found in comparisons.items() if found.outcome != "worse"}
        tied.add(best_complete(ranked).run_id)
        return [run for run in (ranked if among is None else among) if run.run_id in tied]

    def suggest(
        self,
        method: str,
        *,
        members: Sequence[str] | None = None,
        match: str | None = None,
        where: str | Sequence[str] = (),
        study: str | None = None,
        view: str = ALL_SENSORS,
        top: int | None = None,
        per_family: int | None = None,
        min_score: float | None = None,
        max_ms: float | None = None,
        max_mb: float | None = None,
    ) -> list[Run]:
        """Find the members that a blend would take, without the cost of estimating its score.

        Args:
            method: How to find the weights, as in `Workspace.blend`.
            members: Use these runs, by name, even pruned or partial ones.
            match: Keep the runs whose name fits this pattern, such as `radar-*`.
            where: Keep the runs that meet these conditions, such as `optimizer.lr<0.01`.
            study: Keep the trials of this study.
            view: Use the predictions made from this set of sensors, such as `imu`.
            top: Keep this many of the best runs.
            per_family: Keep this many of the best runs of each model family.
            min_score: Keep the runs whose CV score is at least this good.
            max_ms: The most milliseconds that all the members' models may take for one clip.
            max_mb: The most megabytes that all the members' weights may take.

        Returns:
            The runs that would get a weight above zero.
        """
        pick = Pick(members, match, where, study, view, top, per_family, min_score, max_ms, max_mb)
        runs = pick.candidates(self._experiment)
        weights = pick.selection(method).choose(
            pool_of(self._data, runs), range(len(self._data.folds))
        )
        return [run for run, weight in zip(runs, weights, strict=True) if weight]

    def read_ahead(self) -> None:
        """Load every candidate's predictions now, so that later suggestions come faster."""
        pool = pool_of(self._data, self.candidates())
        for member in range(len(pool)):
            pool.answers(member)

    def rehearse(
        self,
        method: str,
        *,
        members: Sequence[str] | None = None,
        match: str | None = None,
        where: str | Sequence[str] = (),
        study: str | None = None,
        view: str = ALL_SENSORS,
        top: int | None = None,
        per_family: int | None = None,
        min_score: float | None = None,
        max_ms: float | None = None,
        max_mb: float | None = None,
    ) -> BlendPreview:
        """Score a blend without saving it, and explore what it gains and what could be added.

        Args:
            method: How to find the weights, as in `Workspace.blend`.
            members: Use these runs, by name, even pruned or partial ones.
            match: Keep the runs whose name fits this pattern, such as `radar-*`.
            where: Keep the runs that meet these conditions, such as `optimizer.lr<0.01`.
            study: Keep the trials of this study.
            view: Use the predictions made from this set of sensors, such as `imu`.
            top: Keep this many of the best runs.
            per_family: Keep this many of the best runs of each model family.
            min_score: Keep the runs whose CV score is at least this good.
            max_ms: The most milliseconds that all the members' models may take for one clip.
            max_mb: The most megabytes that all the members' weights may take.

        Returns:
            The blend, with its gain over the best run and the runs that would improve it.
        """
        pick = Pick(members, match, where, study, view, top, per_family, min_score, max_ms, max_mb)
        return BlendPreview(self._experiment, pick, method)

    def scaling(
        self,
        *,
        subsets: int = SUBSETS,
        members: Sequence[str] | None = None,
        match: str | None = None,
        where: str | Sequence[str] = (),
        study: str | None = None,
        view: str = ALL_SENSORS,
        top: int | None = None,
        per_family: int | None = None,
        min_score: float | None = None,
        max_ms: float | None = None,
        max_mb: float | None = None,
    ) -> Scaling:
        """Measure how the score and the members' agreement grow with the size of the ensemble.

        It takes the best 30 `candidates`, unless `members`, `top`, `per_family` or `min_score`
        sets the number.

        Args:
            subsets: How many random subsets of the runs to score at each size.
            members: Use these runs, by name, even pruned or partial ones.
            match: Keep the runs whose name fits this pattern, such as `radar-*`.
            where: Keep the runs that meet these conditions, such as `optimizer.lr<0.01`.
            study: Keep the trials of this study.
            view: Use the predictions made from this set of sensors, such as `imu`.
            top: Keep this many of the best runs.
            per_family: Keep this many of the best runs of each model family.
            min_score: Keep the runs whose CV score is at least this good.
            max_ms: The most milliseconds that all the members' models may take for one clip.
            max_mb: The most megabytes that all the members' weights may take.

        Returns:
            The curve, with a point for each size.
        """
        if subsets < 1:
            raise SensembleError(f"{option('subsets')} needs at least 1.")
        pick = Pick(members, match, where, study, view, top, per_family, min_score, max_ms, max_mb)
        runs = pick.shortlist(self._experiment)[: None if pick.limits_the_count else MOST_SCALED]
        return scaling(Pool(self._data, runs), subsets)

    def members(self, blend: str) -> MemberReport:
        """Measure what each member adds to a blend.

        Args:
            blend: A saved blend, named as for `Workspace.find`.

        Returns:
            The score lost without each member, how often the members disagree, and the share of
            rows that at least one gets right.
        """
        return report_members(self._experiment, self._find(blend).tree)

    def mistakes(self, name: str, *, pairs: int = 10, view: str = ALL_SENSORS) -> Mistakes:
        """Find where a run or a blend fails.

        Args:
            name: A run or a blend, named as for `Workspace.find`.
            pairs: How many of the most confused pairs of classes to report.
            view: The name of the set of sensors that the model was given, such as `imu`.

        Returns:
            Accuracy by class, class group and subject, and the most confused pairs. A blend's
            silhouettes come from its heaviest member that stored embeddings.
        """
        record = self._find(name, view)
        members = sorted(record.tree.shares(), key=lambda pair: -pair[1])
        stored = (self._experiment.member(member).embeddings() for member, _ in members)
        return mistakes(
            self._data, record.unbiased_predictions(), next(filter(None, stored), []), pairs
        )

    def labels(self, name: str | None = None, *, view: str = ALL_SENSORS) -> SuspectLabels:
        """Rank the clips by how likely their labels are to be wrong.

        Args:
            name: A run or a blend, named as for `Workspace.find`. By default, the champion if it
                is of this view, or else the mean of the ten best `candidates`.
            view: The name of the set of sensors that the model was given, such as `imu`.

        Returns:
            Every clip that was predicted out of fold, the most suspect first.

        Example:
            print(ws.analysis(data).labels().to_frame().head(20))
        """
        experiment, judges = self._experiment, list[Run | SavedBlend]()
        if name is not None:
            judges.append(self._find(name, view))
        elif (champion := experiment.champion()) and champion.view == view:
            judges.append(champion)
        else:
            judges += Pick(view=view, top=MOST_JUDGES).shortlist(experiment)
        predictions = average([judge.unbiased_predictions() for judge in judges])
        return suspect_labels(self._data, predictions, [judge.name for judge in judges])

    def confusion(self, name: str, *, view: str = ALL_SENSORS) -> Confusion:
        """Count which class each out-of-fold clip was taken for.

        Args:
            name: A run or a blend, named as for `Workspace.find`.
            view: The name of the set of sensors that the model was given, such as `imu`.

        Returns:
            The confusion matrix, with the clips behind it.
        """
        return Confusion(self._data, self._find(name, view).unbiased_predictions())

    def scouting(
        self,
        *,
        members: Sequence[str] | None = None,
        match: str | None = None,
        where: str | Sequence[str] = (),
        study: str | None = None,
        view: str = ALL_SENSORS,
        top: int | None = None,
        per_family: int | None = None,
        min_score: float | None = None,
        max_ms: float | None = None,
        max_mb: float | None = None,
    ) -> Scouting:
        """Measure how well the complete runs' ranks on fold 0 predict their ranks on all folds.

        Args:
            members: Use these runs, by name, even pruned or partial ones.
            match: Keep the runs whose name fits this pattern, such as `radar-*`.
            where: Keep the runs that meet these conditions, such as `optimizer.lr<0.01`.
            study: Keep the trials of this study.
            view: Use the predictions made from this set of sensors, such as `imu`.
            top: Keep this many of the best runs.
            per_family: Keep this many of the best runs of each model family.
            min_score: Keep the runs whose CV score is at least this good.
            max_ms: The most milliseconds that all the members' models may take for one clip.
            max_mb: The most megabytes that all the members' weights may take.

        Returns:
            The rank correlations, and the CV score lost by taking fold 0's winner.
        """
        pick = Pick(members, match, where, study, view, top, per_family, min_score, max_ms, max_mb)
        runs = pick.shortlist(self._experiment)
        return scouting(Pool(self._data, [run for run in runs if run.status == "complete"]))

    def decoding(
        self, name: str, quota: quotas.Quota, *, view: str = ALL_SENSORS
    ) -> quotas.DecodingReport:
        """Measure what quota decoding gains on the out-of-fold rows.

        Args:
            name: A run or a blend, named as for `Workspace.find`.
            quota: The rule to decode by.
            view: The name of the set of sensors that the model was given, such as `imu`.

        Returns:
            The scores with and without decoding, and an interval around the gain.
        """
        return quotas.report(self._experiment, self._find(name, view), quota)

    def _compare(
        self,
        data: Dataset,
        first: Run | SavedBlend,
        second: Run | SavedBlend,
        reference: Predictions,
    ) -> Comparison:
        """`reference` has the second's predictions, which many comparisons can share."""
        comparison = compare(
            data, (first.name, second.name), first.unbiased_predictions(), reference
        )
        flattered = (record.name for record in (first, second) if self._may_be_optimistic(record))
        return replace(comparison, flattered=tuple(flattered))

    def _may_be_optimistic(self, record: Run | SavedBlend) -> bool:
        if isinstance(record, Run):
            return record.may_be_optimistic
        return any(
            self._experiment.member(member).may_be_optimistic for member, _ in record.tree.shares()
        )

    def _find(self, name: str, view: str = ALL_SENSORS) -> Run | SavedBlend:
        return find_usable(self._experiment, name, Output(view))
