"""Detects how one sensor, in the clips of one file, differs from the training data."""

from collections.abc import Iterator

import numpy as np

from ...core.errors import counted, listing
from ..sensors import Sensor
from ..units import unit_advice
from .profile import (
    FRAMES,
    MOTION,
    SIZE,
    STALL,
    STRENGTH,
    ZEROS,
    SensorProfile,
    quantiles,
)

_MARGIN = 4
"""A channel is anomalous if it lies beyond the training data's range by this factor."""
_SHIFT = 8
"""A file has another scale if its typical clip is larger or smaller by this factor."""
_LARGER, _SMALLER = "is far larger", "is far smaller"
_STRONGER, _WEAKER = "feels gravity more strongly", "feels gravity more weakly"
_LONGER, _SHORTER = "has far more frames", "has far fewer frames"
_STALLS, _ZEROS = "stops for much of the clip", "has frames of zeros"


class Anomalies:
    """Compares one sensor's statistics in new clips with its profile in the training data."""

    def __init__(
        self,
        sensor: Sensor,
        profile: SensorProfile,
        measures: np.ndarray,
        outlines: np.ndarray,
        may_be_absent: bool,
    ) -> None:
        """Take `measures` of shape (clips, 2, channels) and `outlines` of shape (clips, 4).

        They stack the results of `profile.measure` and `profile.outline`.
        """
        self._sensor, self._profile = sensor, profile
        self._measures, self._outlines = measures, outlines
        lowest, highest = np.array(profile.lowest), np.array(profile.highest)
        is_missing, is_flat = np.isnan(measures[:, SIZE]), measures[:, MOTION] == 0
        is_excused = is_missing.all(axis=1, keepdims=True) & may_be_absent
        is_larger = ((measures > _MARGIN * highest) & (highest > 0)).any(axis=1) & ~is_flat
        is_smaller = (measures < lowest / _MARGIN).any(axis=1) & ~is_flat
        is_dead = is_flat & profile.always_moving
        if sensor.kind == "landmarks":  # a few coordinates can rest, or lie near 0
            is_dead &= is_dead.mean(axis=1, keepdims=True) > 0.25
            is_smaller &= is_smaller.mean(axis=1, keepdims=True) > 0.5
        least, _, most = profile.outlines
        frames, stall, zeros, strength = outlines.T[..., None]
        self._by_kind = {  # each is clips × channels, or clips × 1 for the whole sensor
            "is missing": is_missing & ~is_excused & profile.always_recorded,
            "never changes": is_dead,
            _LONGER: frames > _MARGIN * most[FRAMES],
            _SHORTER: frames < least[FRAMES] / _MARGIN,
            _ZEROS: zeros > most[ZEROS] + 0.15,
            _STALLS: stall > most[STALL] + 0.4,
            _STRONGER: strength > 1.5 * (most[STRENGTH] or np.inf),
            _WEAKER: strength < least[STRENGTH] / 1.5,
            _LARGER: is_larger,
            _SMALLER: is_smaller,
        }

    def flags(self) -> Iterator[tuple[int, str]]:
        """Yield each anomalous clip's position, with a phrase for its first anomaly."""
        is_flagged = np.zeros(len(self._measures), dtype=bool)
        for kind, is_anomalous in self._by_kind.items():
            for row in np.flatnonzero(is_anomalous.any(axis=1) & ~is_flagged).tolist():
                is_flagged[row] = True
                yield row, f"{self._subject(is_anomalous[row])} {kind}"

    def whole_file_problem(self) -> str | None:
        """Say why the whole file is anomalous, or return None if it is not.

        It is if most clips are, or if some are and the typical clip is shifted the same way. Where
        activities range from lying to running, many clips in a wrong unit stay in range.
        """
        for kind, is_anomalous in self._by_kind.items():
            odd, clips = int(is_anomalous.any(axis=1).sum()), len(is_anomalous)
            if kind in (_LONGER, _SHORTER):  # models take clips of any length, so these only flag
                continue
            if 2 * odd > clips or (odd >= max(5, clips / 10) and self._leans(kind)):
                subject, share = self._subject(is_anomalous.any(axis=0)), counted(clips, "clip")
                return " ".join([f"{subject} {kind} in {odd:,} of {share}.", *self._details(kind)])
        return None

    def _leans(self, kind: str) -> bool:
        if kind in (_STRONGER, _WEAKER):
            here, trained = self._typical_strength()
            return not 1 / 1.7 < here / trained < 1.7
        if kind not in (_LARGER, _SMALLER):
            return False
        channels = self._by_kind[kind].any(axis=0)
        medians = quantiles(self._measures[..., channels], [0.5])[0]
        typical = np.array(self._profile.typical)[:, channels]
        leans = medians > _SHIFT * typical if kind == _LARGER else medians < typical / _SHIFT
        return bool(leans.any())

    def _subject(self, is_anomalous: np.ndarray) -> str:
        name, columns = self._sensor.name, self._sensor.channels
        if 2 * is_anomalous.sum() > len(is_anomalous):
            return f"'{name}'"
        are_named = len(columns) == len(is_anomalous)
        channels = [
            columns[at] if are_named else f"channel {at}" for at in np.flatnonzero(is_anomalous)
        ]
        return f"'{name}' ({listing(channels, most=3)})"

    def _details(self, kind: str) -> Iterator[str]:
        """Yield sentences on the typical values here and in training, and on the remedy."""
        if kind in (_STRONGER, _WEAKER):
            yield "Typical is {:.4g}, against {:.4g} in training.".format(*self._typical_strength())
        elif kind in (_LARGER, _SMALLER):
            channel = self._by_kind[kind].sum(axis=0).argmax()
            here = quantiles(self._measures[..., channel], [0.5])[0]
            trained = np.array(self._profile.typical)[:, channel]
            is_size = not 1 / 2 < here[SIZE] / (trained[SIZE] or np.inf) < 2
            verb, what = ("are about", SIZE) if is_size else ("vary by", MOTION)
            yield f"Its values {verb} {here[what]:.3g}, against {trained[what]:.3g} in training."
        is_whole = 2 * self._by_kind[kind].any(axis=0).sum() > self._by_kind[kind].shape[1]
        if kind in (_LARGER, _SMALLER, _STRONGER, _WEAKER) and is_whole:
            yield unit_advice(self._sensor, self._profile.peak, kind in (_LARGER, _STRONGER))
        elif kind == _ZEROS:
            yield "Leave the cells of lost frames empty."

    def _typical_strength(self) -> tuple[float, float]:
        """Return the median magnitude of acceleration in this file, and in training."""
        here = float(quantiles(self._outlines[:, STRENGTH], [0.5])[0])
        return here, self._profile.outlines[1][STRENGTH]
