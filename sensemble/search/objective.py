"""An objective is what a study optimises: a recipe with a search space, or a user's function."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Annotated, Any, Protocol

import optuna
from optuna.distributions import BaseDistribution
from pydantic import Field

from sensemble.core.limits import MOST_TRIALS
from sensemble.core.options import Options
from sensemble.platform.tracking.records import Run
from sensemble.search.pruning import Rule
from sensemble.search.running_trial import RunningTrial
from sensemble.search.schedule import Schedule
from sensemble.search.storage import Studies

Evaluate = Callable[[], Run]
"""Runs a trial's folds. It returns the complete run, or raises `optuna.TrialPruned`."""
Submit = Callable[[Callable[[], None]], Future[None]]


class StudySettings(Options):
    """Lists the settings that every study has."""

    trials: Annotated[int, Field(ge=1, le=MOST_TRIALS)] = 20
    pruning: Rule = "forgiving"
    seed: int = 0
    """This seeds the sampler. A recipe has a separate seed."""


class Objective(Protocol):
    """This is what `Search` needs in order to run a study."""

    settings: StudySettings
    schedule: Schedule
    distributions: dict[str, BaseDistribution]
    """The part of the search space that is known before a trial runs."""
    patience: int | None
    """How many trials may fail before one has worked, or None to carry on regardless."""

    def open(self, studies: Studies) -> optuna.Study:
        """Load the study whose trials are comparable with this objective's, or create it."""

    def threads(self) -> AbstractContextManager[Submit]:
        """Yield a function that starts a trial. An interruption stops the trials that started."""

    def prepare(self, trial: RunningTrial) -> Evaluate:
        """Do the part of a trial that must happen in order of number, and return the rest."""

    def values(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Turn a trial's Optuna params into the values to show."""
