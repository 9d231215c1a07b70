"""How long a recipe will take on this machine, from timing a few of its steps."""

from dataclasses import dataclass, field, replace

import numpy as np

from sensemble.data.dataset import Dataset
from sensemble.ensemble.costs import Cost
from sensemble.platform.execution.workers import Workers
from sensemble.trainers.batching import batches_at_once
from sensemble.trainers.job import Job, Sink
from sensemble.trainers.pipeline import Pipeline
from sensemble.trainers.recipe import Recipe
from sensemble.trainers.runtime.hardware import Hardware
from sensemble.trainers.runtime.machine import ResourceEstimate

_PREDICTING = 0.4
"""What predicting a row costs, beside training on it."""
_AROUND_A_FIT = 0.3
"""Seconds to build a model and to log it."""


@dataclass(frozen=True)
class Pace:
    recipe: Recipe
    data: Dataset
    demand: ResourceEstimate
    hardware: Hardware
    seconds_a_row: float
    model: Cost
    """Of one trained model."""

    @classmethod
    def measured(cls, recipe: Recipe, data: Dataset, workers: Workers) -> "Pace":
        """Two epochs on a few batches, of which the second is timed."""
        demand = ResourceEstimate.of(recipe, data)
        hardware, ends = workers.hardware_for(demand, data), _Ends()
        job = Job.without([0], recipe.settings() | {"epochs": 2}, data, hardware)
        values = Pipeline(recipe, data.clips.sensors).values_a_clip(data.clips)
        batches = max(batches_at_once(recipe, data.clips, values, hardware.device), 3)
        if hardware.device == "cpu":  # on a GPU, the batches that share a call cost as one
            batches = min(batches, 8)
        ids = np.random.default_rng(0).permutation(job.train_ids)[: batches * recipe.batch_size]
        job = replace(job, train_ids=tuple(ids.tolist()), valid_ids=(), test_ids=())
        with workers.slot(demand, hardware) as run:
            fit = run(job, data, ends)
        model = Cost(fit.latency_ms, len(fit.weights[0]) / 1e6)
        return cls(recipe, data, demand, hardware, (ends.at[1] - ends.at[0]) / len(ids), model)

    @property
    def fits(self) -> int:
        return len(self.data.folds) + self.recipe.refit

    def seconds_a_fit(self, epochs: int) -> float:
        folds, rows = len(self.data.folds), len(self.data)
        trained = rows * (folds - 1 + self.recipe.refit) / self.fits
        predicted = trained + 2 * rows / self.fits + len(self.data.test or ())  # and scalers fitted
        return _AROUND_A_FIT + self.seconds_a_row * (epochs * trained + _PREDICTING * predicted)

    def epochs_within(self, seconds_a_fit: float) -> int:
        """At most the recipe's own, and 0 if not even one fits."""
        fixed = self.seconds_a_fit(0)
        affordable = (seconds_a_fit - fixed) / (self.seconds_a_fit(1) - fixed)
        return int(np.clip(affordable, 0, self.recipe.epochs))


@dataclass
class _Ends(Sink):
    """When each epoch's last step ended."""

    at: dict[int, float] = field(default_factory=dict)

    def step(self, epoch: int, done: int, seconds: float) -> None:
        self.at[epoch] = seconds
