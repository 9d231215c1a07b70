"""These transforms change the time axis, and move every sensor of a clip together."""

from abc import abstractmethod
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ...core.options import Probability, Range
from ..batch import Batch, within
from ..features.resampling import Timeline
from .base import TRANSFORMS, Transform


class TimeTransform(Transform):
    """Such a transform resamples each clip at the frame positions that `timeline` returns."""

    is_smooth: ClassVar[bool] = True
    """This is true if no frames are skipped, so that the transform can be fused with the next."""

    @abstractmethod
    def timeline(self, batch: Batch, rng: np.random.Generator) -> Timeline:
        """Return the (B, T) input position that each output frame reads, with the new lengths."""

    def draw(self, batch: Batch, rng: np.random.Generator) -> Timeline:
        drawn = self.timeline(batch, rng)
        # After padding or masking, a crop or a shift can miss all that is left. Skip those clips.
        erased = drawn.recorded(batch).sum(axis=1) == 0
        if not erased.any():
            return drawn
        lengths = np.where(erased, batch.lengths, drawn.lengths)
        missing = max(0, lengths.max() - drawn.source.shape[1])
        source = np.pad(drawn.source, ((0, 0), (0, missing)))
        return Timeline(np.where(erased[:, None], np.arange(source.shape[1]), source), lengths)

    def apply(self, batch: Batch, drawn: Timeline) -> Batch:
        return drawn.apply(batch)


@TRANSFORMS.register("speed_up")
class SpeedUp(TimeTransform):
    """Play the clip faster, which shortens it."""

    factor: Range[PositiveFloat] = (1.2, 1.5)
    """Each clip's factor is drawn from this range."""

    def timeline(self, batch: Batch, rng: np.random.Generator) -> Timeline:
        lengths = _whole_frames(batch.lengths / rng.uniform(*self.factor, len(batch)))
        return Timeline.stretching(batch.lengths, lengths)


@TRANSFORMS.register("stretch")
class Stretch(TimeTransform):
    """Resample the clip to `factor` times its length."""

    factor: Range[PositiveFloat] = (0.5, 1.5)

    def timeline(self, batch: Batch, rng: np.random.Generator) -> Timeline:
        lengths = _whole_frames(batch.lengths * rng.uniform(*self.factor, len(batch)))
        return Timeline.stretching(batch.lengths, lengths)


@TRANSFORMS.register("frame_drop")
class FrameDrop(TimeTransform):
    """Keep a random share of the frames, in their order."""

    is_smooth = False
    keep: Range[Probability] = (0.8, 1.0)
    """The share of frames to keep is drawn from this range."""

    def timeline(self, batch: Batch, rng: np.random.Generator) -> Timeline:
        lengths = _whole_frames(batch.lengths * rng.uniform(*self.keep, len(batch)))
        real = within(batch.lengths)  # (B, T)
        place = np.where(real, rng.random(real.shape), 2).argsort(axis=1).argsort(axis=1)
        kept_first = (place >= lengths[:, None]).argsort(axis=1, kind="stable")
        return Timeline(kept_first[:, : lengths.max()], lengths)


@TRANSFORMS.register("time_mask")
class TimeMask(TimeTransform):
    """Mask up to `frames` consecutive frames, and never more than half of the clip."""

    frames: NonNegativeInt = 20
    share: Range[Probability] | None = None
    """If set, the share of the clip to mask is drawn from this range, and `frames` is ignored."""

    def timeline(self, batch: Batch, rng: np.random.Generator) -> Timeline:
        if self.share is None:
            width = rng.integers(0, _at_most_half(self.frames, batch), endpoint=True)[:, None]
        else:
            frames = (batch.lengths * rng.uniform(*self.share, len(batch))).astype(np.int64)
            width = _at_most_half(frames, batch)[:, None]
        start = rng.integers(0, batch.lengths[:, None] - width, endpoint=True)
        frame = np.arange(batch.lengths.max())
        masked = (frame >= start) & (frame < start + width)
        return Timeline(np.where(masked, np.nan, frame), batch.lengths)


@TRANSFORMS.register("time_crop")
class TimeCrop(TimeTransform):
    """Keep a random span of the clip. With `keep` above 1, pad it with blank frames instead."""

    keep: Range[PositiveFloat] = (0.8, 1.0)
    """The share of frames to keep is drawn from this range."""

    def timeline(self, batch: Batch, rng: np.random.Generator) -> Timeline:
        lengths = _whole_frames(batch.lengths * rng.uniform(*self.keep, len(batch)))
        spare = batch.lengths - lengths
        start = rng.integers(spare.clip(max=0), spare.clip(min=0), endpoint=True)
        return Timeline.stretching(lengths, lengths, start)


@TRANSFORMS.register("time_shift")
class TimeShift(TimeTransform):
    """Start earlier or later by up to `frames`, and at most half of the clip."""

    frames: NonNegativeInt = 10

    def timeline(self, batch: Batch, rng: np.random.Generator) -> Timeline:
        limit = _at_most_half(self.frames, batch)
        shift = rng.integers(-limit, limit, endpoint=True)
        return Timeline(np.arange(batch.lengths.max()) - shift[:, None], batch.lengths)


@TRANSFORMS.register("time_warp")
class TimeWarp(TimeTransform):
    """Vary the speed smoothly, with standard deviation `sigma` at each knot, between fixed ends."""

    sigma: NonNegativeFloat = 0.2
    knots: Annotated[int, Field(ge=2)] = 4
    """A speed is drawn at this many evenly spaced points in time."""

    def timeline(self, batch: Batch, rng: np.random.Generator) -> Timeline:
        speeds = rng.normal(1, self.sigma, (len(batch), self.knots)).clip(min=0.1)
        last, frame = batch.lengths[:, None] - 1, np.arange(batch.lengths.max())
        knot = (frame / last.clip(min=1)).clip(max=1) * (self.knots - 1)
        # With the clips' knots end to end, one interpolation serves them all.
        knot += self.knots * np.arange(len(batch))[:, None]
        speed = np.interp(knot, np.arange(speeds.size), speeds.ravel())  # (B, knots) -> (B, T)
        elapsed = speed.cumsum(axis=1) - speed[:, :1]
        total = np.take_along_axis(elapsed, last, axis=1)
        return Timeline(elapsed / np.where(total > 0, total, 1) * last, batch.lengths)


@TRANSFORMS.register("zero_pad")
class ZeroPad(TimeTransform):
    """Lengthen the clip to `frames` with blank frames, so that a resize no longer stretches it."""

    frames: PositiveInt = 128

    def timeline(self, batch: Batch, rng: np.random.Generator) -> Timeline:
        lengths = batch.lengths.clip(min=self.frames)
        return Timeline(np.tile(np.arange(lengths.max()), (len(batch), 1)), lengths)


def _whole_frames(lengths: np.ndarray) -> np.ndarray:
    return np.rint(lengths).astype(np.int64).clip(min=1)


def _at_most_half(frames: int | np.ndarray, batch: Batch) -> np.ndarray:
    return np.minimum(frames, batch.recorded.sum(axis=1) // 2)
