"""The way from stored clips to a model's input, which is saved with the model."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import nn

from sensemble.core.clips import Clips
from sensemble.core.errors import SensembleError, listing
from sensemble.core.outputs import ALL_SENSORS
from sensemble.core.sensors import Sensor, select
from sensemble.trainers.batch import Batch
from sensemble.trainers.device import with_continuous_quaternions
from sensemble.trainers.features.scaling import Standardizer
from sensemble.trainers.recipe import Recipe


class Pipeline(nn.Module):
    def __init__(self, recipe: Recipe, sensors: Sequence[Sensor]) -> None:
        super().__init__()
        self._recipe, self._features = recipe, recipe.features
        self._sensors = select(sensors, recipe.features.sensors)
        if not self._sensors:
            raise SensembleError(
                f"features.sensors asks for {listing(recipe.features.sensors)}, and the data has "
                f"only {listing(sensors)}."
            )
        self._views = {name: select(sensors, its) for name, its in recipe.views.items()}
        derived = self._features.derived(Batch.empty(self._sensors))
        self.standardize = Standardizer(self._features.standardize, list(derived.layout.values()))

    def example(self) -> Batch:
        """Shows what the model will be fed."""
        return self._features.sized(
            self.standardize(self._features.derived(Batch.empty(self._sensors)))
        )

    def fit(self, clips: Clips, rows: np.ndarray) -> None:
        parts = np.array_split(rows, math.ceil(len(rows) / self._recipe.batch_size))
        self.standardize.fit(self._features.derived(self._load(clips, part)) for part in parts)

    def for_training(
        self, clips: Clips, rows: np.ndarray, annotations: Iterable[str], rng: np.random.Generator
    ) -> Batch:
        augment, features = self._recipe.augment, self._features
        batch = augment.on_raw(self._load(clips, rows, annotations), rng)
        batch = augment(self.standardize(features.derived(batch)), rng)
        return features.sized(batch)

    def for_predicting(self, clips: Clips, rows: np.ndarray, view: str = ALL_SENSORS) -> Batch:
        """The sensors outside the view are missing, just as if they had not been worn."""
        batch = self._load(clips, rows)
        if view != ALL_SENSORS:
            shown = [sensor.name for sensor in self._views[view]]
            batch = batch.map(
                lambda name, its: its if name in shown else torch.full_like(its, math.nan)
            )
        return self._features.sized(self.standardize(self._features.derived(batch)))

    def _load(self, clips: Clips, rows: np.ndarray, annotations: Iterable[str] = ()) -> Batch:
        batch = Batch.load(clips, rows, next(self.buffers()).device, self._sensors, annotations)
        for correction in self._features.corrections.values():
            batch = correction(batch, clips, rows)
        return with_continuous_quaternions(batch)
