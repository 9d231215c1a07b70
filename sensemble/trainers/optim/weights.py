"""EMA, Lookahead and adversarial weight perturbation change weights outside the optimiser."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from ...core.options import Options

_Network = TypeVar("_Network", bound=nn.Module)


class MovingAverage(Generic[_Network]):
    """This keeps an exponential moving average (EMA) of a network, or at decay 0 the network."""

    def __init__(self, network: _Network, decay: float) -> None:
        self.network = copy.deepcopy(network) if decay else network
        for layer in self.network.modules():
            if isinstance(layer, nn.RNNBase):
                layer.flatten_parameters()  # copying leaves the weights non-contiguous
        self._decay, self._averaged, self._live = decay, _state(self.network), _state(network)

    @torch.no_grad()
    def update(self, step: int) -> None:
        """Move the average towards the network's current weights."""
        if self._decay:
            # At its full decay from the start, a short run would end near its random weights.
            decay = min(self._decay, (1 + step) / (10 + step))
            torch._foreach_lerp_(self._averaged, self._live, 1 - decay)


class Lookahead:
    """Lookahead keeps slow weights, which move halfway to the fast ones every `period` steps."""

    def __init__(self, network: nn.Module, period: int | None) -> None:
        self._period, self._fast = period, list[Tensor](network.parameters())
        self.slow = [weights.detach().clone() for weights in self._fast] if period else []

    @torch.no_grad()
    def update(self, step: int) -> None:
        """At the end of a period, update the slow weights and reset the network to them."""
        if self._period and (step + 1) % self._period == 0:
            torch._foreach_lerp_(self.slow, self._fast, 0.5)
            torch._foreach_copy_(self._fast, self.slow)


class Perturbation(Options):
    """Adversarial weight perturbation (AWP) takes the gradient at nearby weights that do worse."""

    step: NonNegativeFloat = 0.05
    """Each weight tensor moves this far along its normalised gradient."""
    after: NonNegativeFloat = 0.0
    """The perturbation starts after this many epochs."""

    @contextmanager
    def perturbed(self, network: nn.Module) -> Iterator[None]:
        """Perturb the weights along their gradients, and clear the gradients.

        On exit, restore the weights and buffers but keep the gradients computed meanwhile.
        """
        state = _state(network)
        with torch.no_grad():
            saved = torch._foreach_mul(state, 1)
            moved: list[Tensor] = [p for p in network.parameters() if p.grad is not None]
            gradients = [weights.grad for weights in moved if weights.grad is not None]
            norms = torch._foreach_add(torch._foreach_norm(gradients), 1e-12)
            torch._foreach_add_(moved, torch._foreach_div(gradients, norms), alpha=self.step)
        network.zero_grad()
        yield
        with torch.no_grad():
            torch._foreach_copy_(state, saved)


def _state(network: nn.Module) -> list[Tensor]:
    """Return the parameters and the floating-point buffers, such as batch norm's statistics."""
    buffers = [values for values in network.buffers() if values.is_floating_point()]
    return [*network.parameters(), *buffers]
