"""These features read any signal over time."""

import math
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from ...data.sensors import Selectors, Sensor
from ..batch import Batch
from ..scan import Tensors, scan
from .base import FEATURES, Feature
from .gaps import delayed, filled_backward, filled_forward


@FEATURES.register("fill_gaps")
class FillGaps(Feature):
    """Repeat the last value through each gap, and the first value before it was known."""

    in_place = True
    rest: float | None = None
    """For a channel that has no value at all. None leaves it missing."""

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        filled = filled_backward(filled_forward(values))
        return filled if self.rest is None else filled.nan_to_num(self.rest)


@FEATURES.register("kalman")
class Kalman(Feature):
    """Smooth each channel as a random walk seen through noise. Gaps stay gaps."""

    in_place = True
    of: Selectors = ("vector",)
    agility: PositiveFloat = 1.0
    """The variance of the walk's steps, over that of the noise."""

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        agility = self.agility

        def filtered(state: Tensors, frame: Tensors) -> Tensors:
            (mean, variance), (seen,) = state, frame
            variance, known = variance + agility, ~seen.isnan()
            gain = variance / (variance + 1)
            return mean.lerp(seen, gain).where(known, mean), gain.where(known, variance)

        def smoothed(later: Tensors, frame: Tensors) -> Tensors:
            mean, share = frame
            return (mean.lerp(later[0], share),)

        start = torch.zeros_like(values[:, 0]), torch.full_like(values[:, 0], 1e9)
        means, variances = scan(filtered, start, (values,))  # (B, T, ...)
        shares = variances / (variances + agility)
        (result,) = scan(smoothed, (means[:, -1].clone(),), (means, shares), reverse=True)
        return result.masked_fill(values.isnan(), math.nan)


@FEATURES.register("present")
class Present(Feature):
    """Mark the frames where the sensor recorded anything, so that a gap differs from a mean."""

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        return (~values.isnan()).flatten(2).any(dim=2, keepdim=True).float()


@FEATURES.register("duration")
class Duration(Feature):
    """Give every frame the logarithm of the clip's length, which resampling would hide."""

    within: tuple[PositiveInt, PositiveInt] | None = None
    """Other lengths count as the nearer of these. By default they hold 98% of the data's clips."""

    def sources(self, batch: Batch) -> list[Sensor]:
        return super().sources(batch)[:1]

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        assert batch.durations is not None
        lengths = batch.tensor(batch.durations.clamp(*self.within or (1, None)))
        return lengths.float().log()[:, None, None].expand(-1, values.shape[1], 1)


@FEATURES.register("difference")
class FrameDifference(Feature):
    """Compute the change over the next so many frames."""

    lags: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (1,)
    """One difference for each of these numbers of frames."""

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        return torch.cat([delayed(values, -lag) - values for lag in self.lags], dim=2)


@FEATURES.register("high_pass")
class HighPass(Feature):
    """Subtract the mean of the `frames` to either side."""

    of: Selectors = ("vector",)
    frames: PositiveInt = 5

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        return values.flatten(2) - _windows(values, 2 * self.frames + 1).nanmean(dim=3)


@FEATURES.register("spectrogram")
class Spectrogram(Feature):
    """Compute each channel's log amplitude at `frames` / 2 frequencies, around each frame."""

    of: Selectors = ("acceleration",)
    frames: Annotated[int, Field(ge=2)] = 8

    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        windows = _windows(values, self.frames)
        centred = (windows - windows.nanmean(dim=3, keepdim=True)).nan_to_num(0.0)
        taper = torch.hann_window(self.frames, device=values.device)
        amplitude = torch.fft.rfft(centred * taper)[..., 1:].abs().log1p()
        return amplitude.masked_fill(values.flatten(2).isnan()[..., None], math.nan)


def _windows(values: Tensor, frames: int) -> Tensor:
    """Take the window around each frame: (B, T, ...) -> (B, T, C, frames)."""
    padded = F.pad(values.flatten(2), (0, 0, frames // 2, (frames - 1) // 2), value=math.nan)
    if torch.compiler.is_exporting():  # a trace of `unfold` refuses clips shorter than the window
        return padded[:, torch.arange(values.shape[1])[:, None] + torch.arange(frames)].mT
    return padded.unfold(1, frames, 1)
