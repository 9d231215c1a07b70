"""This module speeds up an image network without changing its weights or its function."""

import torch
from torch import Tensor, nn

from .cpu_convolutions import DepthwiseFive, Pointwise, ThreeByThree


def tune(network: nn.Module) -> torch.memory_format:
    """Swap in faster layers, and return the memory format that the network's input should have."""
    from timm.models._efficientnet_blocks import SqueezeExcite

    layout = _fastest_safe_layout(network)
    for layer in network.to(memory_format=layout).modules():
        if isinstance(layer, nn.SiLU):
            layer.inplace = False  # its gradient needs its input, which would be copied first
        elif type(layer) is SqueezeExcite:
            layer.__class__ = _SqueezeExcite  # type: ignore[assignment]
        elif type(layer) is nn.Conv2d and layout == torch.channels_last:
            layer.__class__ = _fastest_kind(layer)
    return layout


def _fastest_kind(layer: nn.Conv2d) -> type[nn.Conv2d]:
    if layer.dilation != (1, 1) or layer.padding_mode != "zeros":
        return nn.Conv2d
    form = (layer.kernel_size, layer.padding, layer.groups)
    if form == ((1, 1), (0, 0), 1) and layer.stride == (1, 1):
        return Pointwise
    if form == ((3, 3), (1, 1), 1) and layer.bias is None:
        return ThreeByThree
    is_depthwise = layer.in_channels == layer.out_channels and layer.bias is None
    if form == ((5, 5), (2, 2), layer.in_channels) and is_depthwise:
        return DepthwiseFive
    return nn.Conv2d


class _SqueezeExcite(nn.Module):
    """This is timm's block with a sum for the mean, whose gradient has the wrong memory format."""

    conv_reduce: nn.Module
    act1: nn.Module
    conv_expand: nn.Module
    gate: nn.Module

    def forward(self, x: Tensor) -> Tensor:
        # (B, C, H, W) -> (B, C, 1, 1)
        # Without the dtype, autocast would write out an fp32 gradient for every pixel.
        mean = x.sum(dim=(2, 3), keepdim=True, dtype=x.dtype) / (x.shape[2] * x.shape[3])
        return x * self.gate(self.conv_expand(self.act1(self.conv_reduce(mean))))


def _fastest_safe_layout(network: nn.Module) -> torch.memory_format:
    """Choose channels-last, unless the network has a strided 1 × 1 convolution on few channels.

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
