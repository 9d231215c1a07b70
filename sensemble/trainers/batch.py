"""A padded batch of clips."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..data.clips import UNKNOWN, Clips
from ..data.sensors import Sensor, select
from .runtime.transfer import padded, sent


@dataclass(frozen=True)
class Batch:
    """Values live on the device. Lengths stay on the host, so no step waits to read one."""

    sensors: dict[str, Tensor]
    """clips × frames × the sensor's shape."""
    layout: dict[str, Sensor]
    lengths: np.ndarray
    recorded: np.ndarray
    """clips × frames. False on padding, and on frames that a transform blanked."""
    spreads: dict[str, Tensor] = field(default_factory=dict)
    """Once standardised, what each clip's channels were divided by."""
    annotations: dict[str, np.ndarray] = field(default_factory=dict)
    """clips × frames. They move with their frames."""
    names: tuple[str, ...] = ()
    """Of all the dataset's sensors, which a recipe may mention even if it does not read them."""

    @classmethod
    def load(
        cls,
        clips: Clips,
        rows: np.ndarray,
        device: torch.device,
        sensors: Sequence[Sensor] | None = None,
        annotations: Iterable[str] = (),
    ) -> "Batch":
        layout = {sensor.name: sensor for sensor in sensors or clips.sensors}
        values = {name: padded(clips, sensor, rows, device) for name, sensor in layout.items()}
        marks = {name: clips.padded_annotation(name, rows) for name in annotations}
        lengths, names = clips.lengths[rows], tuple(sensor.name for sensor in clips.sensors)
        return cls(values, layout, lengths, within(lengths), annotations=marks, names=names)

    @classmethod
    def empty(cls, sensors: Sequence[Sensor], frames: int = 16) -> "Batch":
        """One clip in which nothing was recorded, to learn what shapes come out of a step."""
        values = {its.name: torch.full((1, frames, *its.shape), math.nan) for its in sensors}
        lengths = np.array([frames])
        return cls(values, {its.name: its for its in sensors}, lengths, within(lengths))

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def device(self) -> torch.device:
        return next(iter(self.sensors.values())).device

    @property
    def blank(self) -> float:
        """What stands for padding and for missing values: NaN as recorded, 0 once standardised."""
        return 0.0 if self.spreads else math.nan

    @property
    def frames(self) -> int:
        """Of each clip, with its padding."""
        return self.recorded.shape[1]

    @property
    def is_padded(self) -> bool:
        return bool(self.lengths.min() < self.frames)

    @cached_property
    def device_lengths(self) -> Tensor:
        """`lengths` as a tensor, which a replayed step reads in place of the host's."""
        return sent(torch.tensor(self.lengths), self.device)

    @property
    def mask(self) -> Tensor:
        """clips × frames, false on padding."""
        return torch.arange(self.frames, device=self.device) < self.device_lengths[:, None]

    def flat(self) -> Tensor:
        """clips × frames × every value of every sensor."""
        parts = [values.flatten(2) for values in self.sensors.values()]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=2)

    def tensor(self, array: np.ndarray, like: Tensor | None = None) -> Tensor:
        """Move a host array to the device, with axes added at the end to broadcast over `like`."""
        if like is not None:
            array = array.reshape(array.shape + (1,) * (like.ndim - array.ndim))
        dtype = torch.float32 if array.dtype.kind == "f" else None
        return sent(torch.as_tensor(array, dtype=dtype), self.device)

    def matching(self, selectors: Sequence[str]) -> list[Sensor]:
        return select(self.layout.values(), selectors, self.names)

    def map(
        self, change: Callable[[str, Tensor], Tensor], of: Sequence[str] | None = None
    ) -> "Batch":
        """Pass the name and values of each sensor, or of those that `of` selects, to `change`."""
        names = self.sensors if of is None else [sensor.name for sensor in self.matching(of)]
        changed = {name: change(name, self.sensors[name]) for name in names}
        return replace(self, sensors=self.sensors | changed)

    def with_sensor(self, sensor: Sensor, values: Tensor) -> "Batch":
        """Add or replace a sensor. It takes the shape of `values`, whose padding is blanked."""
        if self.lengths.min() < values.shape[1]:
            padding = ~within(self.lengths, values.shape[1])
            values = values.masked_fill(self.tensor(padding, values), self.blank)
        layout = self.layout | {sensor.name: replace(sensor, shape=tuple(values.shape[2:]))}
        return replace(self, sensors=self.sensors | {sensor.name: values}, layout=layout)

    def select(self, rows: np.ndarray | slice) -> "Batch":
        """These clips, padded only as far as they need. A slice shares their values."""
        frames = int(self.lengths[rows].max())
        index = rows if isinstance(rows, slice) else self.tensor(rows)

        def of_rows(values: Tensor) -> Tensor:
            return values[index] if isinstance(index, slice) else values.index_select(0, index)

        return replace(
            self.map(lambda _, values: of_rows(values[:, :frames])),
            lengths=self.lengths[rows],
            recorded=self.recorded[rows, :frames],
            spreads={name: of_rows(spread) for name, spread in self.spreads.items()},
            annotations={name: codes[rows, :frames] for name, codes in self.annotations.items()},
        )

    def with_frames(self, frames: int) -> "Batch":
        """Cut off after so many frames, or padded to them."""
        if frames == self.frames:
            return self
        more = max(frames - self.frames, 0)

        def of_values(_: str, values: Tensor) -> Tensor:
            edges = (0, 0) * (values.ndim - 2) + (0, more)
            return F.pad(values, edges, value=self.blank) if more else values[:, :frames]

        def of_marks(marks: np.ndarray, blank: int) -> np.ndarray:
            return np.pad(marks[:, :frames], ((0, 0), (0, more)), constant_values=blank)

        return replace(
            self.map(of_values),
            lengths=self.lengths.clip(max=frames),
            recorded=of_marks(self.recorded, False),
            annotations={
                name: of_marks(codes, UNKNOWN) for name, codes in self.annotations.items()
            },
        )

    def changed_where(self, chosen: np.ndarray, change: Callable[["Batch"], "Batch"]) -> "Batch":
        if not chosen.any():
            return self
        if chosen.all():
            return change(self)
        some, others = np.flatnonzero(chosen), np.flatnonzero(~chosen)
        joined = Batch.join([change(self.select(some)), self.select(others)])
        return joined.select(np.concatenate([some, others]).argsort())

    @staticmethod
    def join(parts: list["Batch"]) -> "Batch":
        """One batch of the clips of all the parts."""
        first, lengths = parts[0], np.concatenate([part.lengths for part in parts])
        size = (len(lengths), int(lengths.max()))
        joined = replace(
            first.map(lambda _, values: values.new_full(size + values.shape[2:], first.blank)),
            lengths=lengths,
            recorded=np.zeros(size, dtype=bool),
            spreads={
                name: torch.cat([part.spreads[name] for part in parts]) for name in first.spreads
            },
            annotations={name: np.full(size, UNKNOWN) for name in first.annotations},
        )
        start = 0
        for part in parts:
            rows, frames = slice(start, start + len(part)), slice(int(part.lengths.max()))
            joined.recorded[rows, frames] = part.recorded[:, frames]
            for name, values in part.sensors.items():
                joined.sensors[name][rows, frames] = values[:, frames]
            for name, codes in part.annotations.items():
                joined.annotations[name][rows, frames] = codes[:, frames]
            start += len(part)
        return joined


def within(lengths: np.ndarray, frames: int | None = None) -> np.ndarray:
    """clips × frames, true up to each clip's length."""
    return np.arange(lengths.max() if frames is None else frames) < lengths[:, None]
