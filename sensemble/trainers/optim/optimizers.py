"""The optimiser and its learning-rate schedule."""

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
    algorithm: Literal["adamw", "adam", "radam", "muon"] = "adamw"
    """`muon` steps wide matrices along their orthogonalised momentum, and the rest as `adamw`."""
    lr: PositiveFloat = 1e-3
    """The learning rate at its peak."""
    weight_decay: NonNegativeFloat = 0.05
    """Biases, norms and a backbone's `no_weight_decay()` are exempt."""
    lookahead: PositiveInt | None = None
    """After every so many steps, go back half of the way that they went."""
    clip: PositiveFloat | None = 1.0
    """The largest norm of the gradient."""
    warmup_epochs: NonNegativeFloat = 1.0
    """A linear rise, for at most a third of the run. A cosine then falls to 0."""

    def build(self, network: nn.Module, recordable: bool = False) -> torch.optim.Optimizer:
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
        if self.clip is not None:
            gradients = [its.grad for its in parameters if its.grad is not None]
            # In the order of their memory: the norm of a channels-last tensor would copy it first.
            stored = [
                its.permute(0, 2, 3, 1) if its.ndim == 4 and not its.is_contiguous() else its
                for its in gradients
            ]
            norm = nn.utils.get_total_norm(stored, foreach=True)
            nn.utils.clip_grads_with_norm_(parameters, self.clip, norm, foreach=True)

    def rate(self, step: int, steps_per_epoch: int, epochs: int) -> float:
        steps = steps_per_epoch * epochs
        warmup = int(min(self.warmup_epochs * steps_per_epoch, steps / 3))
        if step < warmup:
            return self.lr * (step + 1) / warmup
        return self.lr * (1 + math.cos(math.pi * (step - warmup) / (steps - warmup))) / 2


def _exempt_from_decay(network: nn.Module) -> set[nn.Parameter]:
    """Vectors, and what a module names in timm's way, such as a ViT's position embedding."""
    exempt = {weights for weights in network.parameters() if weights.ndim <= 1}
    for module in network.modules():
        for pattern in getattr(module, "no_weight_decay", tuple)():
            named = module.named_parameters()
            exempt |= {weights for name, weights in named if fnmatchcase(name, pattern)}
    return exempt
