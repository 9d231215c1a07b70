"""Clips of varying length from named sensors, stored end to end and memory-mapped."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from sensemble.core.errors import SensembleError, unknown
from sensemble.core.hashing import fingerprint

SensorKind = Literal["map", "vector", "quaternion", "grid", "landmarks", "plain"]

Clip = Mapping[str, np.ndarray]
"""One array a sensor, frames first. The sensors share a clock, and NaN marks what is missing."""


@dataclass(frozen=True)
class Sensor:
    name: str
    kind: SensorKind
    shape: tuple[int, ...]
    """The shape of one frame: channels, then bins for a map."""
    dtype: str = "float32"

    def __str__(self) -> str:
        axes = [f"{self.shape[0]} channels", *(f"{size} bins" for size in self.shape[1:])]
        return f"{self.name} ({self.kind}, {' × '.join(axes)})"


class Clips:
    """A folder written by `Clips.write`. Rows keep the order in which they were read."""

    def __init__(self, folder: Path) -> None:
        index = json.loads((folder / "clips.json").read_text(encoding="utf-8"))
        self.folder = folder
        self.ids = np.array(index["ids"], dtype=str)
        self.lengths = np.array(index["lengths"], dtype=np.int64)
        self.fingerprint: str = index["fingerprint"]
        self.sensors = tuple(
            Sensor(**{**sensor, "shape": tuple(sensor["shape"])}) for sensor in index["sensors"]
        )
        self._lacking: dict[str, list[int]] = index["lacking"]
        self._starts = np.concatenate([[0], np.cumsum(self.lengths)])

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, row: int) -> Clip:
        frames = slice(self._starts[row], self._starts[row + 1])
        return {name: values[frames] for name, values in self._values.items()}

    def rows(self, ids: Iterable[str]) -> np.ndarray:
        return np.array([self._row_of[clip_id] for clip_id in ids], dtype=np.int64)

    def has(self, sensor: str) -> np.ndarray:
        """For each clip, whether the sensor recorded anything."""
        if sensor not in self._lacking:
            raise SensembleError(
                f"{unknown('sensor', sensor, self._lacking)} A table without sensors says which "
                f"samples have one in a column 'has_{sensor}', as must its test table."
            )
        return ~np.isin(np.arange(len(self)), self._lacking[sensor])

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {clip_id: row for row, clip_id in enumerate(self.ids.tolist())}

    @cached_property
    def _values(self) -> dict[str, np.ndarray]:
        frames = int(self._starts[-1])
        return {
            sensor.name: np.memmap(
                _sensor_file(self.folder, number), sensor.dtype, "r", shape=(frames, *sensor.shape)
            )
            for number, sensor in enumerate(self.sensors)
        }

    @classmethod
    def write(
        cls,
        folder: Path,
        ids: Sequence[str],
        sensors: Sequence[Sensor],
        clips: Iterable[Clip],
        lacking: Mapping[str, list[int]] | None = None,
    ) -> "Clips":
        """Stream clips to disk, holding one in memory at a time.

        `lacking` gives the rows that are without a sensor whose values are not among the clips.
        """
        folder.mkdir(parents=True)
        lengths: list[int] = []
        digests = []
        lacking = {**(lacking or {}), **{sensor.name: [] for sensor in sensors}}
        with ExitStack() as stack:
            files = [
                stack.enter_context(_sensor_file(folder, number).open("wb"))
                for number in range(len(sensors))
            ]
            for clip_id, clip in zip(ids, clips, strict=True):
                digest = hashlib.sha256()
                for sensor, file in zip(sensors, files, strict=True):
                    values = np.ascontiguousarray(clip[sensor.name], dtype=sensor.dtype)
                    if np.isinf(values).any():
                        raise SensembleError(
                            f"Clip '{clip_id}' holds infinite values. Raise them to a finite "
                            "floor, or mark them as missing with NaN."
                        )
                    if np.isnan(values).all():
                        lacking[sensor.name].append(len(lengths))
                    file.write(values.data)
                    digest.update(values.astype("<f4", copy=False).data)
                lengths.append(max(map(len, clip.values()), default=0))
                digests.append(digest.hexdigest())
        layout = [(sensor.name, sensor.kind, sensor.shape) for sensor in sensors]
        index = {
            "fingerprint": fingerprint(layout, sorted(zip(ids, digests, strict=True))),
            "sensors": [asdict(sensor) for sensor in sensors],
            "ids": list(ids),
            "lengths": lengths,
            "lacking": lacking,
        }
        (folder / "clips.json").write_text(json.dumps(index), encoding="utf-8")
        return cls(folder)


def require_same_sensors(found: Sequence[Sensor], expected: Sequence[Sensor], where: str) -> None:
    """Refuse clips that a model trained on `expected` cannot read."""
    has, needs = (", ".join(map(str, sensors)) or "no sensors" for sensors in (found, expected))
    if has != needs:
        remedy = " Check the order of its axes." if found and expected else ""
        raise SensembleError(f"{where} has {has}, but the training data has {needs}.{remedy}")


def _sensor_file(folder: Path, number: int) -> Path:
    return folder / f"sensor-{number}.bin"
