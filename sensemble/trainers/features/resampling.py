"""Linear interpolation at different positions for each clip of a batch."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ...data.clips import UNKNOWN
from ..batch import Batch, within


@dataclass(frozen=True)
class Timeline:
    """A new time axis for each clip."""

    source: np.ndarray
    """clips × new frames: the old position that each frame shows, or NaN for a blank frame."""
    lengths: np.ndarray

    @classmethod
    def stretching(
        cls, old: np.ndarray, new: np.ndarray, start: np.ndarray | None = None
    ) -> "Timeline":
        """Stretch `old` frames, from `start` on, over `new` frames, as an image resize does."""
        centres = (np.arange(new.max()) + 0.5) * (old / new)[:, None] - 0.5
        source = centres.clip(0, old[:, None] - 1)
        return cls(source if start is None else source + start[:, None], new)

    def then(self, later: "Timeline", batch: Batch) -> "Timeline":
        """The one timeline that does both to `batch`, so that its values are read only once."""
        shown, wanted = self._shown(batch.lengths), later._shown(self.lengths)
        inside = np.fmax(wanted, 0)  # 0 for NaN
        below, above = (_at(shown, edge(inside)) for edge in (np.floor, np.ceil))
        return Timeline(below + (above - below) * (wanted - np.floor(inside)), later.lengths)

    def recorded(self, batch: Batch) -> np.ndarray:
        """Which of the new frames show something that was recorded."""
        return _nearest(batch.recorded, self._shown(batch.lengths), False)

    def apply(self, batch: Batch) -> Batch:
        shown = self._shown(batch.lengths)
        return replace(
            batch.map(lambda _, values: interpolate(batch, values, shown, axis=1)),
            lengths=self.lengths,
            recorded=_nearest(batch.recorded, shown, False),
            annotations={
                name: _nearest(codes, shown, UNKNOWN) for name, codes in batch.annotations.items()
            },
        )

    def _shown(self, old: np.ndarray) -> np.ndarray:
        inside = (self.source >= 0) & (self.source <= old[:, None] - 1)
        return np.where(inside & within(self.lengths, self.source.shape[1]), self.source, np.nan)


def stretched(batch: Batch, frames: int) -> Batch:
    """Every clip, stretched or squeezed to one length."""
    if (batch.lengths == frames).all():
        return batch
    return Timeline.stretching(batch.lengths, np.full(len(batch), frames)).apply(batch)


def cut(batch: Batch, lengths: np.ndarray) -> Batch:
    """The first so many frames of each clip."""
    if (batch.lengths == lengths).all():
        return batch
    return Timeline.stretching(lengths, lengths).apply(batch)


def interpolate(batch: Batch, values: Tensor, source: np.ndarray, axis: int) -> Tensor:
    """Read each clip at its own positions along `axis`. NaN and outside positions are blank.

    The axes of `source` are the clips, then any others just before `axis`, then the positions.
    """
    inside = (source >= 0) & (source <= values.shape[axis] - 1)
    source = np.where(inside, source, 0)
    shape, size = [len(source)] + [1] * (values.ndim - 1), list(values.shape)
    shape[axis - source.ndim + 2 : axis + 1] = source.shape[1:]
    size[axis] = source.shape[-1]

    def spread(array: np.ndarray) -> Tensor:
        return batch.tensor(array.reshape(shape))

    def read(positions: np.ndarray) -> Tensor:
        positions = positions.astype(np.int64)
        if axis > 1:
            return values.gather(axis, spread(positions).expand(size))
        frames = positions + values.shape[1] * np.arange(len(values))[:, None]
        return values.flatten(0, 1).index_select(0, batch.tensor(frames.ravel())).view(size)

    below = np.floor(source)
    result = read(below)
    if (source != below).any():
        result = torch.lerp(result, read(np.ceil(source)), spread(source - below))
    if inside.all():
        return result
    # A product, because `masked_fill` is slow on a CPU.
    return result * spread(np.where(inside, 1.0, batch.blank))


def _nearest(values: np.ndarray, shown: np.ndarray, blank: int) -> np.ndarray:
    return np.where(np.isnan(shown), blank, _at(values, np.rint(np.fmax(shown, 0))))


def _at(values: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Each clip's values at its own frames. `take_along_axis` is several times slower."""
    starts = values.shape[1] * np.arange(len(values))
    return values.take(frames.astype(np.int64) + starts[:, None])
