"""The conv-transformer as it is usually written: on padded batches, with masks.

It keeps Sensemble's depthwise convolution as a picture one pixel wide, which beats `nn.Conv1d`.
"""

import torch.nn.functional as F
from torch import Tensor, nn

from sensemble.trainers.models.layers import BatchNorm, DropPath, Padding, SelfAttention


class ConvTransformer(nn.Module):
    def __init__(self, channels: int, options: dict) -> None:
        super().__init__()
        width = options["width"]
        self.stem, self.norm = nn.Linear(channels, width, bias=False), BatchNorm(width)
        stage = [Convolution] * options["convs"] + [Attention, FeedForward]
        self.branches = nn.ModuleList(branch(options) for branch in stage * options["stages"])
        self.top, self.drop = nn.Linear(width, 2 * width), DropPath(options["drop_path"])

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        x = self.norm(self.stem(x), padding)
        for branch in self.branches:
            x = x + self.drop(branch(x, padding))
        return self.top(x)


class Convolution(nn.Module):
    def __init__(self, options: dict) -> None:
        super().__init__()
        width, inner = options["width"], options["expand"] * options["width"]
        self.expand, self.project = nn.Linear(width, inner), nn.Linear(inner, width)
        self.conv = nn.Conv2d(inner, inner, (options["kernel"], 1), groups=inner, bias=False)
        self.norm = BatchNorm(inner)
        self.channel_attention = nn.Conv1d(1, 1, 5, padding=2, bias=False)

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        y = F.pad(F.silu(self.expand(x)), (0, 0, self.conv.kernel_size[0] - 1, 0))
        y = self.conv(y[:, :, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(2)
        y = self.norm(y, padding)
        return self.project(y * self.channel_attention(padding.mean(y)[:, None]).sigmoid())


class Attention(nn.Module):
    def __init__(self, options: dict) -> None:
        super().__init__()
        self.norm = BatchNorm(options["width"])
        self.attend = SelfAttention(options["width"], options["heads"], bias=False)

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        return self.attend(self.norm(x, padding), padding)


class FeedForward(nn.Module):
    def __init__(self, options: dict) -> None:
        super().__init__()
        width, inner = options["width"], options["expand"] * options["width"]
        self.norm = BatchNorm(width)
        self.expand = nn.Linear(width, inner, bias=False)
        self.project = nn.Linear(inner, width, bias=False)

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        return self.project(F.silu(self.expand(self.norm(x, padding))))
