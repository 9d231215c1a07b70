"""`Pace` predicts how long a recipe will take on the workers, by timing a few of its steps."""

import time
from dataclasses import dataclass, field, replace

import numpy as np

from sensemble.data.dataset import Dataset
from sensemble.ensemble.costs import Cost
from sensemble.platform.execution.workers import Workers
from sensemble.trainers.batching import batches_at_once
from sensemble.trainers.compatibility import adapted_to_data
from sensemble.trainers.job import FitCallbacks, Job
from sensemble.trainers.pipeline import Pipeline
from sensemble.trainers.recipe import Recipe
from sensemble.trainers.runtime.hardware import Hardware
from sensemble.trainers.runtime.machine import ResourceEstimate

_PREDICTION_SHARE = 0.4
"""Predicting a row takes this share of the time of a training step on it."""
_SOLVER_BATCHES = 2
_OVERHEAD_SECONDS = 0.3
"""Building a model and logging it take this many seconds."""


@dataclass(frozen=True)
class Pace:
    """Holds a recipe's measured training speed on one dataset."""

    recipe: Recipe
    data: Dataset
    estimate: ResourceEstimate
    hardware: Hardware
    seconds_per_row: float
    model: Cost
    """The latency and size of one trained model."""

    @classmethod
    def measured(cls, recipe: Recipe, data: Dataset, workers: Workers) -> "Pace":
        """Train for two epochs on a few batches, and time the second epoch."""
        recipe = adapted_to_data(recipe, data)[0]
        estimate = ResourceEstimate.of(recipe, data)
        hardware, ends = workers.hardware_for(estimate, data), _EpochEnds()
        job = Job.without([0], recipe.settings() | {"epochs": 2}, data, hardware)
        values = Pipeline(recipe, data.clips.sensors).values_per_clip(data.clips)
        batches = max(batches_at_once(recipe, data.clips, values, hardware.device), 3)
        if hardware.device == "cpu":  # on a GPU, the batches that share a call cost as one
            batches = min(batches, 8)
        if recipe.model.build_solver() is not None:
            batches = _SOLVER_BATCHES
        ids = np.random.default_rng(0).permutation(job.train_ids)[: batches * recipe.batch_size]
        job = replace(job, train_ids=tuple(ids.tolist()), valid_ids=(), test_ids=())
        with workers.slot(estimate, hardware) as run:
            fit = run(job, data, ends)
        model = Cost(fit.latency_ms, len(fit.weights[0]) / 1e6)
        return cls(recipe, data, estimate, hardware, ends.second_epoch / len(ids), model)

    @property
    def fits(self) -> int:
        """The number of models that the recipe trains: one for each fold, and any refit."""
        return len(self.data.folds) + self.recipe.refit

    def seconds_per_fit(self, share: float) -> float:
        """Predict the mean seconds of one fit that gets this share of the recipe's effort."""
        folds, rows = len(self.data.folds), len(self.data)
        trained = rows * (folds - 1 + self.recipe.refit) / self.fits
        predicted = 2 * rows / self.fits + len(self.data.test or ())
        if self.recipe.model.build_solver() is None:
            fixed = _PREDICTION_SHARE * (predicted + trained)  # scalers are fitted on the latter
            steps = share * self.recipe.epochs * trained + fixed
        else:
            steps = share * (self.recipe.epochs * trained + predicted)
        return _OVERHEAD_SECONDS + self.seconds_per_row * steps

    def share_within(self, seconds_per_fit: float) -> float:
        """Return the share of the recipe's effort, from 0 to 1, that fits in this time."""
        fixed = self.seconds_per_fit(0)
        return float(np.clip((seconds_per_fit - fixed) / (self.seconds_per_fit(1) - fixed), 0, 1))


@dataclass
class _EpochEnds(FitCallbacks):
    """Records when each epoch's last step ended, by the fit's own clock and by the wall's."""

    at: dict[int, np.ndarray] = field(default_factory=dict)

    def step(self, epoch: int, done: int, seconds: float) -> None:
        self.at[epoch] = np.array([seconds, time.monotonic()])

    @property
    def second_epoch(self) -> float:
        """The longer of the two times, since a fit's clock stops while other programs run."""
        return float((self.at[1] - self.at[0]).max())
