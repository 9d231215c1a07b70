"""The way from stored clips to a model's input, which is saved with the model."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import torch
from torch import nn

from ..core.errors import SensembleError, listing
from ..data.clips import Clip, Clips
from ..data.sensors import Sensor, select, values_a_frame
from ..scoring.outputs import ALL_SENSORS
from .batch import Batch
from .batching import clips_without_gradients
from .features.resampling import cut
from .features.scaling import REST, Standardizer
from .narrowing import narrowed
from .recipe import Recipe
from .transforms.base import SensorTransform
from .transforms.dropping import SensorDrop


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
        self._loaded = [narrowed(sensor, recipe) for sensor in self._sensors]
        self._views = {name: select(sensors, its) for name, its in recipe.views.items()}
        self._empty = replace(Batch.empty(self._loaded), names=tuple(its.name for its in sensors))
        derived = self._features.derived(self._features.cleaned(self._empty, ()))
        self._refuse_misspelt_sensors(derived)
        self.standardize = Standardizer(self._features.standardize, list(derived.layout.values()))

    @property
    def device(self) -> torch.device:
        return next(self.buffers()).device

    def example(self) -> Batch:
        """Shows what the model will be fed."""
        empty = self._empty.map(lambda _, values: values.to(self.device))
        return self._features.sized(self.standardize(self._features.derived(empty)))

    def fit(self, clips: Clips, rows: np.ndarray) -> None:
        size = clips_without_gradients(self._recipe, self.device)
        parts = np.array_split(rows, math.ceil(len(rows) / size))
        self.standardize.fit(self._features.derived(self._load(clips, part)) for part in parts)

    def for_training(
        self, clips: Clips, rows: np.ndarray, annotations: Iterable[str], rng: np.random.Generator
    ) -> Batch:
        augment, features = self._recipe.augment, self._features
        batch = augment.on_raw(self._load(clips, rows, annotations), rng, features.resample)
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

    def values_a_clip(self, clips: Clips) -> int:
        """The most values that a clip has, as it is loaded or as the model is fed it."""
        longest, fed = int(clips.lengths.max()), self.example().layout.values()
        frames = self._features.frames or longest
        return max(longest * values_a_frame(self._loaded), frames * values_a_frame(fed))

    def stored_bytes(self, clips: Clips) -> int:
        """The size of all that it loads from these clips."""
        return int(clips.lengths.sum()) * sum(
            math.prod(sensor.shape) * np.dtype(sensor.dtype).itemsize for sensor in self._loaded
        )

    def hides_sensors(self, view: str) -> bool:
        """Whether the view lacks any of the sensors that the model reads."""
        return any(sensor not in self._views[view] for sensor in self._sensors)

    def sensors_read(self, view: str) -> set[str]:
        """The names of the sensors whose values reach the model in this view."""
        shown = self._sensors if view == ALL_SENSORS else self._views[view]
        return {sensor.name for sensor in self._sensors if sensor in shown}

    def sensors_spared(self) -> set[str]:
        """The names of the sensors that the recipe does without, in a view or by dropping them."""
        augment = self._recipe.augment
        transforms = [*augment.raw.values(), *augment.always.values(), *augment.transforms.values()]
        dropped = [drop.of for drop in transforms if isinstance(drop, SensorDrop)]
        return {
            sensor.name
            for sensor in self._sensors
            if any(sensor not in shown for shown in self._views.values())
            or any(map(sensor.matches, chain.from_iterable(dropped)))
        }

    def preview(self, clips: Clips, row: int, rng: np.random.Generator) -> Clip:
        """The recorded sensors of one augmented clip, in their own units. Blanks are NaN."""
        augment, sensors = self._recipe.augment, self._sensors
        scaling = Standardizer("clip" if self._features.standardize == "clip" else "train", sensors)
        sample = np.arange(len(clips))[:: math.ceil(len(clips) / 64)]
        scaling.fit([self._load(clips, sample, sensors=sensors)])
        raw = augment.on_raw(self._load(clips, np.array([row]), sensors=sensors), rng)
        scaled = augment(scaling(raw), rng).sensors
        return {
            name: (scaled[name] * spread + mean).where(scaled[name] != 0, math.nan)[0].numpy()
            for name, (mean, spread) in scaling.statistics(raw).items()
        }

    def _load(
        self,
        clips: Clips,
        rows: np.ndarray,
        annotations: Iterable[str] = (),
        sensors: Sequence[Sensor] = (),
    ) -> Batch:
        batch = Batch.load(clips, rows, self.device, sensors or self._loaded, annotations)
        if self._features.trim:
            batch = cut(batch, clips.trimmed_lengths(rows))
        for correction in self._features.corrections.values():
            batch = correction(batch, clips, rows)
        return self._features.cleaned(batch, clips.with_gaps)

    def _refuse_misspelt_sensors(self, derived: Batch) -> None:
        """Now, and not when a rare transform is first drawn."""
        augment, modes = self._recipe.augment, self._features.standardize
        stages = (
            (augment.raw, self._empty),
            (augment.always, derived),
            (augment.transforms, derived),
        )
        for transforms, batch in stages:
            for transform in transforms.values():
                if isinstance(transform, SensorTransform):
                    transform.sensors(batch)
        if isinstance(modes, dict):
            derived.matching([selector for selector in modes if selector != REST])
