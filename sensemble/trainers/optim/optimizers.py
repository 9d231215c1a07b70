"""This module builds the optimiser, and computes its learning-rate schedule."""

import math
import warnings
from fnmatch import fnmatchcase
from typing import Any, Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import nn

from ...core.options import Options
from .muon import Muon


class Optimizer(Options):
    """These options set the optimiser, gradient clipping and the learning-rate schedule."""

    algorithm: Literal["adamw", "adam", "radam", "muon"] = "adamw"
    """`muon` updates wide matrices by their orthogonalised momentum, and the rest as `adamw`."""
    lr: PositiveFloat = 1e-3
    """This is the peak learning rate."""
    weight_decay: NonNegativeFloat = 0.05
    """Weight decay skips biases, norms and whatever a backbone's `no_weight_decay()` names."""
    lookahead: PositiveInt | None = None
    """Lookahead moves the weights halfway back, once in this many steps."""
    clip: PositiveFloat | None = 1.0
    """The gradient's norm is clipped to this value."""
    warmup_epochs: NonNegativeFloat = 1.0
    """The rate rises linearly this long (at most a third of the run), then falls on a cosine."""

    def build(self, network: nn.Module, recordable: bool = False) -> torch.optim.Optimizer:
        """Return the network's optimiser. With `recordable`, a CUDA graph can capture its step."""
        parameters, exempt = list(network.parameters()), _exempt_from_decay(network)
        groups: list[dict[str, Any]] = [
            {
                "params": [p for p in parameters if p not in exempt],
                "weight_decay": self.weight_decay,
            },
            {"params": [p for p in parameters if p in exempt], "weight_decay": 0.0},
        ]
        if recordable:  # a replayed step reads its rate and its step count from the device
            device = parameters[0].device
            on_device = {"lr": torch.tensor(self.lr, device=device), "capturable": True}
            groups = [group | on_device for group in groups]
            warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
        if self.algorithm == "muon":
            return Muon(groups, self.lr)
        if self.algorithm == "radam":
            return torch.optim.RAdam(groups, self.lr, decoupled_weight_decay=True, foreach=True)
        adam = torch.optim.AdamW if self.algorithm == "adamw" else torch.optim.Adam
        return adam(groups, self.lr, fused=True)

    def clip_gradients(self, parameters: list[nn.Parameter]) -> None:
        """Scale the gradients in place, so that their total norm is at most `clip`."""
        if self.clip is not None:
            gradients = [tensor.grad for tensor in parameters if tensor.grad is not None]
            # Permute channels-last gradients into memory order, or the norm would copy them.
            stored = [
                tensor.permute(0, 2, 3, 1)
                if tensor.ndim == 4 and not tensor.is_contiguous()
                else tensor
                for tensor in gradients
            ]
            norm = nn.utils.get_total_norm(stored, foreach=True)
            nn.utils.clip_grads_with_norm_(parameters, self.clip, norm, foreach=True)

    def rate(self, step: int, steps_per_epoch: int, epochs: int) -> float:
        """Return the learning rate at a step: a linear warm-up, then a cosine decay to 0."""
        steps = steps_per_epoch * epochs
        warmup = int(min(self.warmup_epochs * steps_per_epoch, steps / 3))
        if step < warmup:
            return self.lr * (step + 1) / warmup
        return self.lr * (1 + math.cos(math.pi * (step - warmup) / (steps - warmup))) / 2


def _exempt_from_decay(network: nn.Module) -> set[nn.Parameter]:
    """Return the 1-D parameters, and those named by timm's `no_weight_decay()` convention."""
    exempt = {weights for weights in network.parameters() if weights.ndim <= 1}
    for module in network.modules():
        for pattern in getattr(module, "no_weight_decay", tuple)():
            named = module.named_parameters()
            exempt |= {weights for name, weights in named if fnmatchcase(name, pattern)}
    return exempt
