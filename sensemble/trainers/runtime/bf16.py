"""A CPU trains a network in bf16 only where that is both faster and correct.

It is faster where the work is in full convolutions over pictures. But oneDNN's bf16 convolutions
give wrong values or gradients, or crash, for many unusual shapes, such as dilated kernels or a
stride that leaves one column: https://github.com/pytorch/pytorch/issues/169688. So only the usual
forms are let through, which a test holds against fp64.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from torch import Tensor, nn

SOUND_FORMS = ((1, 1, 0), (1, 2, 0), (3, 1, 1), (3, 2, 1), (7, 2, 3), (8, 8, 0), (16, 16, 0))
"""These (kernel, stride, padding) triples are those of a ResNet and of a ViT's patch embedding."""


def suits_bf16(layer: nn.Module, columns: int) -> bool:
    """Return whether a convolution whose output has `columns` columns is safe and fast in bf16."""
    if not isinstance(layer, nn.Conv2d) or layer.groups > 1 or layer.dilation != (1, 1):
        return False
    form = [layer.kernel_size, layer.stride, layer.padding]
    is_sound = any(form == [(size, size) for size in sound] for sound in SOUND_FORMS)
    return is_sound and (columns > 1 or layer.stride == (1, 1))


@contextmanager
def judging_convolutions(network: nn.Module) -> Iterator[list[bool]]:
    """Yield a list that records, for each convolution that runs, whether it suits bf16."""
    verdicts: list[bool] = []

    def judge(layer: nn.Module, inputs: object, output: Tensor) -> None:
        verdicts.append(suits_bf16(layer, output.shape[-1]))

    with ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, nn.modules.conv._ConvNd):
                hooks.enter_context(layer.register_forward_hook(judge))
        yield verdicts
