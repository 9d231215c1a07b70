"""A padded batch of clips."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from sensemble.core.clips import Clips, SensorKind


@dataclass(frozen=True)
class Batch:
    """Values live on the device. Lengths stay on the host, so no step waits to read one."""

    sensors: dict[str, Tensor]
    """clips × frames × channels [× bins]. Once standardised, what was not recorded is 0."""
    kinds: dict[str, SensorKind]
    lengths: np.ndarray
    recorded: np.ndarray
    """clips × frames. False on padding, and on frames that a transform blanked."""
    spreads: dict[str, Tensor] = field(default_factory=dict)
    """What standardising divided each clip's channels by, shaped to broadcast over `sensors`."""

    @classmethod
    def load(cls, clips: Clips, rows: np.ndarray, device: torch.device) -> "Batch":
        """Raw values, padded with NaN."""
        lengths = clips.lengths[rows]
        sensors = {}
        for sensor in clips.sensors:
            padded = np.full((len(rows), lengths.max(), *sensor.shape), np.nan, dtype=np.float32)
            for slot, row in enumerate(rows):
                padded[slot, : lengths[slot]] = clips[row][sensor.name]
            sensors[sensor.name] = torch.from_numpy(padded).to(device, non_blocking=True)
        kinds = {sensor.name: sensor.kind for sensor in clips.sensors}
        return cls(sensors, kinds, lengths, within(lengths))

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def device(self) -> torch.device:
        return next(iter(self.sensors.values())).device

    @property
    def mask(self) -> Tensor:
        """clips × frames, false on padding."""
        return self.tensor(within(self.lengths, self.recorded.shape[1]))

    def tensor(self, array: np.ndarray, like: Tensor | None = None) -> Tensor:
        """Move a host array to the device, with axes added at the end to broadcast over `like`."""
        if like is not None:
            array = array.reshape(array.shape + (1,) * (like.ndim - array.ndim))
        dtype = torch.float32 if array.dtype.kind == "f" else None
        return torch.as_tensor(array, dtype=dtype).to(self.device, non_blocking=True)

    def map(
        self,
        change: Callable[[str, Tensor], Tensor],
        kinds: Collection[SensorKind] | None = None,
    ) -> "Batch":
        """Pass the name and values of each sensor, or of those of some kinds, through `change`."""
        sensors = {
            name: change(name, values) if kinds is None or self.kinds[name] in kinds else values
            for name, values in self.sensors.items()
        }
        return replace(self, sensors=sensors)

    def select(self, rows: np.ndarray) -> "Batch":
        """A copy of these clips, padded only as far as they need."""
        frames, index = int(self.lengths[rows].max()), self.tensor(rows)
        return replace(
            self.map(lambda _, values: values[:, :frames].index_select(0, index)),
            lengths=self.lengths[rows],
            recorded=self.recorded[rows, :frames],
            spreads={name: spread.index_select(0, index) for name, spread in self.spreads.items()},
        )

    @staticmethod
    def join(parts: list["Batch"]) -> "Batch":
        """One batch of the standardised clips of all the parts."""
        first, lengths = parts[0], np.concatenate([part.lengths for part in parts])
        size = (len(lengths), int(lengths.max()))
        joined = replace(
            first.map(lambda _, values: values.new_zeros(size + values.shape[2:])),
            lengths=lengths,
            recorded=np.zeros(size, dtype=bool),
            spreads={
                name: torch.cat([part.spreads[name] for part in parts]) for name in first.spreads
            },
        )
        start = 0
        for part in parts:
            rows, frames = slice(start, start + len(part)), slice(int(part.lengths.max()))
            joined.recorded[rows, frames] = part.recorded[:, frames]
            for name, values in part.sensors.items():
                joined.sensors[name][rows, frames] = values[:, frames]
            start += len(part)
        return joined


def within(lengths: np.ndarray, frames: int | None = None) -> np.ndarray:
    """clips × frames, true up to each clip's length."""
    return np.arange(lengths.max() if frames is None else frames) < lengths[:, None]
