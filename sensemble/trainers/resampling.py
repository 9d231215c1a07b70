"""Linear interpolation at different positions for each clip of a batch."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from sensemble.trainers.batch import Batch, within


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

    def recorded(self, batch: Batch) -> np.ndarray:
        """Which of the new frames show something that was recorded."""
        shown = self._shown(batch)
        nearest = np.rint(np.nan_to_num(shown)).astype(np.int64)
        return np.take_along_axis(batch.recorded, nearest, axis=1) & ~np.isnan(shown)

    def apply(self, batch: Batch) -> Batch:
        shown = self._shown(batch)
        retimed = batch.map(lambda _, values: interpolate(batch, values, shown, axis=1))
        return replace(retimed, lengths=self.lengths, recorded=self.recorded(batch))

    def _shown(self, batch: Batch) -> np.ndarray:
        inside = (self.source >= 0) & (self.source <= batch.lengths[:, None] - 1)
        return np.where(inside & within(self.lengths, self.source.shape[1]), self.source, np.nan)


def interpolate(batch: Batch, values: Tensor, source: np.ndarray, axis: int) -> Tensor:
    """Read each clip at its own positions along `axis`. NaN and outside positions give 0.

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
        return values.gather(axis, spread(positions.astype(np.int64)).expand(size))

    below = np.floor(source)
    result = read(below)
    if (source != below).any():
        result = torch.lerp(result, read(np.ceil(source)), spread(source - below))
    return result if inside.all() else result * spread(inside)
