"""`Pace` predicts how long a recipe will take on the workers, by timing a few of its steps."""

from dataclasses import dataclass, field, replace

import numpy as np

from sensemble.data.dataset import Dataset
from sensemble.ensemble.costs import Cost
from sensemble.platform.execution.workers import Workers
from sensemble.trainers.batching import batches_at_once
from sensemble.trainers.job import FitCallbacks, Job
from sensemble.trainers.pipeline import Pipeline
from sensemble.trainers.recipe import Recipe
from sensemble.trainers.runtime.hardware import Hardware
from sensemble.trainers.runtime.machine import ResourceEstimate

_PREDICTION_SHARE = 0.4
"""Predicting a row takes this share of the time of training on it."""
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
        estimate = ResourceEstimate.of(recipe, data)
        hardware, ends = workers.hardware_for(estimate, data), _EpochEnds()
        job = Job.without([0], recipe.settings() | {"epochs": 2}, data, hardware)
        values = Pipeline(recipe, data.clips.sensors).values_per_clip(data.clips)
        batches = max(batches_at_once(recipe, data.clips, values, hardware.device), 3)
        if hardware.device == "cpu":  # on a GPU, the batches that share a call cost as one
            batches = min(batches, 8)
        ids = np.random.default_rng(0).permutation(job.train_ids)[: batches * recipe.batch_size]
        job = replace(job, train_ids=tuple(ids.tolist()), valid_ids=(), test_ids=())
        with workers.slot(estimate, hardware) as run:
            fit = run(job, data, ends)
        model = Cost(fit.latency_ms, len(fit.weights[0]) / 1e6)
        return cls(recipe, data, estimate, hardware, (ends.at[1] - ends.at[0]) / len(ids), model)

    @property
    def fits(self) -> int:
        """The number of models that the recipe trains: one for each fold, and any refit."""
        return len(self.data.folds) + self.recipe.refit

    def seconds_per_fit(self, epochs: int) -> float:
        """Predict the mean seconds of one fit of so many epochs."""
        folds, rows = len(self.data.folds), len(self.data)
        trained = rows * (folds - 1 + self.recipe.refit) / self.fits
        predicted = trained + 2 * rows / self.fits + len(self.data.test or ())  # and scalers fitted
        return _OVERHEAD_SECONDS + self.seconds_per_row * (
            epochs * trained + _PREDICTION_SHARE * predicted
        )

    def epochs_within(self, seconds_per_fit: float) -> int:
        """Count the epochs that fit in this time, from 0 up to the recipe's number."""
        fixed = self.seconds_per_fit(0)
        affordable = (seconds_per_fit - fixed) / (self.seconds_per_fit(1) - fixed)
        return int(np.clip(affordable, 0, self.recipe.epochs))


@dataclass
class _EpochEnds(FitCallbacks):
    """Records when each epoch's last step ended."""

    at: dict[int, float] = field(default_factory=dict)

    def step(self, epoch: int, done: int, seconds: float) -> None:
        self.at[epoch] = seconds
