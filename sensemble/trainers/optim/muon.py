"""Muon (Jordan et al., 2024): steps along the orthogonalised momentum of each weight matrix.

torch's own takes only two-axis tensors, one at a time and in bf16, which most CPUs emulate.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 4
_NARROWEST = 32


class Muon(torch.optim.AdamW):
    """Wide matrices take Muon's step, at the size of AdamW's. The rest take AdamW's itself."""

    def __init__(self, groups: list[dict[str, Any]], lr: float) -> None:
        super().__init__(groups, lr, fused=True)
        self._alike: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for weights in groups[0]["params"]:
            if min(len(weights), weights[0].numel()) >= _NARROWEST:
                self._alike[weights.shape].append(weights)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate, decay = self.param_groups[0]["lr"], self.param_groups[0]["weight_decay"]
        for alike in self._alike.values():
            gradients = torch.stack(
                [torch.zeros_like(its) if its.grad is None else its.grad for its in alike]
            ).flatten(2)
            state = self.state[alike[0]]
            momentum = state.setdefault("momentum", torch.zeros_like(gradients))
            momentum.lerp_(gradients, 1 - _MOMENTUM)
            steps = _orthogonalised(gradients.lerp_(momentum, _MOMENTUM))
            size = 0.2 * max(steps.shape[1:]) ** 0.5
            scaled = (steps * (rate * size)).view(len(alike), *alike[0].shape)
            torch._foreach_mul_(alike, 1 - rate * decay)
            torch._foreach_sub_(alike, list(scaled))
            for weights in alike:
                weights.grad = None
        super().step()


def _orthogonalised(matrices: Tensor) -> Tensor:
    """With singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT.contiguous()
    a, b, c = _NEWTON_SCHULZ
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(_ITERATIONS):
        square = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(square, square, square, beta=b, alpha=c), x, beta=a)
    return x
