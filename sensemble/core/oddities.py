"""The ways in which one sensor, in the clips of one file, strays from the training data."""

from collections.abc import Iterator

import numpy as np

from sensemble.core.errors import counted, listing
from sensemble.core.profile import MOTION, SIZE, SensorProfile, quantiles
from sensemble.core.sensors import Sensor

_MARGIN = 4
"""How many times beyond the training data's range a channel must be to count as odd."""
_SHIFT = 8
"""How many times larger or smaller a file's typical clip must be to show another scale."""
_LARGER, _SMALLER = "is far larger", "is far smaller"


class Oddities:
    def __init__(
        self, sensor: Sensor, profile: SensorProfile, measures: np.ndarray, may_be_absent: bool
    ) -> None:
        """`measures` is clips × (size, motion) × channels."""
        self._sensor, self._measures = sensor, measures
        self._lowest, self._highest = np.array(profile.lowest), np.array(profile.highest)
        self._typical = np.array(profile.typical)
        is_missing, is_flat = np.isnan(measures[:, SIZE]), measures[:, MOTION] == 0
        is_excused = is_missing.all(axis=1, keepdims=True) & may_be_absent
        is_above = (measures > _MARGIN * self._highest) & (self._highest > 0)
        self._by_kind = {  # each is clips × channels
            "is missing": is_missing & ~is_excused & profile.always_recorded,
            "never changes": is_flat & profile.always_moving,
            _LARGER: is_above.any(axis=1) & ~is_flat,
            _SMALLER: (measures < self._lowest / _MARGIN).any(axis=1) & ~is_flat,
        }

    def flags(self) -> Iterator[tuple[int, str]]:
        """Each odd clip's position, with what is odd about it."""
        for kind, is_odd in self._by_kind.items():
            for row in np.flatnonzero(is_odd.any(axis=1)).tolist():
                yield row, f"{self._subject(is_odd[row])} {kind}"

    def of_the_whole(self) -> str | None:
        """Why the file is odd as a whole, if most clips are, or if some are and all lean that way.

        Where activities range from lying to running, many clips in a wrong unit stay in range.
        """
        for kind, is_odd in self._by_kind.items():
            odd, clips = int(is_odd.any(axis=1).sum()), len(is_odd)
            if 2 * odd > clips or (odd >= max(5, clips / 10) and self._leans(kind)):
                subject, share = self._subject(is_odd.any(axis=0)), counted(clips, "clip")
                return f"{subject} {kind} in {odd:,} of {share}.{self._sizes(kind)}"
        return None

    def _leans(self, kind: str) -> bool:
        channels = self._by_kind[kind].any(axis=0)
        medians = quantiles(self._measures[..., channels], [0.5])[0]
        typical = self._typical[:, channels]
        if kind == _LARGER:
            return bool((medians > _SHIFT * typical).any())
        return kind == _SMALLER and bool((medians < typical / _SHIFT).any())

    def _subject(self, is_odd: np.ndarray) -> str:
        sensor = self._sensor
        if 2 * is_odd.sum() > len(is_odd):
            return f"'{sensor.name}'"
        names = sensor.points or (sensor.channels if len(sensor.shape) == 1 else ())
        channels = [names[at] if names else f"channel {at}" for at in np.flatnonzero(is_odd)]
        return f"'{sensor.name}' ({listing(channels, most=3)})"

    def _sizes(self, kind: str) -> str:
        if kind not in (_LARGER, _SMALLER):
            return ""
        channel = self._by_kind[kind].sum(axis=0).argmax()
        median, typical = quantiles(self._measures, [0.5])[0, :, channel], self._typical[:, channel]
        lowest, highest = self._lowest[:, channel], self._highest[:, channel]
        what = MOTION if lowest[SIZE] <= median[SIZE] <= highest[SIZE] and typical[MOTION] else SIZE
        return (
            f" Its values {'are' if what == SIZE else 'vary by'} about {median[what]:.3g}, "
            f"against {typical[what]:.3g} in training."
        )
