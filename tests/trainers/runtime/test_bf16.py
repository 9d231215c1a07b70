import copy
from itertools import product

import pytest
import torch
from torch import nn

from sensemble.trainers.runtime.backbone_tuning import tune
from sensemble.trainers.runtime.bf16 import SOUND_FORMS, suits_bf16
from sensemble.trainers.runtime.machine import ResourceEstimate
from tests.trainers.fitting import recipe_with

WHOLE = {"model.drop_stages": 0}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"features.resize": [32, 32]}, True),
        (WHOLE | {"features.resize": [16, 64]}, True),
        (WHOLE | {"features.resize": [64, 16]}, False),
        (WHOLE | {"features.resize": [64, 64], "model.options": {"output_stride": 8}}, False),
        (WHOLE | {"model.backbone": "test_vit", "features.resize": [16, 32]}, True),
        (WHOLE | {"model.backbone": "test_vit", "features.resize": [32, 16]}, False),
        ({"model.backbone": "test_efficientnet"}, False),
        ({"model": {"kind": "conv1d"}}, False),
        ({"model": {"kind": "lstm"}}, False),
    ],
)
def test_a_cpu_takes_bf16_only_for_dense_pictures_of_sound_shapes(small, changes, expected):
    assert ResourceEstimate.of(recipe_with(changes), small).suits_cpu_bf16 == expected


@pytest.mark.parametrize("form", SOUND_FORMS)
def test_convolutions_that_suit_bf16_are_right_in_it(form):
    torch.manual_seed(0)
    kernel, stride, padding = form
    for channels, rows, columns in product([3, 16, 48], [1, 4, 17], [1, 2, 5]):
        layer = nn.Conv2d(channels, 32, *form, bias=False)
        if not suits_bf16(layer, columns):
            continue
        size = [(side - 1) * stride + kernel - 2 * padding for side in (rows, columns)]
        x, upstream = torch.randn(4, channels, *size), torch.randn(4, 32, rows, columns)
        exact = with_gradients(copy.deepcopy(layer).double(), x.double(), upstream)
        halved = with_gradients(layer, x.clone(memory_format=tune(layer)), upstream)
        for actual, right in zip(halved, exact, strict=True):
            assert (actual - right).abs().max() < 0.03 * right.abs().max(), x.shape


def with_gradients(layer, x, upstream):
    # oneDNN's faults read memory that they never wrote, so leave NaNs about for them to find.
    litter = [torch.full((2**power,), torch.nan, dtype=torch.bfloat16) for power in range(6, 20)]
    del litter
    with torch.autocast("cpu", torch.bfloat16):
        y = layer(x.requires_grad_())
    return y, *torch.autograd.grad(y, (x, layer.weight), upstream.to(y.dtype))
