"""These layers compute what `nn.Conv2d` does, faster where oneDNN is slow on a CPU.

Shapes: B images of C channels and H × W pixels, and O output channels.
"""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Winograd's F(4, 3), from Lavin and Gray (2016): Y = Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A.
_B = torch.tensor([
    [4.0, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
])  # fmt: skip
_G = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_A = torch.tensor([
    [1.0, 1, 1, 1, 1, 0],
    [0, 1, -1, 2, -2, 0],
    [0, 1, 1, 4, 4, 0],
    [0, 1, -1, 8, -8, 1],
])  # fmt: skip
_TILES_IN, _KERNELS_IN, _TILES_OUT = (torch.kron(matrix, matrix) for matrix in (_B, _G, _A))

_FEW_PIXELS = 16
_WINOGRAD_CHANNELS = 64
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"


def _is_cpu_bf16(x: Tensor) -> bool:
    return x.is_cpu and torch.is_autocast_enabled("cpu")


def _favours_products(x: Tensor) -> bool:
    """Return whether fp32 matrix products beat oneDNN here, which they do not with AVX-512."""
    return x.is_cpu and not _HAS_AVX512 and not _is_cpu_bf16(x)


class Pointwise(nn.Conv2d):
    """This 1 × 1 convolution runs as a matrix product."""

    def forward(self, x: Tensor) -> Tensor:
        if not _favours_products(x):
            return super().forward(x)
        # (B, C, H, W) -> (B, H, W, C) -> (B, H, W, O) -> (B, O, H, W)
        return F.linear(x.permute(0, 2, 3, 1), self.weight.flatten(1), self.bias).permute(
            0, 3, 1, 2
        )


class ThreeByThree(nn.Conv2d):
    """This 3 × 3 convolution has a padding of 1 and no bias, and picks its method by input size."""

    def forward(self, x: Tensor) -> Tensor:
        if torch.compiler.is_exporting():  # the choices below depend on the number of clips
            return super().forward(x)
        _, channels, height, width = x.shape
        rows, columns = -(-height // self.stride[0]), -(-width // self.stride[1])
        has_tiles = self.stride == (1, 1) and height % 4 == width % 4 == 0
        tiles = len(x) * height * width // 16  # with few, transforming the kernels costs too much
        suits_winograd = has_tiles and 8 * tiles >= channels >= _WINOGRAD_CHANNELS
        # Winograd's method rounds more coarsely, so predictions do not use it.
        if suits_winograd and self.training and _favours_products(x):
            return self._winograd(x)
        if rows * columns <= _FEW_PIXELS and (_favours_products(x) or _is_cpu_bf16(x)):
            return self._patch_by_patch(x, rows, columns)
        return super().forward(x)

    def _patch_by_patch(self, x: Tensor, rows: int, columns: int) -> Tensor:
        """For few pixels, oneDNN spends longer rearranging the weights than multiplying by them."""
        pixels = F.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1)).flatten(1, 2)
        # (B, padded pixels, C) -> (B, rows * columns * 9, C)
        patches = pixels.index_select(1, _windows(*x.shape[2:], 3, self.stride).flatten())
        kernels = self.weight.permute(0, 2, 3, 1).flatten(1)  # (O, 9 * C)
        products = F.linear(patches.view(len(x) * rows * columns, -1), kernels)
        return products.view(len(x), rows, columns, -1).permute(0, 3, 1, 2)

    def _winograd(self, x: Tensor) -> Tensor:
        """Each 4 × 4 tile of the result takes 36 products for each pair of channels, not 144."""
        clips, channels, height, width = x.shape
        pixels = F.pad(x.permute(2, 3, 0, 1), (0, 0, 0, 0, 1, 1, 1, 1)).reshape(
            -1, clips * channels
        )
        # (padded pixels, B * C) -> (36, tiles * B, C)
        tiles = pixels.index_select(0, _windows(height, width, 6, (4, 4)).T.flatten())
        tiles = (_TILES_IN.to(x.dtype) @ tiles.view(36, -1)).view(36, -1, channels)
        kernels = _KERNELS_IN.to(x.dtype) @ self.weight.permute(2, 3, 1, 0).reshape(9, -1)
        products = tiles @ kernels.view(36, channels, -1)  # (36, tiles * B, O)
        y = (_TILES_OUT.to(x.dtype) @ products.flatten(1)).view(
            4, 4, height // 4, width // 4, clips, -1
        )
        # (4, 4, H / 4, W / 4, B, O) -> (B, O, H, W)
        return y.permute(4, 2, 0, 3, 1, 5).reshape(clips, height, width, -1).permute(0, 3, 1, 2)


@cache
def _windows(height: int, width: int, size: int, stride: tuple[int, ...]) -> Tensor:
    """Return the (windows, size * size) flat pixel indices into an image that is padded by 1."""
    numbers = torch.arange((height + 2) * (width + 2)).view(height + 2, width + 2)
    return numbers.unfold(0, size, stride[0]).unfold(1, size, stride[1]).reshape(-1, size * size)


class DepthwiseFive(nn.Conv2d):
    """This depthwise 5 × 5 convolution has a padding of 2, no bias and a faster backward pass."""

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu or _is_cpu_bf16(x):
            return super().forward(x)
        return _GradientInHalves.apply(x, self.weight, self.stride)


class _GradientInHalves(torch.autograd.Function):
    """oneDNN has a fast gradient only for depthwise kernels up to 3 wide, so take two of those."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, stride: tuple[int, int]) -> Tensor:
        context.save_for_backward(x, weight)
        context.stride = stride
        return F.conv2d(x, weight, None, stride, 2, 1, len(weight))

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        x, weight = context.saved_tensors

        def gradient(x: Tensor, weight: Tensor, padding: list[int], which: int) -> Tensor:
            output_mask = [number == which for number in range(3)]
            geometry = context.stride, padding, [1, 1], False, [0, 0], len(weight)
            return torch.ops.aten.convolution_backward(
                upstream, x, weight, None, *geometry, output_mask
            )[which]

        narrow = weight[..., :3].contiguous()
        left, right = (
            gradient(F.pad(x, (*edge, 2, 2)), narrow, [0, 0], 1) for edge in ((2, 0), (0, 2))
        )
        return gradient(x, weight, [2, 2], 0), torch.cat([left, right[..., 1:]], dim=3), None
