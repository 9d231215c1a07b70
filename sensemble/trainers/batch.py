"""A `Batch` holds padded clips for transforms, features and models."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..data.clips import UNKNOWN
from ..data.sensors import Sensor, select
from .runtime.transfer import sent


@dataclass(frozen=True)
class Batch:
    """A padded batch of clips, as transforms, features and models see it.

    Values live on the device. Lengths stay on the host, so no step waits to read one. In shapes,
    B counts the clips, T the frames and C the channels.

    While `torch.export` traces, `lengths` and `recorded` are tensors whose values are unknown.
    Code that reads `mask` or `device_lengths` instead is the same either way.
    """

    sensors: dict[str, Tensor]
    """Each sensor's (B, T, *shape) values."""
    layout: dict[str, Sensor]
    lengths: np.ndarray
    recorded: np.ndarray
    """(B, T). False on padding, and on frames that a transform blanked."""
    spreads: dict[str, Tensor] = field(default_factory=dict)
    """Once standardised, what each clip's channels were divided by."""
    annotations: dict[str, np.ndarray] = field(default_factory=dict)
    """(B, T) labels, which move with their frames."""
    names: tuple[str, ...] = ()
    """The names of all the dataset's sensors, which a recipe may mention without reading them."""
    durations: Tensor | None = None
    """While features are derived, the (B,) lengths from before augmentation and resampling."""

    @classmethod
    def from_tensors(
        cls, sensors: Sequence[Sensor], values: dict[str, Tensor], lengths: Tensor
    ) -> "Batch":
        """Make a batch of (B, T, *shape) values and of (B,) lengths that are on the CPU."""
        layout = {sensor.name: sensor for sensor in sensors}
        recorded = real_frames(lengths, values[sensors[0].name].shape[1])
        return cls(
            {name: values[name] for name in layout}, layout, on_host(lengths), on_host(recorded)
        )

    @classmethod
    def empty(cls, sensors: Sequence[Sensor], frames: int = 16) -> "Batch":
        """Make one clip in which nothing was recorded, to learn what shapes come out of a step."""
        values = {
            sensor.name: torch.full((1, frames, *sensor.shape), math.nan) for sensor in sensors
        }
        return cls.from_tensors(sensors, values, torch.tensor([frames]))

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def device(self) -> torch.device:
        return next(iter(self.sensors.values())).device

    @property
    def blank(self) -> float:
        """Padding and missing values are NaN as recorded, and 0 once standardised."""
        return 0.0 if self.spreads else math.nan

    @property
    def frames(self) -> int:
        """The number of frames of each clip, padding included."""
        return self.recorded.shape[1]

    @property
    def is_traced(self) -> bool:
        """Whether `torch.export` is tracing, so that no shortcut may depend on the lengths."""
        return isinstance(self.lengths, Tensor)

    @property
    def is_padded(self) -> bool:
        """Whether any clip may be shorter than the batch."""
        return self.is_traced or bool(self.lengths.min() < self.frames)

    @property
    def host_lengths(self) -> Tensor:
        """The (B,) lengths as a tensor on the CPU, from which positions in time are computed."""
        return host_tensor(self.lengths)

    @cached_property
    def device_lengths(self) -> Tensor:
        """The (B,) lengths on the device, which a replayed step reads in place of the host's."""
        return sent(self.host_lengths, self.device)

    @property
    def mask(self) -> Tensor:
        """The (B, T) mask is false on padding."""
        return real_frames(self.device_lengths, self.frames)

    def flat(self) -> Tensor:
        """Join every value of every sensor into one (B, T, C) tensor."""
        parts = [values.flatten(2) for values in self.sensors.values()]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=2)

    def tensor(self, array: np.ndarray | Tensor, like: Tensor | None = None) -> Tensor:
        """Move a host array to the device, with axes added at the end to broadcast over `like`."""
        if like is not None:
            array = array.reshape(*array.shape, *[1] * (like.ndim - array.ndim))
        values = torch.as_tensor(array)
        return sent(values.float() if values.is_floating_point() else values, self.device)

    def matching(self, selectors: Sequence[str]) -> list[Sensor]:
        """Return the sensors that these names or kinds select."""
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
        if self.is_traced or self.lengths.min() < values.shape[1]:
            padding = ~real_frames(self.host_lengths, values.shape[1])
            values = values.masked_fill(self.tensor(padding, values), self.blank)
        layout = self.layout | {sensor.name: replace(sensor, shape=tuple(values.shape[2:]))}
        return replace(self, sensors=self.sensors | {sensor.name: values}, layout=layout)

    def select(self, rows: np.ndarray | slice) -> "Batch":
        """Return these clips, padded only as far as they need. A slice shares their values."""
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
        """Cut the batch off after so many frames, or pad it to them."""
        if frames == self.frames:
            return self
        more = max(frames - self.frames, 0)

        def of_values(_: str, values: Tensor) -> Tensor:
            edges = (0, 0) * (values.ndim - 2) + (0, more)
            return F.pad(values, edges, value=self.blank) if more else values[:, :frames]

        def of_marks(marks: np.ndarray, blank: int) -> np.ndarray:
            return on_host(F.pad(host_tensor(marks[:, :frames]), (0, more), value=blank))

        return replace(
            self.map(of_values),
            lengths=self.lengths.clip(max=frames),
            recorded=of_marks(self.recorded, False),
            annotations={
                name: of_marks(codes, UNKNOWN) for name, codes in self.annotations.items()
            },
        )

    def changed_where(self, chosen: np.ndarray, change: Callable[["Batch"], "Batch"]) -> "Batch":
        """Apply `change` to the clips for which the (B,) `chosen` is true."""
        if self.is_traced:  # all the clips are changed, and the others then keep their old values
            changed = change(self).sensors
            return self.map(lambda name, old: changed[name].where(self.tensor(chosen, old), old))
        if not chosen.any():
            return self
        if chosen.all():
            return change(self)
        some, others = np.flatnonzero(chosen), np.flatnonzero(~chosen)
        joined = Batch.join([change(self.select(some)), self.select(others)])
        return joined.select(np.concatenate([some, others]).argsort())

    @staticmethod
    def join(parts: list["Batch"]) -> "Batch":
        """Make one batch of the clips of all the parts."""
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
    """Return a (B, T) array that is true up to each clip's length."""
    return np.arange(lengths.max() if frames is None else frames) < lengths[:, None]


def real_frames(lengths: Tensor, frames: int) -> Tensor:
    """Return a (B, T) tensor that is true up to each clip's length."""
    return torch.arange(frames, device=lengths.device) < lengths[:, None]


def host_tensor(array: np.ndarray | Tensor) -> Tensor:
    """Make a CPU tensor of an array. It copies, since torch cannot view a reversed array."""
    return array if isinstance(array, Tensor) else torch.from_numpy(np.array(array, order="C"))


def on_host(values: Tensor) -> Any:
    """View a CPU tensor as a NumPy array. One that is being traced has no values, and stays."""
    return values if torch.compiler.is_exporting() else values.numpy()
