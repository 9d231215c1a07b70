"""Muon (Jordan et al., 2024) steps along the orthogonalised momentum of each weight matrix.

`torch.optim.Muon` takes only 2-D tensors, one at a time and in bf16, which most CPUs emulate.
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
    """This optimiser gives wide matrices Muon's update at AdamW's scale, and the rest AdamW's."""

    def __init__(self, groups: list[dict[str, Any]], lr: float) -> None:
        super().__init__(groups, lr, fused=True)
        self._by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for weights in groups[0]["params"]:
            if min(len(weights), weights[0].numel()) >= _NARROWEST:
                self._by_shape[weights.shape].append(weights)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update the weights, with all the matrices of one shape in a single batched operation."""
        rate, decay = self.param_groups[0]["lr"], self.param_groups[0]["weight_decay"]
        for matrices in self._by_shape.values():
            gradients = torch.stack(
                [
                    torch.zeros_like(weights) if weights.grad is None else weights.grad
                    for weights in matrices
                ]
            ).flatten(2)  # (matrices, out, in, ...) -> (matrices, out, in)
            state = self.state[matrices[0]]
            momentum = state.setdefault("momentum", torch.zeros_like(gradients))
            momentum.lerp_(gradients, 1 - _MOMENTUM)
            steps = _orthogonalised(gradients.lerp_(momentum, _MOMENTUM))
            size = 0.2 * max(steps.shape[1:]) ** 0.5
            scaled = (steps * (rate * size)).view(len(matrices), *matrices[0].shape)
            torch._foreach_mul_(matrices, 1 - rate * decay)
            torch._foreach_sub_(matrices, list(scaled))
            for weights in matrices:
                weights.grad = None
        super().step()


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Bring the singular values of (N, rows, columns) matrices near 1, by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT.contiguous()
    a, b, c = _NEWTON_SCHULZ
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(_ITERATIONS):
        square = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(square, square, square, beta=b, alpha=c), x, beta=a)
    return x
