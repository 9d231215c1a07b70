"""The pipeline turns raw clips into a model's input, and is saved with the model."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import torch
from torch import nn

from ..core.errors import SensembleError, listing
from ..data.clips import Clip, Clips
from ..data.sensors import Sensor, select, values_per_frame
from ..scoring.outputs import ALL_SENSORS
from .batch import Batch
from .batching import clips_without_gradients
from .features.resampling import cut
from .features.scaling import REST, Standardizer
from .narrowing import narrowed, narrowed_values
from .raw_clips import RawClips, trimmed_lengths
from .recipe import Recipe
from .runtime.transfer import padded
from .transforms.base import SensorTransform
from .transforms.dropping import SensorDrop


class Pipeline(nn.Module):
    """Turns `RawClips` into the `Batch` that a model reads, for training and for predicting."""

    def __init__(self, recipe: Recipe, sensors: Sequence[Sensor]) -> None:
        super().__init__()
        self._recipe, self._features = recipe, recipe.features
        self.dataset_sensors = tuple(sensors)
        self._sensors = select(sensors, recipe.features.sensors)
        if not self._sensors:
            raise SensembleError(
                f"features.sensors asks for {listing(recipe.features.sensors)}, and the data has "
                f"only {listing(sensors)}."
            )
        self._loaded = [narrowed(sensor, recipe) for sensor in self._sensors]
        self._views = {name: select(sensors, shown) for name, shown in recipe.views.items()}
        self._names = tuple(sensor.name for sensor in sensors)
        self._empty = replace(Batch.empty(self._loaded), names=self._names)
        derived = self._features.derived(self._features.cleaned(self._empty, ()))
        self._refuse_misspelt_sensors(derived)
        self.standardize = Standardizer(self._features.standardize, list(derived.layout.values()))

    @property
    def device(self) -> torch.device:
        return next(self.buffers()).device

    def forward(
        self, raw: RawClips, view: str = ALL_SENSORS, rng: np.random.Generator | None = None
    ) -> Batch:
        """Preprocess raw clips, and augment them if `rng` is given.

        Sensors outside the view are missing, just as if they had not been worn. Without `rng`,
        this is a function of tensors that `torch.export` can trace at any length.
        """
        augment, features = self._recipe.augment, self._features
        batch = self._cleaned(raw, self._loaded)
        if view != ALL_SENSORS:
            shown = [sensor.name for sensor in self._views[view]]
            batch = batch.map(
                lambda name, values: values if name in shown else torch.full_like(values, math.nan)
            )
        durations = batch.host_lengths
        if rng is not None:
            batch = augment.on_raw(batch, rng, features.resample)
        batch = self.standardize(features.derived(batch, durations))
        if rng is not None:
            batch = augment(batch, rng)
        return features.sized(batch)

    def load(
        self,
        clips: Clips,
        rows: np.ndarray,
        annotations: Iterable[str] = (),
        sensors: Sequence[Sensor] = (),
    ) -> RawClips:
        """Read these rows into tensors: of `sensors`, or else of what the recipe reads."""
        features, device = self._features, self.device
        return RawClips(
            {
                sensor.name: padded(clips, sensor, rows, device)
                for sensor in sensors or self._loaded
            },
            torch.from_numpy(clips.lengths[rows]),
            {
                name: torch.from_numpy(correction.applies_to(clips, rows))
                for name, correction in features.corrections.items()
            },
            torch.from_numpy(clips.trimmed_lengths(rows)) if features.trim else None,
            clips.with_gaps,
            {name: clips.padded_annotation(name, rows) for name in annotations},
        )

    def example(self) -> Batch:
        """Return one blank clip in the shapes that the model will be fed."""
        empty = self._empty.map(lambda _, values: values.to(self.device))
        return self._features.sized(self.standardize(self._features.derived(empty)))

    def fit(self, clips: Clips, rows: np.ndarray) -> None:
        """Learn the standardising statistics from these rows."""
        size = clips_without_gradients(self._recipe, self.device)
        parts = np.array_split(rows, math.ceil(len(rows) / size))
        batches = (self._cleaned(self.load(clips, part), self._loaded) for part in parts)
        self.standardize.fit(map(self._features.derived, batches))

    def for_training(
        self, clips: Clips, rows: np.ndarray, annotations: Iterable[str], rng: np.random.Generator
    ) -> Batch:
        """Load, preprocess and augment these rows."""
        return self(self.load(clips, rows, annotations), rng=rng)

    def for_predicting(self, clips: Clips, rows: np.ndarray, view: str = ALL_SENSORS) -> Batch:
        """Load and preprocess these rows."""
        return self(self.load(clips, rows), view)

    def values_per_clip(self, clips: Clips) -> int:
        """Return the most values that a clip has, as it is loaded or as the model is fed it."""
        longest, fed = int(clips.lengths.max()), self.example().layout.values()
        frames = self._features.frames or longest
        return max(longest * values_per_frame(self._loaded), frames * values_per_frame(fed))

    def stored_bytes(self, clips: Clips) -> int:
        """Return the size in bytes of all that the recipe loads from these clips."""
        return int(clips.lengths.sum()) * sum(
            math.prod(sensor.shape) * np.dtype(sensor.dtype).itemsize for sensor in self._loaded
        )

    def hides_sensors(self, view: str) -> bool:
        """Tell whether the view lacks any of the sensors that the model reads."""
        return any(sensor not in self._views[view] for sensor in self._sensors)

    def sensors_read(self, view: str) -> set[str]:
        """Name the sensors whose values reach the model in this view."""
        shown = self._sensors if view == ALL_SENSORS else self._views[view]
        return {sensor.name for sensor in self._sensors if sensor in shown}

    def sensors_spared(self) -> set[str]:
        """Name the sensors that the recipe does without, in a view or by dropping them."""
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
        """Augment one clip, and return its sensors in their own units. Blanks are NaN."""
        augment, sensors = self._recipe.augment, self._sensors
        scaling = Standardizer("clip" if self._features.standardize == "clip" else "train", sensors)
        sample = np.arange(len(clips))[:: math.ceil(len(clips) / 64)]
        scaling.fit([self._cleaned(self.load(clips, sample, sensors=sensors), sensors)])
        clip = self._cleaned(self.load(clips, np.array([row]), sensors=sensors), sensors)
        raw = augment.on_raw(clip, rng)
        scaled = augment(scaling(raw), rng).sensors
        return {
            name: (scaled[name] * spread + mean).where(scaled[name] != 0, math.nan)[0].numpy()
            for name, (mean, spread) in scaling.statistics(raw).items()
        }

    def _cleaned(self, raw: RawClips, sensors: Sequence[Sensor]) -> Batch:
        """Trim and correct the clips and bridge their gaps, all of which precedes augmentation."""
        values = {
            sensor.name: narrowed_values(raw.values[sensor.name], sensor) for sensor in sensors
        }
        batch = Batch.from_tensors(sensors, values, raw.lengths)
        batch = replace(batch, annotations=raw.annotations, names=self._names)
        if self._features.trim:
            lengths = raw.trimmed_lengths
            if lengths is None:
                lengths = trimmed_lengths(raw.values.values(), raw.lengths)
            batch = cut(batch, lengths)
        for name, correction in self._features.corrections.items():
            batch = correction(batch, raw.facts[name])
        return self._features.cleaned(batch, raw.with_gaps)

    def _refuse_misspelt_sensors(self, derived: Batch) -> None:
        """Fail now, and not when a rare transform is first drawn."""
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
