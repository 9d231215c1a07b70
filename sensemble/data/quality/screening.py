"""Comparing new clips with the training data: convert their units, flag odd ones, or refuse."""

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
from .oddities import Oddities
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
"""Among several files, one with fewer clips is not refused for its own oddness."""


class UnlikeTrainingError(SensembleError):
    """The input as a whole is unlike the training data."""


@dataclass(frozen=True, eq=False, repr=False)
class FlaggedPredictions(Predictions):
    flags: dict[str, str] = field(default_factory=dict)
    """For the id of each odd clip, what is odd about it."""

    @property
    def flag_column(self) -> dict[str, np.ndarray]:
        """The last column of a table of these predictions, which is there only if it is needed."""
        if not self.flags:
            return {}
        return {FLAG: np.array([self.flags.get(clip, "") for clip in self.ids.tolist()])}


@dataclass(frozen=True)
class Screened:
    source: Source
    """In the training data's units."""
    flags: dict[str, str]
    conversions: list[str]
    """A sentence for each."""

    @property
    def warnings(self) -> list[str]:
        """A sentence on the flagged clips, if there are any."""
        if not self.flags:
            return []
        if len(self.source.ids) == 1:
            return [f"The clip is unlike the training data: {listing(self.flags.values())}."]
        examples = listing((f"{clip} ({flag})" for clip, flag in self.flags.items()), most=3)
        share = f"{len(self.flags):,} of {counted(len(self.source.ids), 'clip')}"
        return [f"{self.source.origin} has {share} unlike the training data: {examples}."]

    def report(self, progress: Progress) -> None:
        for conversion in self.conversions:
            progress.note(conversion)
        for warning in self.warnings:
            progress.warn(warning)

    def flagged(self, predictions: Predictions) -> FlaggedPredictions:
        """In the input's order. For a clip with no readings, no class is likelier than another."""
        ordered = predictions.select(np.array(self.source.ids))
        if empty := [clip for clip, flag in self.flags.items() if flag == NO_READINGS]:
            even = np.float32(1 / len(ordered.classes))
            mended = np.where(np.isin(ordered.ids, empty)[:, None], even, ordered.probabilities)
            ordered = replace(ordered, probabilities=mended)
        return FlaggedPredictions(**vars(ordered), flags=self.flags)


@dataclass(frozen=True)
class Screening:
    """What a model expects of its input, and what its user says about that input."""

    sensors: Sequence[Sensor]
    profile: Profile
    """Empty for a model that was stored without one, of which only gravity is known."""
    read: Collection[str]
    """The names of the sensors that matter."""
    spared: Collection[str] = ()
    """The names of those that a clip may lack."""
    units: Mapping[str, str] = field(default_factory=dict)
    insist: bool = False

    def __call__(self, source: Source, is_one_clip: bool = False) -> Screened:
        """`is_one_clip` holds even where that clip was cut into windows."""
        require_same_sensors(source.sensors, self.sensors, source.origin)
        surveys = _survey(source, [sensor for sensor in self.sensors if sensor.name in self.read])
        is_alone = is_one_clip or len(source.ids) == 1
        conversions = list(self._convert(source, surveys, is_alone))
        flags, refusals = defaultdict(list), list[str]()
        is_empty = self._empty_clips(surveys, len(source.ids))
        for origin, rows in _files(source, _FEWEST_TO_JUDGE).items():
            causes = []
            for survey in surveys:
                if profile := self.profile.get(name := survey.sensor.name):
                    oddities = survey.oddities(rows, profile, may_be_absent=name in self.spared)
                    causes.append(oddities.of_the_whole())
                    for position, flag in oddities.flags():
                        flags[int(rows[position])].append(flag)
            if 2 * (empty := int(is_empty[rows].sum())) > len(rows):
                names = listing(f"'{survey.sensor.name}'" for survey in surveys)
                causes = [f"{empty:,} of {counted(len(rows), 'clip')} have no readings of {names}."]
            refusals += [f"{origin}: {cause}" for cause in causes if cause and len(rows) > 1]
        if refusals and not (is_alone or self.insist):
            raise UnlikeTrainingError(
                "\n  ".join(["The input is unlike the training data.", *refusals, *conversions])
                + f"\nTo go on all the same, add {option('insist', True)}."
            )
        flags.update({row: [NO_READINGS] for row in np.flatnonzero(is_empty).tolist()})
        named = {source.ids[row]: "; ".join(flags[row]) for row in sorted(flags)}
        factors = {each.sensor.name: each.factors for each in surveys if (each.factors != 1).any()}
        return Screened(source.scaled(factors), named, conversions)

    def _convert(self, source: Source, surveys: list["_Survey"], is_alone: bool) -> Iterator[str]:
        """Set the surveys' factors, once for each file, and describe each conversion."""
        peaks = {name: profile.peak for name, profile in self.profile.items()}
        stated, files = stated_conversions(self.units, self.sensors, peaks), _files(source, 2)
        for survey in surveys:
            name, converted = survey.sensor.name, defaultdict(list)
            for origin, rows in files.items():
                conversion = stated.get(name) or self._by_gravity(survey, rows, origin, is_alone)
                if conversion and conversion.factor != 1:
                    survey.factors[rows] = conversion.factor
                    converted[conversion].append(origin)
            for conversion, origins in converted.items():
                yield f"Converted '{name}' in {listing(origins)} {conversion}."

    def _empty_clips(self, surveys: list["_Survey"], count: int) -> np.ndarray:
        """Those without any reading, unless the training data had such clips too."""
        profiles = (self.profile.get(survey.sensor.name) for survey in surveys)
        if not any(profile and profile.always_worn for profile in profiles):
            return np.zeros(count, dtype=bool)
        return np.all([np.isnan(survey.measures[:, SIZE]).all(axis=1) for survey in surveys], 0)

    def _by_gravity(
        self, survey: "_Survey", rows: np.ndarray, origin: str, is_alone: bool
    ) -> Conversion | None:
        """A file is converted. One clip is too little to go by, so it is refused instead."""
        if survey.gravity is None:
            return None
        if not is_alone:
            return survey.gravity.certain_conversion(rows)
        if not self.insist and (conversion := survey.gravity.likely_conversion(rows)):
            name, unit = survey.sensor.name, conversion.source
            raise UnlikeTrainingError(
                f"{origin}: gravity shows that '{name}' is in {unit}, but the training data is in "
                f"{conversion.target}. To have it converted, add {option('units', {name: unit})}."
            )
        return None


class _Survey:
    """One sensor's measures in each clip of the input."""

    def __init__(self, sensor: Sensor, clips: int) -> None:
        self.sensor = sensor
        channels = by_channel(sensor, np.empty((1, *sensor.shape))).shape[1]
        self.measures = np.empty((clips, 2, channels), np.float32)
        self._outlines = np.empty((clips, 4))
        self.gravity = GravityReadings(sensor, clips) if sensor.gravity else None
        self.factors = np.ones(clips)
        """What brings each clip to the training data's unit."""

    def add(self, row: int, values: np.ndarray) -> None:
        self.measures[row] = measure(by_channel(self.sensor, values))
        self._outlines[row] = outline(self.sensor, values)
        if self.gravity is not None:
            self.gravity.add(row, values)

    def oddities(self, rows: np.ndarray, profile: SensorProfile, may_be_absent: bool) -> Oddities:
        measures, outlines = (
            self.measures[rows] * self.factors[rows, None, None],
            self._outlines[rows],
        )
        outlines[:, STRENGTH] *= self.factors[rows]
        return Oddities(self.sensor, profile, measures, outlines, may_be_absent)


def _survey(source: Source, sensors: list[Sensor]) -> list[_Survey]:
    surveys = [_Survey(sensor, len(source.ids)) for sensor in sensors]
    for row, clip in enumerate(source.clips() if sensors else ()):
        for survey in surveys:
            survey.add(row, clip[survey.sensor.name])
    return surveys


def _files(source: Source, fewest: int) -> dict[str, np.ndarray]:
    """The rows of each file. Files with fewer clips than this are taken together."""
    counts, rows = Counter(source.files), defaultdict(list)
    for row, file in enumerate(source.files or [""] * len(source.ids)):
        rows[file if counts[file] >= fewest else source.origin].append(row)
    return {origin: np.array(numbers) for origin, numbers in rows.items()}
