"""A frozen model learns no features. A solver fits a ridge regression or trees on fixed ones."""

import math
from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from ..batch import Batch
from ..optim.forest import Forest, ForestSolver
from ..optim.ridge import RidgeSolver
from ..solver import Solver
from .base import Inputs, Model

_FRAMES_AT_ONCE = 4096
"""With more, the responses of a bank of kernels would leave a CPU's cache."""
_MOST_MIXED = 16


class FixedFeatures(nn.Module):
    """Maps a batch to (B, F) features, by settings that are drawn and never trained."""

    def draw(self, batch: Batch) -> None:
        """Draw whatever depends on the data from these training clips."""

    @abstractmethod
    def features(self, batch: Batch) -> Tensor:
        """Compute the features of a few clips."""

    def forward(self, batch: Batch) -> Tensor:
        if batch.is_traced or batch.device.type != "cpu":
            return self.features(batch)
        step = math.ceil(_FRAMES_AT_ONCE / batch.frames)
        parts = (batch.select(slice(at, at + step)) for at in range(0, len(batch), step))
        return torch.cat([self.features(part) for part in parts])


class FrozenModel(Model):
    """A family of this kind builds its features in `build_features`."""

    has_embedding = False
    clips_to_draw_from: ClassVar[int] = 64
    classifier: Literal["ridge", "trees"] = "ridge"
    """What is fitted on the features: a ridge regression, or extremely randomised trees."""

    @abstractmethod
    def build_features(self, inputs: Inputs) -> FixedFeatures:
        """Build the module that the classifier reads."""

    def build(self, inputs: Inputs, fresh: bool) -> nn.Module:
        features = self.build_features(inputs)
        return features if self.classifier == "ridge" else Forest(features, inputs.classes)

    def build_solver(self) -> Solver:
        solver = RidgeSolver if self.classifier == "ridge" else ForestSolver
        return solver(lambda features, batch: features.draw(batch), self.clips_to_draw_from)


class DilatedModel(FrozenModel):
    """A family of this kind slides a few taps over each clip, spread out by several dilations."""

    dilations: PositiveInt = 5
    """From 1 up to the one whose kernels cover `span`."""
    span: PositiveInt | None = None
    """The frames that the widest kernels cover. By default, the length of the median clip."""
    places: PositiveInt | None = None
    """To save time, a wide kernel skips frames, but still visits this many places of `span`."""

    def dilations_and_strides(self, taps: int, inputs: Inputs) -> list[tuple[int, int]]:
        """List each dilation with the step that its kernels move by: at most half of it."""
        span = self.span or inputs.frames or 64
        dilations = np.geomspace(1, max(1, span / (taps - 1)), self.dilations).tolist()
        longest = span // (self.places or span)
        return [(each, max(1, min(each // 2, longest))) for each in map(round, dilations)]


def visited(frames: int, stride: int, device: torch.device) -> Tensor:
    """List the frames that a kernel is centred on. With a stride, the last may be past the end."""
    count = frames if stride == 1 else frames // stride + 2  # a trace cannot allow for a count of 1
    return stride * torch.arange(count, device=device)


def random_mixes(channels: int, count: int) -> Tensor:
    """Draw (channels, count) unit vectors, most of which read only a few channels."""
    counts = (min(channels, _MOST_MIXED) + 1) ** torch.rand(count)
    mix = torch.randn(channels, count)
    mix *= torch.rand(channels, count).argsort(dim=0) < counts.long()
    return nn.functional.normalize(mix, dim=0)
