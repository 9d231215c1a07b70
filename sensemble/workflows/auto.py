"""`auto`: train the portfolio while the budget lasts, and keep a blend of it registered."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from threading import Timer

from sensemble import recipes
from sensemble.core.errors import SensembleError, counted, is_outage, option
from sensemble.core.failures import cause_of
from sensemble.core.progress import Progress
from sensemble.ensemble.costs import NO_LIMIT, Cost
from sensemble.ensemble.selection import Selection
from sensemble.platform.execution.cross_validation import Training
from sensemble.platform.execution.workers import Stopped, Workers
from sensemble.platform.tracking.blend_logger import save_blend
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.search.auto.budget import Budget
from sensemble.search.auto.pace import Pace
from sensemble.search.auto.portfolio import Contender, Portfolio
from sensemble.search.driver import Search
from sensemble.search.study import Study
from sensemble.trainers.compatibility import require_sensors
from sensemble.workflows.blend import draft_from_runs
from sensemble.workflows.retraining import recipe_of
from sensemble.workflows.train import TrainingRequest, run_all

PREFIX = "auto-"
_WORTH_REDOING = 1.5
"""An earlier call's member is trained again only with this many times its epochs."""
_LEAST_SHARE = 0.1
"""With less of its epochs than this, a member would only dilute the others."""
_log = logging.getLogger(__name__)


class _TooCostlyError(SensembleError):
    """A member is above the user's limit, which is no failure."""


@dataclass
class _WarningsOnly(Progress):
    """For the steps whose notes and bars would drown `auto`'s own."""

    shown: Progress

    def warn(self, text: str) -> None:
        self.shown.warn(text)


@dataclass
class Auto:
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
        data = self.experiment.data
        require_sensors(data)
        self.experiment.check_name(self.name, SavedBlend)
        self.experiment.require_ready_to_train()
        portfolio = Portfolio.on(data, one_model_each=self.limit != NO_LIMIT)
        try:
            with suppress(Stopped), self._until_the_deadline():
                self._train(portfolio.contenders)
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
        raise SensembleError(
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

    def _train(self, contenders: Sequence[Contender]) -> None:
        """In waves of as many members as fill the slots. Each wave shares out what is left anew."""
        data = self.experiment.data
        waiting = [its for its in contenders if not self._has(its, its.recipe.epochs)]
        at_once = math.ceil(self.workers.usual_slots(data) / len(data.folds))
        while waiting and (self.budget.left > 0 or not self._members()):
            wave, waiting = waiting[:at_once], waiting[at_once:]
            paces = self.workers.together([partial(self._pace, its) for its in wave])
            if timed := [(its, pace) for its, pace in zip(wave, paces, strict=True) if pace]:
                self._train_wave(timed, math.ceil(len(waiting) / at_once))

    def _train_wave(self, wave: list[tuple[Contender, Pace]], later_waves: int) -> None:
        budget, first = self.budget, wave[0][1]
        rounds = partial(self.workers.rounds, demand=first.demand, hardware=first.hardware)
        room = budget.left / budget.slowness / rounds(sum(pace.fits for _, pace in wave))
        # More members at half their epochs beat fewer at all of them.
        half = max(pace.seconds_a_fit(math.ceil(pace.recipe.epochs / 2)) for _, pace in wave)
        waves = min(1 + later_waves, max(1, room // half))
        tasks, fits, longest = [], 0, 0.0
        for contender, pace in wave:
            if epochs := self._epochs(contender, pace, pace.epochs_within(room / waves)):
                tasks.append(task := self._task(contender, epochs))
                fits += len(task.training.pending(task.folds))
                longest = max(longest, pace.seconds_a_fit(epochs))
                self.progress.note(
                    f"At {budget.spent:.0f} of {budget.seconds:g} s: {task.name}, "
                    f"{counted(epochs, 'epoch')}."
                )
        if tasks:
            began = budget.spent
            try:
                for run in run_all(
                    self.experiment, tasks, self.workers, _WarningsOnly(self.progress)
                ):
                    self._require_within_limit(run.cost)
            except Exception as error:  # the other members may do better
                self._leave_out(" or ".join(task.name for task in tasks), error)
            else:
                budget.record(rounds(fits) * longest, budget.spent - began)
            self._blend()

    def _pace(self, contender: Contender) -> Pace | None:
        try:
            pace = Pace.measured(contender.recipe, self.experiment.data, self.workers)
            self._require_within_limit(pace.model)
        except Exception as error:
            self._leave_out(PREFIX + contender.name, error)
            return None
        return pace

    def _epochs(self, contender: Contender, pace: Pace, affordable: int) -> int:
        """What to train it for, or 0 to pass it over."""
        if affordable < _LEAST_SHARE * contender.recipe.epochs and self._members():
            return 0
        epochs = max(affordable, 1)
        if self._has(contender, epochs):
            return 0
        if earlier := self._earlier(contender):  # whose folds need not be trained again
            before = int(earlier[-1].params["epochs"])
            rest = self._task(contender, before).training.pending(self.experiment.data.folds)
            is_affordable = before * len(rest) <= epochs * pace.fits
            if is_affordable and before * _WORTH_REDOING > epochs:
                return before
        return epochs

    def _earlier(self, contender: Contender) -> list[Run]:
        """From earlier calls, oldest first."""
        return [run for run in self._runs() if run.registered_name == PREFIX + contender.name]

    def _runs(self) -> list[Run]:
        """Those of any call, except for any that a teammate gave plug-ins that are not trusted."""
        return [
            run
            for run in self.experiment.runs()
            if run.registered_name.startswith(PREFIX)
            and run.has_models
            and not run.untrusted_plugins()
        ]

    def _has(self, contender: Contender, epochs: int) -> bool:
        """Whether an earlier call's member is as good as one of so many epochs would be."""
        return any(
            run.status == "complete"
            and run.cost.within(self.limit)
            and (run.cv_twin or not contender.recipe.refit)
            and int(run.params["epochs"]) * _WORTH_REDOING > epochs
            for run in self._earlier(contender)
        )

    def _task(self, contender: Contender, epochs: int) -> TrainingRequest:
        recipe = contender.recipe.model_copy(update={"epochs": epochs})
        training = Training(
            self.experiment, recipe, self.workers, self.progress, needs_weights=True
        )
        return TrainingRequest(PREFIX + contender.name, training, self.experiment.data.folds)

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
        networks = [run for run in self._members() if run.family == "conv1d" and not run.cv_twin]
        if not networks:
            return
        best = max(networks, key=lambda run: data.metric.oriented(run.cv))
        a_trial = best.seconds * self.budget.slowness / self.workers.usual_slots(data)
        if self.budget.left < a_trial:
            return
        document = {"recipe": recipe_of(best), "space": portfolio.space}
        study = Study.load(recipes.Document(f"{PREFIX}search", document), {}, {})
        search = Search(self.experiment, study, self.workers, self.progress)
        search.run(has_time=lambda: self.budget.left > a_trial)

    def _members(self) -> list[Run]:
        """The newest of each name, from any call. A refit and its twin's folds count alike."""
        runs = [run for run in self._runs() if run.version]
        complete = [run for run in runs if run.status == "complete"]
        if self.limit != NO_LIMIT:
            twins = {run.cv_twin for run in complete}
            complete = [run for run in complete if run.run_id not in twins]
        usable = complete or [run for run in runs if run.is_usable]
        newest = {run.registered_name: run for run in usable if run.cost.within(self.limit)}
        return list(newest.values())

    def _blend(self) -> SavedBlend | None:
        """Register the members so far, in place of this call's earlier blend."""
        members, began = self._members(), self.budget.spent
        if [run.tree for run in members] == [run.tree for run in self._blended]:
            return self._saved
        experiment, selection = self.experiment, Selection("broad", limit=self.limit)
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
