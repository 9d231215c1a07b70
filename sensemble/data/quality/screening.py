"""Compares new clips with the training data, then converts their units, flags or refuses them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...core.errors import SensembleError, counted, listing, option
from ...core.progress import Progress
from ...scoring.predictions import Predictions
from ..sensors import Sensor, require_same_sensors
from ..source import Source
from ..units import Conversion, GravityReadings, stated_conversions
from .anomalies import Anomalies
from .profile import (
    SIZE,
    STRENGTH,
    Profile,
    SensorProfile,
    by_channel,
    measure,
    outline,
)

FLAG, NO_READINGS = "flag", "no readings"
_FEWEST_TO_JUDGE = 10
"""Among several files, one with fewer clips than this is judged together with the others."""


class UnlikeTrainingError(SensembleError):
    """The input as a whole is unlike the training data."""


@dataclass(frozen=True, eq=False, repr=False)
class FlaggedPredictions(Predictions):
    """Predictions for new clips, with a flag for each clip that is unlike the training data.

    It has every member of `Predictions`. A flagged clip is still predicted, but its probabilities
    deserve less trust. A clip without any readings gets the same probability for every class.

    Attributes:
        flags: Maps the id of each flagged clip to the reason, such as `"'acc' never changes"`. It
            is empty if no clip was flagged.
    """

    flags: dict[str, str] = field(default_factory=dict)

    @property
    def flag_column(self) -> dict[str, np.ndarray]:
        """Return the flags as a column to add to a table of these predictions.

        Returns:
            `{"flag": reasons}`, where `reasons` has one string for each row, which is empty if the
            row is not flagged. If no row is flagged, the dict itself is empty.
        """
        if not self.flags:
            return {}
        return {FLAG: np.array([self.flags.get(clip, "") for clip in self.ids.tolist()])}


@dataclass(frozen=True)
class Screened:
    """The result of checking new clips against the training data."""

    source: Source
    """The clips, converted to the training data's units."""
    flags: dict[str, str]
    conversions: list[str]
    """A sentence that describes each conversion of units."""

    @property
    def warnings(self) -> list[str]:
        """Return a sentence about the flagged clips, if there are any."""
        if not self.flags:
            return []
        if len(self.source.ids) == 1:
            return [f"The clip is unlike the training data: {listing(self.flags.values())}."]
        examples = listing((f"{clip} ({flag})" for clip, flag in self.flags.items()), most=3)
        share = f"{len(self.flags):,} of {counted(len(self.source.ids), 'clip')}"
        return [f"{self.source.origin} has {share} unlike the training data: {examples}."]

    def report(self, progress: Progress) -> None:
        """Show the conversions and the warnings to the user."""
        for conversion in self.conversions:
            progress.note(conversion)
        for warning in self.warnings:
            progress.warn(warning)

    def flagged(self, predictions: Predictions) -> FlaggedPredictions:
        """Put predictions in the input's order, and attach the flags.

        A clip without any readings gets the same probability for every class.
        """
        ordered = predictions.select(np.array(self.source.ids))
        if empty := [clip for clip, flag in self.flags.items() if flag == NO_READINGS]:
            uniform = np.float32(1 / len(ordered.classes))
            probabilities = np.where(
                np.isin(ordered.ids, empty)[:, None], uniform, ordered.probabilities
            )
            ordered = replace(ordered, probabilities=probabilities)
        return FlaggedPredictions(**vars(ordered), flags=self.flags)


@dataclass(frozen=True)
class Screening:
    """Checks new clips against a model's training data and the units that the user stated."""

    sensors: Sequence[Sensor]
    profile: Profile
    """Statistics of the training clips. If a model has none, only gravity is checked."""
    read: Collection[str]
    """The names of the sensors that the model reads. No others are checked."""
    spared: Collection[str] = ()
    """The names of the sensors that a clip may lack."""
    units: Mapping[str, str] = field(default_factory=dict)
    insist: bool = False

    @classmethod
    def of_any_model(
        cls, sensors: Sequence[Sensor], profile: Profile, units: Mapping[str, str], insist: bool
    ) -> "Screening":
        """Check every sensor and let any be absent, as is right before a model is chosen."""
        names = [sensor.name for sensor in sensors]
        return cls(sensors, profile, names, names, units, insist)

    def __call__(self, source: Source, is_one_clip: bool = False) -> Screened:
        """Check the clips. Set `is_one_clip` for a single clip, even if it is cut into windows."""
        require_same_sensors(source.sensors, self.sensors, source.origin)
        measured = _measure_sensors(
            source, [sensor for sensor in self.sensors if sensor.name in self.read]
        )
        is_alone = is_one_clip or len(source.ids) == 1
        conversions = list(self._convert(source, measured, is_alone))
        flags, refusals = defaultdict(list), list[str]()
        is_empty = self._empty_clips(measured, len(source.ids))
        for origin, rows in _files(source, _FEWEST_TO_JUDGE).items():
            causes = []
            for stats in measured:
                if profile := self.profile.get(name := stats.sensor.name):
                    anomalies = stats.anomalies(rows, profile, may_be_absent=name in self.spared)
                    causes.append(anomalies.whole_file_problem())
                    for position, flag in anomalies.flags():
                        flags[int(rows[position])].append(flag)
            if 2 * (empty := int(is_empty[rows].sum())) > len(rows):
                names = listing(f"'{stats.sensor.name}'" for stats in measured)
                causes = [f"{empty:,} of {counted(len(rows), 'clip')} have no readings of {names}."]
            refusals += [f"{origin}: {cause}" for cause in causes if cause and len(rows) > 1]
        if refusals and not (is_alone or self.insist):
            raise UnlikeTrainingError(
                "\n  ".join(["The input is unlike the training data.", *refusals, *conversions])
                + f"\nTo go on all the same, add {option('insist', True)}."
            )
        flags.update({row: [NO_READINGS] for row in np.flatnonzero(is_empty).tolist()})
        named = {source.ids[row]: "; ".join(flags[row]) for row in sorted(flags)}
        factors = {
            stats.sensor.name: stats.factors for stats in measured if (stats.factors != 1).any()
        }
        return Screened(source.scaled(factors), named, conversions)

    def _convert(
        self, source: Source, measured: list["_SensorStatistics"], is_alone: bool
    ) -> Iterator[str]:
        """Set the sensors' factors, once for each file, and describe each conversion."""
        peaks = {name: profile.peak for name, profile in self.profile.items()}
        stated, files = stated_conversions(self.units, self.sensors, peaks), _files(source, 2)
        for stats in measured:
            name, converted = stats.sensor.name, defaultdict(list)
            for origin, rows in files.items():
                conversion = stated.get(name) or self._by_gravity(stats, rows, origin, is_alone)
                if conversion and conversion.factor != 1:
                    stats.factors[rows] = conversion.factor
                    converted[conversion].append(origin)
            for conversion, origins in converted.items():
                yield f"Converted '{name}' in {listing(origins)} {conversion}."

    def _empty_clips(self, measured: list["_SensorStatistics"], count: int) -> np.ndarray:
        """Mark the clips without any reading, unless the training data had such clips too."""
        profiles = (self.profile.get(stats.sensor.name) for stats in measured)
        if not any(profile and profile.always_worn for profile in profiles):
            return np.zeros(count, dtype=bool)
        return np.all([np.isnan(stats.measures[:, SIZE]).all(axis=1) for stats in measured], 0)

    def _by_gravity(
        self, stats: "_SensorStatistics", rows: np.ndarray, origin: str, is_alone: bool
    ) -> Conversion | None:
        """Infer a file's unit from gravity. One clip is too little evidence, so it is refused."""
        if stats.gravity is None:
            return None
        if not is_alone:
            return stats.gravity.certain_conversion(rows)
        if not self.insist and (conversion := stats.gravity.likely_conversion(rows)):
            name, unit = stats.sensor.name, conversion.source
            raise UnlikeTrainingError(
                f"{origin}: gravity shows that '{name}' is in {unit}, but the training data is in "
                f"{conversion.target}. To have it converted, add {option('units', {name: unit})}."
            )
        return None


class _SensorStatistics:
    """The statistics of one sensor in each clip of the input."""

    def __init__(self, sensor: Sensor, clips: int) -> None:
        self.sensor = sensor
        channels = by_channel(sensor, np.empty((1, *sensor.shape))).shape[1]
        self.measures = np.empty((clips, 2, channels), np.float32)
        self._outlines = np.empty((clips, 4))
        self.gravity = GravityReadings(sensor, clips) if sensor.gravity else None
        self.factors = np.ones(clips)
        """The factor that converts each clip to the training data's unit."""

    def add(self, row: int, values: np.ndarray) -> None:
        self.measures[row] = measure(by_channel(self.sensor, values))
        self._outlines[row] = outline(self.sensor, values)
        if self.gravity is not None:
            self.gravity.add(row, values)

    def anomalies(self, rows: np.ndarray, profile: SensorProfile, may_be_absent: bool) -> Anomalies:
        measures, outlines = (
            self.measures[rows] * self.factors[rows, None, None],
            self._outlines[rows],
        )
        outlines[:, STRENGTH] *= self.factors[rows]
        return Anomalies(self.sensor, profile, measures, outlines, may_be_absent)


def _measure_sensors(source: Source, sensors: list[Sensor]) -> list[_SensorStatistics]:
    measured = [_SensorStatistics(sensor, len(source.ids)) for sensor in sensors]
    for row, clip in enumerate(source.clips() if sensors else ()):
        for stats in measured:
            stats.add(row, clip[stats.sensor.name])
    return measured


def _files(source: Source, fewest: int) -> dict[str, np.ndarray]:
    """Group the rows by file. Files with fewer than `fewest` clips form one group."""
    counts, rows = Counter(source.files), defaultdict(list)
    for row, file in enumerate(source.files or [""] * len(source.ids)):
        rows[file if counts[file] >= fewest else source.origin].append(row)
    return {origin: np.array(numbers) for origin, numbers in rows.items()}
