"""`sensor-branches` has a convolutional branch for each sensor, then a GRU or a transformer."""

import math
from typing import Annotated, Literal, Self

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn

from ...data.sensors import Sensor
from ..batch import Batch
from .base import MODELS, Encoded, Inputs, Model
from .layers import (
    BatchNorm,
    Conv,
    DropPath,
    DropRate,
    EncoderLayer,
    Padding,
    ready_for_stride,
    require_whole_heads,
)
from .recurrent import run_recurrent


@MODELS.register("sensor-branches")
class SensorBranches(Model):
    """A sensor's branch also reads the features derived from it."""

    replayable = True
    branch_width: PositiveInt = 32
    """Channels of each branch."""
    blocks: PositiveInt = 2
    """In each branch."""
    block: Literal["se", "mbconv"] = "se"
    """A full convolution, or EfficientNet's depthwise one. Both end in squeeze-and-excitation."""
    kernels: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (5,)
    """Several sizes run side by side and are added."""
    stride: PositiveInt = 2
    """Frames to a step."""
    grid: Literal["2d", "3d"] = "2d"
    """Whether the convolution over a grid also spans three frames."""
    symmetric: bool = False
    """Read a quaternion as f(q) + f(−q). Leave quaternions unstandardised for that."""
    mixer: Literal["gru", "transformer"] = "gru"
    """What reads the joined branches over time."""
    width: PositiveInt = 64
    """Of the mixer."""
    depth: PositiveInt = 1
    """The mixer's layers."""
    heads: PositiveInt = 4
    """Of a transformer's attention. They must divide the width."""
    drop_path: DropRate = 0.0
    """The chance that a clip skips a block, in training."""

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if self.mixer == "transformer":
            require_whole_heads(self.width, self.heads)
        return self

    def can_replay(self, padded: bool) -> bool:
        """A recurrent layer takes the lengths of padded clips from the host."""
        return super().can_replay(padded) and not (padded and self.mixer == "gru")

    def build(self, inputs: Inputs, fresh: bool) -> nn.Module:
        by_source: dict[str, list[Sensor]] = {}
        for sensor in inputs.sensors:
            by_source.setdefault(sensor.recorded.name, []).append(sensor)
        return _Network(self, list(by_source.values()))


class _Network(nn.Module):
    def __init__(self, options: SensorBranches, groups: list[list[Sensor]]) -> None:
        super().__init__()
        width, self._stride = options.width, options.stride
        self.branches = nn.ModuleList(_Branch(options, sensors) for sensors in groups)
        self.join = nn.Linear(options.branch_width * len(groups), width)
        self.gru, self.layers = None, nn.ModuleList()
        if options.mixer == "gru":
            self.gru = nn.GRU(width, width, options.depth, batch_first=True, bidirectional=True)
        else:
            self.layers.extend(
                EncoderLayer(width, options.heads, 2, 0) for _ in range(options.depth)
            )

    def forward(self, batch: Batch) -> Encoded:
        batch = ready_for_stride(batch, self._stride)
        frames = Padding.of(batch)
        steps = frames.strided(self._stride)
        x = self.join(torch.cat([branch(batch, frames, steps) for branch in self.branches], dim=2))
        if self.gru is not None:
            x = run_recurrent(self.gru, x, steps)
        for layer in self.layers:
            x = layer(x, steps)
        return Encoded(x, self._stride)


class _Branch(nn.Module):
    def __init__(self, options: SensorBranches, sensors: list[Sensor]) -> None:
        super().__init__()
        self._names, width = [sensor.name for sensor in sensors], options.branch_width
        readers = [_reader(options, sensor) for sensor in sensors]
        self.readers = nn.ModuleList(reader for reader, _ in readers)
        channels = sum(count for _, count in readers)
        self.stem = Conv(channels, width, 2 * options.stride - 1, stride=options.stride)
        self.norm = BatchNorm(width)
        self.blocks = nn.ModuleList(_Block(options) for _ in range(options.blocks))

    def forward(self, batch: Batch, frames: Padding, steps: Padding) -> Tensor:
        parts = zip(self.readers, self._names, strict=True)
        x = torch.cat([reader(batch.sensors[name]) for reader, name in parts], dim=2)
        x = F.silu(self.norm(self.stem(x, frames), steps))
        for block in self.blocks:
            x = block(x, steps)
        return x


def _reader(options: SensorBranches, sensor: Sensor) -> tuple[nn.Module, int]:
    """What turns the sensor's frames into channels, and how many."""
    width = options.branch_width
    if sensor.kind == "grid":
        return _GridCnn(sensor, width, frames=3 if options.grid == "3d" else 1), width
    if sensor.kind == "quaternion" and options.symmetric:
        return _Symmetric(4, width), width
    return nn.Flatten(2), math.prod(sensor.shape)


class _Symmetric(nn.Linear):
    def forward(self, q: Tensor) -> Tensor:
        return F.silu(super().forward(q)) + F.silu(super().forward(-q))


class _GridCnn(nn.Module):
    def __init__(self, sensor: Sensor, width: int, frames: int) -> None:
        super().__init__()
        grids, rows, columns = sensor.shape
        # Only the first layer spans time, so the padding that it sees is still 0.
        self.layers = nn.Sequential(
            nn.Conv3d(grids, 16, (frames, 3, 3), (1, 2, 2), (frames // 2, 1, 1)),
            nn.SiLU(),
            nn.Conv3d(16, 32, (1, 3, 3), (1, 2, 2), (0, 1, 1)),
            nn.SiLU(),
        )
        self.project = nn.Linear(32 * math.ceil(rows / 4) * math.ceil(columns / 4), width)

    def forward(self, grids: Tensor) -> Tensor:
        return self.project(self.layers(grids.transpose(1, 2)).transpose(1, 2).flatten(2))


class _Block(nn.Module):
    def __init__(self, options: SensorBranches) -> None:
        super().__init__()
        width, depthwise = options.branch_width, options.block == "mbconv"
        inner = 2 * width if depthwise else width
        self.expand = nn.Sequential(*[nn.Linear(width, inner), nn.SiLU()] * depthwise)
        self.convs = nn.ModuleList(
            Conv(inner, inner, kernel, depthwise=depthwise) for kernel in options.kernels
        )
        self.norm = BatchNorm(inner)
        squeezed = max(inner // 4, 1)
        self.excite = nn.Sequential(
            nn.Linear(inner, squeezed), nn.SiLU(), nn.Linear(squeezed, inner), nn.Sigmoid()
        )
        self.project = nn.Linear(inner, width) if depthwise else nn.Identity()
        self.drop = DropPath(options.drop_path)

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        y = self.expand(x)
        y = F.silu(self.norm(sum(conv(y, padding) for conv in self.convs), padding))
        y = y * self.excite(padding.mean(y))[:, None]
        return x + self.drop(self.project(y))
