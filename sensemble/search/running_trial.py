"""`RunningTrial` is how an objective records a trial's progress and learns whether to stop it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from threading import Event

import optuna
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from sensemble.platform.tracking.experiment import Experiment
from sensemble.scoring.predictions import Predictions
from sensemble.search.pruning import Rule, should_prune
from sensemble.search.storage import RUN_ID, Studies, name_of


@dataclass
class RunningTrial:
    """Joins a stored trial with the earlier trials that it depends on."""

    experiment: Experiment
    studies: Studies
    study: optuna.Study
    number: int
    sampler: BaseSampler
    rule: Rule
    rivals: int
    """It is pruned against the best of the first so many trials."""
    await_ended: Callable[[int], None]
    """Waits for the first so many trials to end."""
    scouted: Event = field(default_factory=Event)
    """This is set once it has a score on fold 0, or has ended."""
    ended: Event = field(default_factory=Event)

    def __post_init__(self) -> None:
        # Not a `cached_property`, which on Python 3.11 has one lock for all trials to wait in.
        self._best_rival = cache(self._load_best_rival)

    @cached_property
    def id(self) -> int:
        """Its id in Optuna's storage."""
        storage = self.studies.storage
        study_id = storage.get_study_id_from_name(self.study.study_name)
        return storage.get_trial_id_from_study_id_trial_number(study_id, self.number)

    @property
    def stored(self) -> FrozenTrial:
        """Optuna's record of it."""
        return self.studies.storage.get_trial(self.id)

    @property
    def study_name(self) -> str:
        return name_of(self.study)

    @property
    def run_name(self) -> str:
        return f"{self.study_name}-t{self.number}"

    @property
    def can_be_pruned(self) -> bool:
        """Whether there is a trial to compare it with. This waits for its rivals to end."""
        return self._best_rival() is not None

    def use_run(self, run_id: str) -> None:
        """Record the trial's run, once the earlier trials that drew the same run have ended."""
        with self.studies.reaching():
            earlier = self.study.get_trials(deepcopy=False)[: self.number]
            sharing = [trial.number for trial in earlier if trial.user_attrs.get(RUN_ID) == run_id]
            self.await_ended(max(sharing, default=-1) + 1)
            self.studies.storage.set_trial_user_attr(self.id, RUN_ID, run_id)

    def report(self, fold: int, score: float) -> None:
        """Record a fold's score, for the sampler."""
        with self.studies.reaching():
            self.studies.storage.set_trial_intermediate_value(self.id, fold, score)
        if fold == 0:
            self.scouted.set()

    def prune_if_trailing(self, so_far: Callable[[], Predictions]) -> None:
        """Raise `optuna.TrialPruned` if its predictions so far trail those of its best rival."""
        best = self._best_rival()
        if best is not None and should_prune(self.rule, self.experiment.data, so_far(), best):
            raise optuna.TrialPruned("it trails the best trial.")

    def end(self, _: object = None) -> None:
        """Wake the threads that wait for this trial."""
        self._best_rival.cache_clear()
        self.scouted.set()
        self.ended.set()

    def _load_best_rival(self) -> Predictions | None:
        if self.rule == "none":
            return None
        self.await_ended(self.rivals)
        with self.studies.reaching():
            rivals = self.study.get_trials(deepcopy=False)[: self.rivals]
        complete = [trial for trial in rivals if trial.state == TrialState.COMPLETE]
        experiment, metric = self.experiment, self.experiment.data.metric
        for trial in sorted(complete, key=lambda trial: -metric.oriented(trial.values[0])):
            entry = experiment.store.reader.entry(trial.user_attrs[RUN_ID])
            if entry is not None and not entry.is_deleted:
                run = experiment.run(entry.run_id)
                if run.status == "complete":  # `doctor` may have dropped a damaged fold
                    return run.predictions()
        return None
