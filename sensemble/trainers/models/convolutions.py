"""Running an image network's convolutions in the way that is fastest, with the same weights."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_FEW_PIXELS = 16


def fastest_safe_layout(network: nn.Module) -> torch.memory_format:
    """Channels-last, unless the network has a strided 1 × 1 convolution on few channels.

    There, as in MobileOne, oneDNN's backward pass writes past its buffer and crashes or gives wrong
    gradients: https://github.com/uxlfoundation/oneDNN/issues/6035
    """
    unsafe = any(
        isinstance(layer, nn.Conv2d)
        and layer.kernel_size == (1, 1)
        and layer.stride != (1, 1)
        and layer.in_channels // layer.groups < 16
        for layer in network.modules()
    )
    return torch.contiguous_format if unsafe else torch.channels_last


def speed_up_small_maps(network: nn.Module) -> None:
    for layer in network.modules():
        if (
            type(layer) is nn.Conv2d
            and (layer.kernel_size, layer.padding, layer.dilation) == ((3, 3), (1, 1), (1, 1))
            and (layer.groups, layer.padding_mode) == (1, "zeros")
        ):
            layer.__class__ = _SmallMapConv


class _SmallMapConv(nn.Conv2d):
    """One matrix product where few pixels come out, as in the last stages on a small picture.

    There oneDNN spends more time rearranging the weights than multiplying by them.
    """

    def forward(self, x: Tensor) -> Tensor:
        clips, _, height, width = x.shape
        rows, columns = -(-height // self.stride[0]), -(-width // self.stride[1])
        if not x.is_cpu or rows * columns > _FEW_PIXELS:
            return super().forward(x)
        pixels = F.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1)).flatten(1, 2)
        patches = pixels.index_select(1, _patches(height, width, self.stride))
        kernels = self.weight.permute(0, 2, 3, 1).flatten(1)
        products = F.linear(patches.view(clips * rows * columns, -1), kernels, self.bias)
        return products.view(clips, rows, columns, -1).permute(0, 3, 1, 2)


@cache
def _patches(height: int, width: int, stride: tuple[int, ...]) -> Tensor:
    """The numbers of a padded picture's pixels, patch after patch."""
    numbers = torch.arange((height + 2) * (width + 2)).view(height + 2, width + 2)
    return numbers.unfold(0, 3, stride[0]).unfold(1, 3, stride[1]).flatten()
