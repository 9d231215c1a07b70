"""The sampler draws a trial's values: spread evenly at first, and then by Optuna's TPE."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler, TPESampler
from optuna.search_space import intersection_search_space
from optuna.trial import FrozenTrial, TrialState

from sensemble.core.hashing import derive_seed
from sensemble.scoring.metrics import Metric
from sensemble.search.schedule import STARTUP_TRIALS, Schedule

_FEWEST_SCORES = 2
"""With fewer scores for a parameter, TPE has nothing to compare."""


class TrialSampler(BaseSampler):
    """Draws the values of one trial, from what the schedule lets it know of the earlier ones.

    A value does not depend on which others were drawn before it, so a trial that is interrupted
    between two suggestions gets the same values when it resumes.

    Args:
        seed: The study's seed.
        number: The trial's number.
        trials: The study's trials, whose intermediate values are their folds' scores.
        schedule: Says which of them may be used.
        metric: Says whether higher scores are better.
    """

    def __init__(
        self,
        seed: int,
        number: int,
        trials: Sequence[FrozenTrial],
        schedule: Schedule,
        metric: Metric,
    ) -> None:
        self._seed, self._number = seed, number
        known = trials[: schedule.scouted(number)]
        self._history = _with_estimated_scores(known, schedule.ended(number), metric)
        self._drawn_from: dict[tuple[int, ...], dict[str, Any]] = {}

    def draw(self, name: str, distribution: BaseDistribution) -> Any:
        """Draw a parameter, jointly with those that were always suggested together with it."""
        relevant = {
            number: trial
            for number, trial in enumerate(self._history)
            if trial.distributions.get(name) == distribution
        }
        scores = sum(trial.state == TrialState.COMPLETE for trial in relevant.values())
        if scores < _FEWEST_SCORES or distribution.single():
            return self._spread(name, distribution)
        if (numbers := tuple(relevant)) not in self._drawn_from:
            seed = derive_seed(self._seed, self._number, numbers)
            self._drawn_from[numbers] = _drawn_by_tpe(list(relevant.values()), seed)
        return self._drawn_from[numbers][name]

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        return self.draw(param_name, param_distribution)

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return {}  # so that Optuna asks for each parameter by `sample_independent`

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def _spread(self, name: str, distribution: BaseDistribution) -> Any:
        """Sample a Latin hypercube: successive trials take each choice, or part of a range."""
        strata = STARTUP_TRIALS
        if isinstance(distribution, CategoricalDistribution):
            strata = len(distribution.choices)
        block, position = divmod(self._number, strata)
        rng = np.random.default_rng(derive_seed(self._seed, name, block))
        stratum, offset = rng.permutation(strata)[position], rng.random(strata)[position]
        if isinstance(distribution, FloatDistribution | IntDistribution):
            return _quantile(distribution, float(stratum + offset) / strata)
        return distribution.to_external_repr(stratum)


def _with_estimated_scores(
    trials: Sequence[FrozenTrial], ended: int, metric: Metric
) -> list[FrozenTrial]:
    """Copy the trials with an estimate of each one's CV score, turned so that higher is better.

    Some folds are harder than others, so a fold's score is shifted by how far that fold lies from
    the CV score in the complete trials. A trial that failed or has no score ranks last.
    """
    complete = [trial for trial in trials[:ended] if trial.state == TrialState.COMPLETE]
    gaps: dict[int, list[float]] = {}
    for trial in complete:
        for fold, score in trial.intermediate_values.items():
            gaps.setdefault(fold, []).append(trial.values[0] - score)
    shifts = {fold: fmean(values) for fold, values in gaps.items()}

    def estimate(trial: FrozenTrial, has_ended: bool) -> float | None:
        if has_ended and trial.state != TrialState.PRUNED:
            return trial.value
        scores = [
            score + shifts.get(fold, 0.0)
            for fold, score in trial.intermediate_values.items()
            if has_ended or fold == 0  # its other folds may or may not be there yet
        ]
        return fmean(scores) if scores else None

    estimates = [estimate(trial, number < ended) for number, trial in enumerate(trials)]
    return [
        optuna.create_trial(
            state=TrialState.PRUNED if score is None else TrialState.COMPLETE,
            value=None if score is None else metric.oriented(score),
            params=trial.params,
            distributions=trial.distributions,
        )
        for trial, score in zip(trials, estimates, strict=True)
    ]


def _drawn_by_tpe(history: list[FrozenTrial], seed: int) -> dict[str, Any]:
    """Draw the parameters that all the scored trials share."""
    shared = intersection_search_space(history)
    space = {
        name: distribution for name, distribution in shared.items() if not distribution.single()
    }
    sampler = TPESampler(seed=seed, n_startup_trials=0, constant_liar=False)
    study = optuna.create_study(sampler=sampler, direction="maximize")
    study.add_trials(history)
    return sampler.sample_relative(study, optuna.create_trial(state=TrialState.RUNNING), space)


def _quantile(distribution: FloatDistribution | IntDistribution, share: float) -> float:
    step = distribution.step or 0
    low, high = distribution.low - step / 2, distribution.high + step / 2
    if distribution.log:
        value = math.exp(math.log(low) + share * math.log(high / low))
    else:
        value = low + share * (high - low)
    if step:
        value = distribution.low + step * round((value - distribution.low) / step)
    return distribution.to_external_repr(min(max(value, distribution.low), distribution.high))
