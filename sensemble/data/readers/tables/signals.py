"""A long table's channels: read a column at a time, and given back a clip at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...clips import Clip
from ...sensors import Sensor, values_a_frame
from .column_store import ScratchFile
from .frames import Frames

_VALUES_AT_ONCE = 2**22
_BYTES = np.dtype(np.float32).itemsize


class Signals:
    def __init__(self, frames: Frames, sensors: Sequence[Sensor]) -> None:
        self._bounds, self._sensors, self._scratch = frames.bounds, sensors, ScratchFile()
        with np.errstate(over="ignore"):  # what turns infinite is refused when it is stored
            self._places = {
                channel: self._scratch.put(
                    frames.numbers(channel).astype(np.float32).data.cast("B")
                )
                for sensor in sensors
                for channel in sensor.channels
            }

    def values(self, sensor: Sensor, start: int = 0, end: int | None = None) -> np.ndarray:
        """Of these frames, or of all."""
        size = _BYTES * int((self._bounds[-1] if end is None else end) - start)
        parts = (
            self._scratch.get(self._places[its] + _BYTES * start, size) for its in sensor.channels
        )
        columns = np.stack([np.frombuffer(part, np.float32) for part in parts])
        return columns.T.reshape(-1, *sensor.shape)

    def clips(self) -> Iterator[Clip]:
        bounds, first = self._bounds.tolist(), 0
        frames = _VALUES_AT_ONCE // values_a_frame(self._sensors)
        while first < len(bounds) - 1:
            last = max(first + 1, int(self._bounds.searchsorted(bounds[first] + frames)) - 1)
            start = bounds[first]
            block = {its.name: self.values(its, start, bounds[last]) for its in self._sensors}
            for clip in range(first, last):
                own = slice(bounds[clip] - start, bounds[clip + 1] - start)
                yield {name: values[own] for name, values in block.items()}
            first = last
