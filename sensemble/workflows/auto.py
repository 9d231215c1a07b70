"""`auto` trains a portfolio of recipes while its budget lasts, and keeps their blend registered."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from threading import Timer

from sensemble import recipes
from sensemble.core.errors import SensembleError, counted, is_outage, option
from sensemble.core.failures import cause_of
from sensemble.core.progress import Progress
from sensemble.ensemble.costs import NO_LIMIT, Cost
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.selection import Selection, hit_rates
from sensemble.platform.execution.workers import Stopped, Workers
from sensemble.platform.tracking.blend_logger import save_blend
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.search.auto.budget import Budget, OutOfTimeError
from sensemble.search.auto.pace import Pace
from sensemble.search.auto.portfolio import Portfolio, PortfolioRecipe, next_wave
from sensemble.search.driver import Search
from sensemble.search.recipe_objective import RecipeObjective
from sensemble.search.study import Study
from sensemble.trainers.compatibility import require_sensors
from sensemble.workflows.blend import draft_from_runs
from sensemble.workflows.retraining import recipe_of
from sensemble.workflows.train import TrainingRequest, run_all, training_for

PREFIX = "auto-"
_RETRAIN_FACTOR = 1.5
"""A member is retrained only if the budget now allows 50% more effort."""
_LEAST_SHARE = 0.1
"""With a smaller share of its recipe's effort, a member would only dilute the blend."""
_log = logging.getLogger(__name__)


class _TooCostlyError(SensembleError):
    """A member exceeds the user's latency or size limit, so it is skipped without a warning."""


@dataclass
class _WarningsOnly(Progress):
    """Passes on only warnings, from steps whose notes and bars would drown those of `auto`."""

    shown: Progress

    def warn(self, text: str) -> None:
        self.shown.warn(text)


@dataclass
class Auto:
    """Carries out one call of `Workspace.auto`, and builds on the runs of earlier calls."""

    experiment: Experiment
    name: str
    budget: Budget
    limit: Cost
    workers: Workers
    progress: Progress
    _saved: SavedBlend | None = None
    _blended: list[Run] = field(default_factory=list)
    _left_out: list[tuple[str, Exception]] = field(default_factory=list)

    def run(self) -> SavedBlend:
        """Train the portfolio, search with any time that is left, and return the saved blend."""
        data = self.experiment.data
        require_sensors(data)
        self.experiment.check_name(self.name, SavedBlend)
        self.experiment.require_ready_to_train()
        portfolio = Portfolio.on(data, one_model_each=self.limit != NO_LIMIT)
        try:
            with suppress(Stopped), self._until_the_deadline():
                self._train(portfolio.candidates)
                if self.limit == NO_LIMIT:  # a trial has a model for each fold
                    self._search(portfolio)
        except KeyboardInterrupt:
            if self._blend():
                self.progress.note(f"Interrupted. The blend '{self.name}' holds what was done.")
            raise
        if saved := self._blend():
            return saved
        if self._left_out and not self.workers.is_stopped:
            causes = [f"{name}: {cause_of(error)}" for name, error in self._left_out]
            errors = ExceptionGroup("The members' errors", [error for _, error in self._left_out])
            raise SensembleError("\n  ".join(["No member could be used.", *causes])) from errors
        raise OutOfTimeError(
            f"{self.budget.seconds:g} s were too few for one fold on '{data.name}'. "
            f"Raise {option('budget')}."
        )

    @contextmanager
    def _until_the_deadline(self) -> Iterator[None]:
        timer = Timer(self.budget.until_stop, self.workers.stop)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _train(self, candidates: Sequence[PortfolioRecipe]) -> None:
        """Train in waves that fill the slots, and divide the remaining time before each wave."""
        data = self.experiment.data
        waiting = [each for each in candidates if not self._is_trained(each, each.effort)]
        at_once = math.ceil(self.workers.slots_for_new_run(data) / len(data.folds))
        while waiting and (self.budget.left > 0 or not self._members()):
            wave = next_wave(candidates, waiting, self._accuracies(), len(data), at_once)
            waiting = [each for each in waiting if each not in wave]
            paces = self.workers.run_parallel(
                [partial(self._pace, candidate) for candidate in wave]
            )
            if timed := [
                (candidate, pace) for candidate, pace in zip(wave, paces, strict=True) if pace
            ]:
                self._train_wave(timed, math.ceil(len(waiting) / at_once))

    def _train_wave(self, wave: list[tuple[PortfolioRecipe, Pace]], later_waves: int) -> None:
        budget, first = self.budget, wave[0][1]
        rounds = partial(self.workers.rounds, estimate=first.estimate, hardware=first.hardware)
        seconds_left = budget.left / budget.slowness / rounds(sum(pace.fits for _, pace in wave))
        # More members at half their epochs beat fewer at all of them.
        half = max(pace.seconds_per_fit(0.5) for _, pace in wave)
        waves = min(1 + later_waves, max(1, seconds_left // half))
        requests, planned = [], list[float]()
        for candidate, pace in wave:
            of_the_time = candidate.share * len(wave) if candidate.share else 1 / waves
            share = pace.share_within(seconds_left * min(of_the_time, 1))
            if effort := self._effort(candidate, pace, int(share * candidate.effort + 1e-6)):
                requests.append(request := self._request(candidate, effort))
                fits = len(request.training.pending_fits(request.folds))
                planned += [pace.seconds_per_fit(effort / candidate.effort)] * fits
                unit = candidate.effort_key.rpartition(".")[2].removesuffix("s")
                self.progress.note(
                    f"At {budget.spent:.0f} of {budget.seconds:g} s: {request.name}, "
                    f"{counted(effort, unit)}."
                )
        if requests:
            began = budget.spent
            try:
                for run in run_all(
                    self.experiment, requests, self.workers, _WarningsOnly(self.progress)
                ):
                    self._require_within_limit(run.cost)
            except Exception as error:  # the other members may do better
                self._leave_out(" or ".join(request.name for request in requests), error)
            else:
                budget.record(rounds(len(planned)) * fmean(planned or [0]), budget.spent - began)
            self._blend()

    def _pace(self, candidate: PortfolioRecipe) -> Pace | None:
        try:
            pace = Pace.measured(candidate.recipe, self.experiment.data, self.workers)
            self._require_within_limit(pace.model)
        except Exception as error:
            self._leave_out(PREFIX + candidate.name, error)
            return None
        return pace

    def _effort(self, candidate: PortfolioRecipe, pace: Pace, affordable: int) -> int:
        """Choose the effort to train a candidate with, such as its epochs, or 0 to skip it."""
        if affordable < _LEAST_SHARE * candidate.effort and self._members():
            return 0
        effort = max(affordable, 1)
        if self._is_trained(candidate, effort):
            return 0
        if earlier := self._earlier(candidate):  # whose folds need not be trained again
            before = int(earlier[-1].params.get(candidate.effort_key, effort))
            rest = self._request(candidate, before).training.pending_fits(
                self.experiment.data.folds
            )
            is_affordable = before * len(rest) <= effort * pace.fits
            if is_affordable and before * _RETRAIN_FACTOR > effort:
                return before
        return effort

    def _accuracies(self) -> dict[str, float]:
        """Measure the members' OOF accuracies, by their names in the portfolio."""
        members = self._members()
        names = (run.registered_name.removeprefix(PREFIX) for run in members)
        pool, folds = Pool(self.experiment.data, members), range(len(self.experiment.data.folds))
        return dict(zip(names, hit_rates(pool, range(len(pool)), folds).tolist(), strict=True))

    def _earlier(self, candidate: PortfolioRecipe) -> list[Run]:
        """List the candidate's runs from earlier calls, oldest first."""
        return [run for run in self._runs() if run.registered_name == PREFIX + candidate.name]

    def _runs(self) -> list[Run]:
        """List the runs of every call of `auto`, except those with untrusted plug-ins."""
        return [
            run
            for run in self.experiment.runs()
            if run.registered_name.startswith(PREFIX)
            and run.has_models
            and not run.untrusted_plugins()
        ]

    def _is_trained(self, candidate: PortfolioRecipe, effort: int) -> bool:
        """Tell whether an earlier call's run is about as good as one of `effort` would be."""
        return any(
            run.status == "complete"
            and run.cost.within(self.limit)
            and (run.cv_run_id or not candidate.recipe.refit)
            and int(run.params.get(candidate.effort_key, 0)) * _RETRAIN_FACTOR > effort
            for run in self._earlier(candidate)
        )

    def _request(self, candidate: PortfolioRecipe, effort: int) -> TrainingRequest:
        recipe = candidate.with_effort(effort)
        training = training_for(self.experiment, recipe, self.workers, self.progress)
        return TrainingRequest(PREFIX + candidate.name, training, self.experiment.data.folds)

    def _require_within_limit(self, model: Cost) -> None:
        if not model.within(self.limit):
            raise _TooCostlyError(f"One model of it costs {model}, above {self.limit}.")

    def _leave_out(self, name: str, error: Exception) -> None:
        if is_outage(error):  # which is not the member's fault
            raise error
        self._left_out.append((name, error))
        if isinstance(error, _TooCostlyError):
            self.progress.note(f"Left out {name}: {error}")
        else:
            _log.error("Left out %s.", name, exc_info=error)
            self.progress.warn(f"Left out {name}: {cause_of(error)}")

    def _search(self, portfolio: Portfolio) -> None:
        data = self.experiment.data
        networks = [run for run in self._members() if run.family == "conv1d" and not run.cv_run_id]
        if not networks:
            return
        best = max(networks, key=lambda run: data.metric.oriented(run.cv))
        trial_seconds = best.seconds * self.budget.slowness / self.workers.slots_for_new_run(data)
        if self.budget.left < trial_seconds:
            return
        document = {"recipe": recipe_of(best), "space": portfolio.space}
        study = Study.load(recipes.Document(f"{PREFIX}search", document), {}, {})
        objective = RecipeObjective(self.experiment, study, self.workers, self.progress)
        search = Search(self.experiment, objective, self.progress)
        search.run(has_time=lambda: self.budget.left > trial_seconds)

    def _members(self) -> list[Run]:
        """List the newest run of each name. Without a limit, a refit and its CV run both count."""
        runs = [run for run in self._runs() if run.version]
        complete = [run for run in runs if run.status == "complete"]
        if self.limit != NO_LIMIT:
            cv_run_ids = {run.cv_run_id for run in complete}
            complete = [run for run in complete if run.run_id not in cv_run_ids]
        usable = complete or [run for run in runs if run.is_usable]
        newest = {run.registered_name: run for run in usable if run.cost.within(self.limit)}
        return list(newest.values())

    def _blend(self) -> SavedBlend | None:
        """Register the members so far, in place of this call's earlier blend."""
        members, began = self._members(), self.budget.spent
        if [run.tree for run in members] == [run.tree for run in self._blended]:
            return self._saved
        experiment, selection = self.experiment, Selection("power", limit=self.limit)
        draft = draft_from_runs(experiment, members, selection, _WarningsOnly(self.progress))
        champion = experiment.champion()
        succeeds = champion is not None and champion.registered_name == self.name
        saved = save_blend(experiment, draft, self.name, champion=succeeds)
        if self._saved is not None:
            experiment.discard(self._saved)
        self._saved, self._blended = saved, members
        self.budget.blending = self.budget.spent - began
        self.progress.note(
            f"'{self.name}' has {counted(len(saved.members), 'member')}, and an estimated "
            f"{experiment.data.metric.name} of {saved.estimate:.4f}."
        )
        return saved
