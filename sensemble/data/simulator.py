"""Simulates sign language as seen by radar: range-time maps in dB from three antennas.

A sign is a path in range and bearing for each of two hands. Letters are short and small, so they
are harder than words, and some pairs of signs are nearly the same. Each subject stands at a
different distance, and signs with a different pace, size and accent.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicSpline

from ..core.errors import SensembleError
from ..core.hashing import derive_seed
from .clips import Clip
from .sensors import Sensor
from .source import Source

_PATH_SHAPE = (6, 2, 2)  # key poses × hands × (range, bearing)
_ANTENNA_BEARINGS = np.array([-1.0, 0.0, 1.0])
_LETTER_SHARE = 26 / 126
_LOOKALIKE_EVERY = 4  # each fourth sign is nearly the same as the one before
_LOOKALIKE_DISTANCE, _ACCENT, _SLOPPINESS = 0.45, 0.3, 0.25  # relative to the spread of signs


@dataclass(frozen=True)
class RadarSimulator:
    """Generates a reproducible radar dataset of the given size."""

    clips: int = 960
    test_clips: int = 240
    classes: int = 12
    subjects: int = 10
    """The number of training subjects. The test clips come from half as many other people."""
    bins: int = 64
    seed: int = 0

    def __post_init__(self) -> None:
        least = {"clips": 1, "test_clips": 0, "classes": 2, "subjects": 1, "bins": 8}
        for name, bound in least.items():
            if getattr(self, name) < bound:
                raise SensembleError(f"The simulator needs {name} of at least {bound}.")

    def source(self) -> Source:
        """Return the training clips with their test clips. Each is rendered when it is read."""
        train = self._split(range(self.clips), range(self.subjects))
        if not self.test_clips:
            return train
        test_subjects = range(self.subjects, self.subjects + max(1, self.subjects // 2))
        test = self._split(range(self.clips, self.clips + self.test_clips), test_subjects)
        return replace(train, test=test)

    def _split(self, numbers: range, people: range) -> Source:
        turns = self._rng("order", numbers.start).permutation(len(numbers))  # ids reveal nothing
        signs = (turns % self.classes).tolist()
        subjects = [people[turn // self.classes % len(people)] for turn in turns]

        def clips() -> Iterator[Clip]:
            for number, sign, subject in zip(numbers, signs, subjects, strict=True):
                yield {"X": self._render(number, sign, subject)}

        names = [f"{'LETTER' if self._is_letter(sign) else 'WORD'}{sign}" for sign in signs]
        return Source(
            origin="simulated radar clips",
            ids=[str(number) for number in numbers],
            sensors=[Sensor("X", "map", (len(_ANTENNA_BEARINGS), self.bins))],
            clips=clips,
            labels=[str(sign) for sign in signs],
            columns={"name": names, "subject": [f"simulated-{subject}" for subject in subjects]},
            simulated=True,
        )

    def _rng(self, *purpose: object) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self.seed, *purpose))

    def _is_letter(self, sign: int) -> bool:
        return sign < round(self.classes * _LETTER_SHARE)

    @cached_property
    def _signs(self) -> tuple[np.ndarray, np.ndarray]:
        """Draw each sign's key poses, (classes, *_PATH_SHAPE), and its usual length in frames."""
        rng = self._rng("signs")
        poses = rng.normal(size=(self.classes, *_PATH_SHAPE))
        frames = rng.uniform(20, 46, self.classes)
        for sign in range(1, self.classes, _LOOKALIKE_EVERY):
            poses[sign] = poses[sign - 1] + _LOOKALIKE_DISTANCE * poses[sign]
            frames[sign] = frames[sign - 1]
        return poses, frames

    def _render(self, number: int, sign: int, subject: int) -> np.ndarray:
        rng, person = self._rng("clip", number), self._rng("subject", subject)
        distance, size, pace, gain = person.normal([0.62, 1, 1, 0], [0.04, 0.12, 0.12, 2])
        poses, usual_frames = (table[sign] for table in self._signs)
        poses = poses + _ACCENT * self._rng("accent", subject, sign).normal(size=_PATH_SHAPE)
        poses = size * (poses + _SLOPPINESS * rng.normal(size=_PATH_SHAPE))
        if self._is_letter(sign):
            poses, frames = 0.4 * poses, round(rng.normal(19, 1))
        else:
            frames = round(np.clip(usual_frames * pace * rng.normal(1, 0.08), 14, 58))

        phase = np.linspace(0, 1, frames) ** rng.uniform(0.8, 1.25)
        hands = CubicSpline(np.linspace(0, 1, len(poses)), poses)(phase)
        body = distance + rng.normal(0, 0.01)
        # Axes from here on: frames × hands × antennas × bins, with range running from 0 to 1.
        hand_range, bearing = hands[..., 0, None, None], hands[..., 1, None, None]
        ranges = np.linspace(0, 1, self.bins)
        beam = np.exp(-0.25 * (bearing - _ANTENNA_BEARINGS[:, None]) ** 2)
        echoes = beam * np.exp(-(((ranges - (body - 0.25 + 0.08 * hand_range)) / 0.025) ** 2))
        power = 60 * echoes[:, 0] + 25 * echoes[:, 1]
        power += 150 * np.exp(-(((ranges - body) / 0.03) ** 2))
        speckle = rng.gamma(2, 0.5, power.shape)
        return (10 * np.log10((1 + power) * speckle) + gain - 60).astype(np.float32)


PUBLISHED_SIZE = RadarSimulator(clips=14_742, test_clips=9_828, classes=126, subjects=13, bins=256)
"""This simulator has as many clips, classes and bins as SignEval 2026 track 2."""
