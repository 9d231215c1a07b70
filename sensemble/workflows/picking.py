"""These filters decide which runs a blend or an analysis may use."""

import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import chain, filterfalse
from typing import Any

from sensemble.core.errors import SensembleError, listing, option, unknown
from sensemble.core.progress import Progress
from sensemble.ensemble.costs import Cost
from sensemble.ensemble.pool import Pool, best_first
from sensemble.ensemble.selection import Selection
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.scoring.outputs import ALL_SENSORS, Output
from sensemble.workflows.replacement import not_replaced, one_of_each_twin

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_AND = re.compile(r"\s+and\s+(?=[\w./-]+\s*[<>=!])", re.IGNORECASE)  # before a condition
_PREFIXED = re.compile(r"(params|tags|metrics)\.")
_TERM = re.compile(r"(?:\[[^\]]*\]|[^,])+")  # a list's own commas separate nothing


@dataclass(frozen=True)
class Pick:
    """Holds the filters that `Workspace.blend` documents. A run must pass all of them."""

    members: Sequence[str] | None = None
    match: str | None = None
    """A pattern for the name, such as `radar-*`."""
    where: str | Sequence[str] = ()
    """Conditions on recipe values, params or tags, such as `optimizer.lr<0.01`."""
    study: str | None = None
    view: str = ALL_SENSORS
    top: int | None = None
    per_family: int | None = None
    min_score: float | None = None
    max_ms: float | None = None
    """The most milliseconds that all the members' models may take for one clip."""
    max_mb: float | None = None

    @property
    def limits_the_count(self) -> bool:
        """Whether a filter already decides how many members there are."""
        limits = (self.members, self.top, self.per_family, self.min_score)
        return any(limit is not None for limit in limits)

    @property
    def _limit(self) -> Cost:
        return Cost.limit(self.max_ms, self.max_mb)

    def selection(self, method: str) -> Selection:
        """Return the filters that depend on scores, which the estimate redoes for each fold."""
        return Selection(method, self.top, self.per_family, self.min_score, self._limit)

    def candidates(self, experiment: Experiment, progress: Progress | None = None) -> list[Run]:
        """Return the runs that pass the filters that do not depend on scores, oldest first.

        Runs whose scores may be optimistic are taken only when named, or when there are no others.
        """
        output = Output(self.view)
        runs = (
            _complete(experiment, output)
            if self.members is None
            else _named(experiment, self.members, output)
        )
        data, runs = experiment.data, self.passing(runs)
        if self.members is None and len(trusted := believable(runs)) < len(runs):
            names, runs = listing(run.name for run in runs if run not in trusted), trusted
            (progress or Progress()).note(
                "Left out, because unverified folds or stopping on the validation fold may flatter "
                f"their scores: {names}. To take them, name them with {option('members')}."
            )
        if runs and not any(run.cost.within(self._limit) for run in runs):
            cheapest = min(runs, key=lambda run: run.cost.ms if self.max_ms else run.cost.mb)
            raise SensembleError(
                f"No run's models stay within {self._limit}. The cheapest, '{cheapest.name}', "
                f"costs {str(cheapest.cost) or 'what is not on record'}. A run trained with "
                "refit=true has one model in place of one for each fold."
            )
        if not runs or not self.selection("cv").shortlist(Pool(data, runs), range(len(data.folds))):
            raise SensembleError("No run passes these limits. See `sensemble leaderboard`.")
        return runs

    def passing(self, runs: Sequence[Run]) -> list[Run]:
        """Keep the runs that pass `match`, `where` and `study`."""
        if self.study is not None:
            studies = {trial["study"] for run in runs for trial in run.trials}
            if self.study not in studies:
                raise SensembleError(unknown("study", self.study, sorted(studies)))
        conditions = [self.where] if isinstance(self.where, str) else self.where
        tests = [_condition(text, runs) for text in conditions]
        return [
            run
            for run in runs
            if (self.match is None or any(fnmatchcase(name, self.match) for name in run.names))
            and (self.study is None or any(trial["study"] == self.study for trial in run.trials))
            and all(test(run) for test in tests)
        ]

    def shortlist(self, experiment: Experiment) -> list[Run]:
        """Return the runs that pass all the filters on all the folds, best first.

        A refit stands for its CV run even if both are named, as they have the same predictions.
        """
        data, runs = experiment.data, one_of_each_twin(self.candidates(experiment))
        passing = self.selection("cv").shortlist(Pool(data, runs), range(len(data.folds)))
        return [runs[index] for index in passing]


def believable(runs: Sequence[Run]) -> list[Run]:
    """Keep the runs whose OOF rows cannot have affected training, or all if there are none."""
    return [run for run in runs if not run.may_be_optimistic] or list(runs)


def searched(runs: Sequence[Run], text: str) -> list[Run]:
    """Keep the runs that pass every term of a search: a condition, or a piece of text."""
    terms = (term.strip() for term in _TERM.findall(_AND.sub(",", text)))
    tests = [_search(term, runs) for term in terms if term]
    return [run for run in runs if all(test(run) for test in tests)]


def default_candidates(experiment: Experiment, view: str = ALL_SENSORS) -> list[Run]:
    """Return the runs that a pick without filters takes, best first, reading no predictions."""
    return best_first(experiment.data, believable(_counting(experiment.runs(Output(view)))))


def best_complete(ranked: Sequence[Run]) -> Run:
    """Return the best complete run that nothing replaces, or else the best partial one."""
    return _by_standing(ranked)[0]


def runner_up(ranked: Sequence[Run]) -> Run | None:
    """Return the run to compare `best_complete` with, or None if no other shares a fold."""
    if not ranked:
        return None
    best, *others = _by_standing(ranked)
    rivals = (run for run in others if run.oof_source != best.oof_source)
    return next((run for run in rivals if share_a_fold(run, best)), None)


def share_a_fold(first: Run, second: Run) -> bool:
    """Return whether two runs can be compared."""
    return not first.fold_scores.keys().isdisjoint(second.fold_scores)


def find_usable(experiment: Experiment, name: str, output: Output) -> Run | SavedBlend:
    """Look up a blend of this view, or a run that has a score and has not failed.

    A blend has only one set of predictions, so without a view, any blend will do.
    """
    record = experiment.find(name, output)
    if isinstance(record, Run):
        return require_usable(record)
    if output.view != ALL_SENSORS and record.view != output.view:
        raise SensembleError(
            f"'{record.name}' is a blend of the view {record.view}, and not of {output.view}. "
            f"Leave out {option('view')}, name a run, or save a blend with "
            f"{option('view', output.view)} and name that."
        )
    return record


def require_usable(run: Run | SavedBlend) -> Run:
    """Return the run, or raise an error if it is a blend, has failed or has no score."""
    if not isinstance(run, Run):
        raise SensembleError(f"'{run.name}' is a blend. Name the runs in it instead.")
    if run.status == "failed":
        raise SensembleError(f"'{run.name}' failed, so it cannot be used: {run.error}")
    if not run.fold_scores:
        raise SensembleError(f"'{run.name}' has not finished a fold yet.")
    return run


def _counting(runs: Sequence[Run]) -> list[Run]:
    """Keep the complete runs that nothing replaces."""
    return not_replaced([run for run in runs if run.status == "complete" and run.version])


def _by_standing(ranked: Sequence[Run]) -> list[Run]:
    """Drop the replaced runs from a leaderboard, and put the complete ones first."""
    return sorted(not_replaced(ranked), key=lambda run: run.status != "complete")


def _complete(experiment: Experiment, output: Output) -> list[Run]:
    if not (runs := _counting(experiment.runs(output))):
        raise SensembleError(
            f"{output.qualify(repr(experiment.data.name))} has no complete run. Add one with "
            f"`sensemble train` or `sensemble import`, or name partial runs with "
            f"{option('members')}."
        )
    return runs


def _named(experiment: Experiment, names: Sequence[str], output: Output) -> list[Run]:
    if not names:
        raise SensembleError("Name at least one member.")
    names = [names] if isinstance(names, str) else names
    runs = {run.run_id: require_usable(run) for run in experiment.find_all(names, output)}
    return sorted(runs.values(), key=lambda run: run.entry.started)


def _search(term: str, runs: Sequence[Run]) -> Callable[[Run], bool]:
    """A name can hold `=` too, so a term is a condition unless no run has its key."""

    def is_mentioned(run: Run) -> bool:
        texts = [run.name, run.note or "", *chain.from_iterable(run.user_tags.items())]
        return any(term.casefold() in text.casefold() for text in texts)

    try:
        return _condition(term, runs, with_metrics=True)
    except SensembleError:
        if any(sign in term for sign in _COMPARISONS) and not any(map(is_mentioned, runs)):
            raise
        return is_mentioned


def _condition(text: str, runs: Sequence[Run], with_metrics: bool = False) -> Callable[[Run], bool]:
    """Parse a condition. A blend takes none on metrics, since its estimate could not repeat it."""
    parts = re.fullmatch(rf"\s*(.+?)\s*({'|'.join(_COMPARISONS)})=?\s*(.+?)\s*", text)
    if parts is None:
        raise SensembleError(f"'{text}' is not a condition. Write one like epochs>=10 or seed=1.")
    key, sign, wanted = parts[1], parts[2], _comparable(parts[3].strip("'\""))
    if sign not in ("=", "!=") and (isinstance(wanted, str) or math.isnan(wanted)):
        raise SensembleError(f"In '{text}', {sign} needs a number, such as 10 or 0.9.")
    values = {run: _values_of(run, with_metrics) for run in runs}
    if not any(key in known for known in values.values()):
        keys = {key for known in values.values() for key in known}
        raise SensembleError(unknown("key", key, sorted(filterfalse(_PREFIXED.match, keys))))

    def holds(run: Run) -> bool:
        value = _comparable(str(values[run].get(key, "none")))
        return _COMPARISONS[sign](value, wanted) if type(value) is type(wanted) else sign == "!="

    return holds


def _values_of(run: Run, with_metrics: bool) -> Mapping[str, object]:
    """Gather what conditions can test. `tags.KEY` and `metrics.KEY` tell namesakes apart."""
    metrics = run.metrics if with_metrics else {}
    scores = {"cv": run.cv, "oof": run.oof} if with_metrics and run.fold_scores else {}
    kinds: dict[str, Mapping[str, object]] = {"params": run.params, "tags": run.user_tags}
    kinds["metrics"] = metrics
    prefixed = {f"{kind}.{key}": value for kind in kinds for key, value in kinds[kind].items()}
    return {**scores, **metrics, **run.user_tags, **prefixed, **run.params}


def _comparable(text: str) -> float | str:
    """MLflow keeps params as text, in which 0.001 and 1e-3, or False and false, would differ."""
    try:
        return float(text)
    except ValueError:
        return "".join(text.casefold().split()).replace("null", "none")
