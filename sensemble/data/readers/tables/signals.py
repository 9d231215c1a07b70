"""Reads a long table's channels one column at a time, and returns them one clip at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...clips import Clip
from ...sensors import Sensor, values_per_frame
from .column_store import ScratchFile
from .frames import Frames

_VALUES_AT_ONCE = 2**22
_BYTES = np.dtype(np.float32).itemsize


class Signals:
    """Holds the channels of a long table as float32 in a temporary file, in the frames' order."""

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
        """Return a sensor's values from frame `start` up to `end`: (frames, *sensor.shape)."""
        size = _BYTES * int((self._bounds[-1] if end is None else end) - start)
        parts = (
            self._scratch.get(self._places[channel] + _BYTES * start, size)
            for channel in sensor.channels
        )
        columns = np.stack([np.frombuffer(part, np.float32) for part in parts])
        return columns.T.reshape(-1, *sensor.shape)

    def clips(self) -> Iterator[Clip]:
        """Yield the clips in order, reading a block of them at a time."""
        bounds, first = self._bounds.tolist(), 0
        frames = _VALUES_AT_ONCE // values_per_frame(self._sensors)
        while first < len(bounds) - 1:
            last = max(first + 1, int(self._bounds.searchsorted(bounds[first] + frames)) - 1)
            start = bounds[first]
            block = {
                sensor.name: self.values(sensor, start, bounds[last]) for sensor in self._sensors
            }
            for clip in range(first, last):
                span = slice(bounds[clip] - start, bounds[clip + 1] - start)
                yield {name: values[span] for name, values in block.items()}
            first = last
