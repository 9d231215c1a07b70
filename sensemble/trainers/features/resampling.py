"""Resampling interpolates linearly, at different positions for each clip of a batch."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...data.clips import UNKNOWN
from ..batch import Batch, host_tensor, on_host, real_frames, within

_Array = TypeVar("_Array", np.ndarray, Tensor)


@dataclass(frozen=True)
class Timeline:
    """A new time axis for each clip, as an augmentation draws it on the host."""

    source: np.ndarray
    """(B, new T): the old position that each frame shows, or NaN for a blank frame."""
    lengths: np.ndarray

    @classmethod
    def stretching(
        cls, old: np.ndarray, new: np.ndarray, start: np.ndarray | None = None
    ) -> "Timeline":
        """Stretch `old` frames, from `start` on, over `new` frames, as an image resize does."""
        source = _stretching(old, old / new, np.arange(new.max()))
        return cls(source if start is None else source + start[:, None], new)

    def then(self, later: "Timeline", batch: Batch) -> "Timeline":
        """Combine two timelines into one, so that the values of `batch` are read only once."""
        shown, wanted = self._shown(batch.lengths), later._shown(self.lengths)
        inside = np.fmax(wanted, 0)  # 0 for NaN
        below, above = (_at(shown, edge(inside)) for edge in (np.floor, np.ceil))
        return Timeline(below + (above - below) * (wanted - np.floor(inside)), later.lengths)

    def recorded(self, batch: Batch) -> np.ndarray:
        """Tell which of the new frames show something that was recorded."""
        return _nearest(batch.recorded, self._shown(batch.lengths), False)

    def apply(self, batch: Batch) -> Batch:
        """Put the batch on this time axis, as `resampled` does.

        Augmentation calls this many times a step, and NumPy is quicker on such small arrays.
        """
        shown = self._shown(batch.lengths)
        source, inside = host_tensor(np.fmax(shown, 0)), host_tensor(~np.isnan(shown))
        return replace(
            batch,
            sensors=_frames_at(batch, source, inside) if batch.sensors else {},
            lengths=self.lengths,
            recorded=_nearest(batch.recorded, shown, False),
            annotations={
                name: _nearest(codes, shown, UNKNOWN) for name, codes in batch.annotations.items()
            },
        )

    def _shown(self, old: np.ndarray) -> np.ndarray:
        inside = (self.source >= 0) & (self.source <= old[:, None] - 1)
        return np.where(inside & within(self.lengths, self.source.shape[1]), self.source, np.nan)


def resampled(batch: Batch, source: Tensor, lengths: Tensor) -> Batch:
    """Give the clips new (B,) `lengths`, with frames read at the (B, new T) positions `source`.

    Both are on the CPU. A position that is NaN, or outside its clip, gives a blank frame.
    """
    inside = real_frames(lengths, source.shape[1]) & (source >= 0)
    inside = inside & (source <= batch.host_lengths[:, None] - 1)
    source = source.double().where(inside, 0)
    nearest = source.round().long()

    def moved(marks: np.ndarray) -> Tensor:
        return host_tensor(marks).gather(1, nearest)

    return replace(
        batch,
        sensors=_frames_at(batch, source, inside),
        lengths=on_host(lengths),
        recorded=on_host(moved(batch.recorded) & inside),
        annotations={
            name: on_host(moved(codes).where(inside, UNKNOWN))
            for name, codes in batch.annotations.items()
        },
    )


def stretched(batch: Batch, frames: int) -> Batch:
    """Stretch or squeeze every clip to one length."""
    if not batch.is_traced and (batch.lengths == frames).all():
        return batch
    old, lengths = batch.host_lengths, torch.full_like(batch.host_lengths, frames)
    source = _stretching(old, old.double() / lengths, torch.arange(frames, dtype=torch.float64))
    return resampled(batch, source, lengths)


def smoothed_for(batch: Batch, frames: int) -> Batch:
    """Filter out what the clips could not show at so many frames. Gaps stay gaps.

    The filter is a moving mean as wide as a new frame, taken twice.
    """
    if not batch.is_traced and batch.lengths.max() <= 2 * frames:
        return batch
    lengths = batch.device_lengths[:, None]
    reach = ((lengths + frames - 1) // (2 * frames)).where(lengths > 2 * frames, 0)
    places = torch.arange(batch.frames, device=batch.device)
    ends = (places - reach).clamp(min=0), (places + reach + 1).minimum(lengths)

    def window_sums(values: Tensor) -> Tensor:  # (B, T, C)
        totals = F.pad(values.double().cumsum(dim=1), (0, 0, 1, 0))
        first, last = (totals.gather(1, end[..., None].expand_as(values)) for end in ends)
        return (last - first).float()

    def smoothed(_: str, values: Tensor) -> Tensor:
        flat = values.flatten(2)
        blanks = flat * 0  # NaN where a value is missing
        counts = window_sums((blanks + 1).nan_to_num(0.0))
        for _pass in range(2):
            flat = window_sums(flat.nan_to_num(0.0)) / counts + blanks
        return flat.view_as(values)

    return batch.map(smoothed)


def cut(batch: Batch, lengths: Tensor) -> Batch:
    """Keep the first so many frames of each clip."""
    if not batch.is_traced and (batch.lengths == lengths.numpy()).all():
        return batch
    frames = batch.frames if batch.is_traced else int(lengths.numpy().max())
    return resampled(batch, torch.arange(frames).expand(lengths.shape[0], -1), lengths)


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
        return values.gather(axis, spread(positions.astype(np.int64)).expand(size))

    below = np.floor(source)
    result = read(below)
    if (source != below).any():
        result = torch.lerp(result, read(np.ceil(source)), spread(source - below))
    return result if inside.all() else result * spread(np.where(inside, 1.0, batch.blank))


def _stretching(old: _Array, scale: _Array, frames: _Array) -> _Array:
    """(B,), (B,), (new T,) -> (B, new T): the old position of the middle of each new frame."""
    centres = (frames + 0.5) * scale[:, None] - 0.5
    return centres.clip(min=0).clip(max=old[:, None] - 1)


def _frames_at(batch: Batch, source: Tensor, inside: Tensor) -> dict[str, Tensor]:
    """Interpolate every sensor at (B, new T) positions, and blank those that are not `inside`."""
    starts = batch.frames * torch.arange(source.shape[0])[:, None]
    fractions = source.frac()
    below = batch.tensor((source.long() + starts).flatten())  # (B * new T,), as are all below
    above = shares = blanks = None
    if batch.is_traced or fractions.numpy().any():
        above = batch.tensor((source.ceil().long() + starts).flatten())
        shares = batch.tensor(fractions.flatten())
    if batch.is_traced or not inside.numpy().all():
        blanks = batch.tensor(torch.where(inside, 1.0, batch.blank).flatten())

    def read(values: Tensor) -> Tensor:
        rows, column = values.flatten(0, 1), (-1, *[1] * (values.ndim - 2))
        result = rows.index_select(0, below)
        if above is not None and shares is not None:
            result = result.lerp_(rows.index_select(0, above), shares.view(column))
        if blanks is not None:  # a product, because `masked_fill` is slow on a CPU
            result = result.mul_(blanks.view(column))
        return result.view(*source.shape, *values.shape[2:])

    return {name: read(values) for name, values in batch.sensors.items()}


def _nearest(marks: np.ndarray, shown: np.ndarray, blank: int) -> np.ndarray:
    """Read each clip's marks at the frames nearest to `shown`, and `blank` where that is NaN."""
    return np.where(np.isnan(shown), blank, _at(marks, np.rint(np.fmax(shown, 0))))


def _at(values: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Read each clip's values at its own frames. `take_along_axis` is several times slower."""
    starts = values.shape[1] * np.arange(len(values))
    return values.take(frames.astype(np.int64) + starts[:, None])
