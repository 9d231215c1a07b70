"""Stores clips of varying length end to end, in one memory-mapped file for each sensor."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np
from pydantic_core import from_json, to_json

from ..core.errors import SensembleError, unknown
from ..core.hashing import fingerprint, table_fingerprint
from .columns import plain_name
from .sensors import SELECTOR_WORDS, Sensor, select

Clip = Mapping[str, np.ndarray]
"""A clip maps each sensor's name to an array (frames, *sensor.shape), with NaN where missing."""

UNKNOWN = -1


@dataclass(frozen=True)
class Annotation:
    """An annotation is a label for each frame, such as the phase of a gesture."""

    values: Sequence[str]
    codes: np.ndarray
    """An index into `values`, or UNKNOWN, for each frame of all the clips: (total frames,)."""

    def codes_in(self, values: Sequence[str]) -> np.ndarray:
        """Renumber the codes for a longer list of values."""
        return np.array([*map(values.index, self.values), UNKNOWN])[self.codes]


class Clips:
    """A sequence of clips with their ids and metadata, in the order in which they were read."""

    def __init__(
        self,
        index: Mapping[str, Any],
        read: Callable[[int], Any],
        annotations: Mapping[str, Annotation] | None = None,
    ) -> None:
        """Wrap an index. `read(n)` returns the bytes of the n-th sensor's values."""
        self._read, self.annotations = read, annotations or {}
        self.ids = np.array(index["ids"], dtype=str)
        self.lengths = np.array(index["lengths"], dtype=np.int64)
        self.fingerprint: str = index["fingerprint"]
        """A hash of the ids and the sensors' values."""
        self.sensors = tuple(map(Sensor.from_json, index["sensors"]))
        self.column_text: dict[str, list[str]] = index["columns"]
        """Metadata about each clip, by column. It never becomes input channels."""
        self.digests: list[str] = index["digests"]
        """A hash of each clip's values."""
        self.with_gaps: list[str] = index["with_gaps"]
        """The names of the sensors that have some, but not all, values missing in a clip."""
        self._lacking: dict[str, list[int]] = index["lacking"]
        self.starts = np.concatenate([[0], np.cumsum(self.lengths)])
        self._trimmed = np.zeros_like(self.lengths)  # a cache, in which 0 means not computed yet

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, row: int) -> Clip:
        frames = slice(self.starts[row], self.starts[row + 1])
        return {name: values[frames] for name, values in self._values.items()}

    def rows(self, ids: Iterable[str]) -> np.ndarray:
        """Return the row number of each id."""
        return np.array([self._row_of[clip_id] for clip_id in ids], dtype=np.int64)

    def frames(self, sensor: str) -> np.ndarray:
        """Return a sensor's values in all the clips, end to end: (total frames, *sensor.shape)."""
        return self._values[sensor]

    def padded(self, sensor: str, rows: np.ndarray) -> np.ndarray:
        """Return a sensor's values in these clips, padded with NaN: (B, T, *sensor.shape)."""
        return self._padded(self._values[sensor], rows, np.float32(np.nan))

    def padded_annotation(self, name: str, rows: np.ndarray) -> np.ndarray:
        """Return an annotation's codes in these clips, padded with UNKNOWN: (B, T)."""
        return self._padded(self.annotations[name].codes, rows, np.int64(UNKNOWN))

    def trimmed_lengths(self, rows: np.ndarray) -> np.ndarray:
        """Return the clips' lengths without trailing repeats of a frame, which are padding."""
        for row in rows[self._trimmed[rows] == 0].tolist():
            frames = np.hstack([values.reshape(len(values), -1) for values in self[row].values()])
            frames = np.nan_to_num(frames)
            unlike_the_last = np.flatnonzero((frames != frames[-1]).any(axis=1))
            self._trimmed[row] = unlike_the_last.max(initial=-1) + 2
        return self._trimmed[rows]

    def has(self, selector: str) -> np.ndarray:
        """Return, for each clip, whether any sensor that matches `selector` recorded anything."""
        if selector in self._lacking:
            names = [selector]
        elif self.sensors and selector in SELECTOR_WORDS:
            names = [sensor.name for sensor in select(self.sensors, [selector])]
        else:
            raise SensembleError(
                f"{unknown('sensor', selector, self._lacking)} A table without sensors says which "
                f"samples have one in a column 'has_{selector}', as must its test table."
            )
        is_recorded = np.zeros(len(self), dtype=bool)
        for name in names:
            is_recorded |= ~np.isin(np.arange(len(self)), self._lacking[name])
        return is_recorded

    def _padded(self, frames: np.ndarray, rows: np.ndarray, fill: np.generic) -> np.ndarray:
        padded = np.full((len(rows), self.lengths[rows].max(), *frames.shape[1:]), fill)
        for slot, row in enumerate(rows.tolist()):
            start, end = self.starts[row : row + 2].tolist()
            padded[slot, : end - start] = frames[start:end]
        return padded

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """Return the metadata columns as arrays of strings."""
        return {name: np.array(values) for name, values in self.column_text.items()}

    @cached_property
    def by_id(self) -> np.ndarray:
        """Return the row numbers in the alphabetical order of their ids."""
        return np.argsort(self.ids)

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {clip_id: row for row, clip_id in enumerate(self.ids.tolist())}

    @cached_property
    def _values(self) -> dict[str, np.ndarray]:
        frames = int(self.starts[-1])
        return {
            sensor.name: np.frombuffer(self._read(number), sensor.dtype).reshape(
                frames, *sensor.shape
            )
            for number, sensor in enumerate(self.sensors)
        }

    @classmethod
    def open(cls, folder: Path) -> "Clips":
        """Memory-map the clips that `write` stored in `folder`."""
        return cls._stored(folder, from_json((folder / "clips.json").read_bytes()))

    @classmethod
    def _stored(cls, folder: Path, index: Mapping[str, Any]) -> "Clips":
        annotations = {
            name: Annotation(values, np.load(_annotation_file(folder, number), mmap_mode="r"))
            for number, (name, values) in enumerate(index["annotations"].items())
        }
        return cls(
            index, lambda number: np.memmap(_sensor_file(folder, number), mode="r"), annotations
        )

    @classmethod
    def write(
        cls,
        folder: Path,
        ids: Sequence[str],
        sensors: Sequence[Sensor],
        clips: Iterable[Clip],
        columns: Mapping[str, Sequence[str]] | None = None,
        annotations: Mapping[str, Annotation] | None = None,
        lacking: Mapping[str, list[int]] | None = None,
    ) -> "Clips":
        """Stream clips into a new folder, holding one in memory at a time.

        `lacking` lists the rows that lack a sensor, for sensors whose values are not stored.
        """
        folder.mkdir(parents=True)
        with ExitStack() as stack:
            paths = (_sensor_file(folder, number) for number in range(len(sensors)))
            files = [stack.enter_context(path.open("wb")) for path in paths]
            index = _stream(files, ids, sensors, clips, columns or {}, lacking or {})
        index["annotations"] = {
            name: list(annotation.values) for name, annotation in (annotations or {}).items()
        }
        for number, annotation in enumerate((annotations or {}).values()):
            np.save(_annotation_file(folder, number), annotation.codes.astype(np.int32))
        (folder / "clips.json").write_bytes(to_json(index))
        return cls._stored(folder, index)

    @classmethod
    def in_memory(
        cls,
        ids: Sequence[str],
        sensors: Sequence[Sensor],
        clips: Iterable[Clip],
        columns: Mapping[str, Sequence[str]],
        lacking: Mapping[str, list[int]],
    ) -> "Clips":
        """Build clips as `write` does, but in memory and without annotations."""
        files = [BytesIO() for _ in sensors]
        index = _stream(files, ids, sensors, clips, columns, lacking)
        return cls(index, lambda number: files[number].getbuffer())

    def are_intact(self) -> bool:
        """Return whether the stored values still match the fingerprint."""
        rows = range(len(self))
        digests = [_digest(self[row].values()) if self.sensors else _NO_VALUES for row in rows]
        return _fingerprint(self.sensors, self.ids.tolist(), digests) == self.fingerprint

    def metadata_fingerprint(self) -> str:
        """Return a hash of what `fingerprint` leaves out: units, columns and annotations."""
        order = self.by_id
        columns = {
            plain_name(name): values[order].tolist() for name, values in self.columns.items()
        }
        annotations = {
            plain_name(name): [
                annotation.values,
                *(
                    annotation.codes[self.starts[row] : self.starts[row + 1]].tolist()
                    for row in order
                ),
            ]
            for name, annotation in self.annotations.items()
        }
        units = [(sensor.measures, sensor.gravity, sensor.rate) for sensor in self.sensors]
        return fingerprint(units, sorted(columns.items()), sorted(annotations.items()))


def _stream(
    files: Sequence[IO[bytes]],
    ids: Sequence[str],
    sensors: Sequence[Sensor],
    clips: Iterable[Clip],
    columns: Mapping[str, Sequence[str]],
    lacking: Mapping[str, list[int]],
) -> dict[str, Any]:
    """Write each sensor's values to its file, and return the index of the clips."""
    lengths, digests, with_gaps = list[int](), [], set()
    lacking = {**lacking, **{sensor.name: [] for sensor in sensors}}
    if not sensors:
        lengths, digests = [0] * len(ids), [_NO_VALUES] * len(ids)
    for clip_id, clip in zip(ids, clips, strict=True) if sensors else ():
        stored = [np.ascontiguousarray(clip[sensor.name], dtype=sensor.dtype) for sensor in sensors]
        for sensor, file, values in zip(sensors, files, stored, strict=True):
            if np.isinf(values).any():
                raise SensembleError(
                    f"Clip '{clip_id}' holds infinite values in '{sensor.name}'. Raise them to a "
                    "finite floor, or mark them as missing with NaN."
                )
            if (missing := np.isnan(values)).all():
                lacking[sensor.name].append(len(lengths))
            elif missing.any():
                with_gaps.add(sensor.name)
            file.write(values.data)
        lengths.append(max(map(len, stored), default=0))
        digests.append(_digest(stored))
    return {
        "fingerprint": _fingerprint(sensors, ids, digests),
        "sensors": [asdict(sensor) for sensor in sensors],
        "ids": list(ids),
        "digests": digests,
        "lengths": lengths,
        "lacking": lacking,
        "with_gaps": sorted(with_gaps),
        "columns": {name: list(values) for name, values in columns.items()},
    }


def _digest(clip: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for values in clip:
        digest.update(values.astype("<f4", copy=False).data)
    return digest.hexdigest()[:16]


_NO_VALUES = _digest([])
"""The hash of a row without sensors, as in a table of labels."""


def _fingerprint(sensors: Sequence[Sensor], ids: Sequence[str], digests: Sequence[str]) -> str:
    layout = [(sensor.name, sensor.kind, sensor.shape) for sensor in sensors]
    names = np.array(ids, dtype=str)
    return table_fingerprint(layout, [names, np.array(digests, dtype=object)], names.argsort())


def _sensor_file(folder: Path, number: int) -> Path:
    return folder / f"sensor-{number}.bin"


def _annotation_file(folder: Path, number: int) -> Path:
    return folder / f"annotation-{number}.npy"
