"""Everything that a training step changes."""

from collections.abc import Mapping

import torch
from torch import Tensor

from .classifier import Classifier
from .optim.weights import Lookahead, MovingAverage


class Learner:
    def __init__(self, model: Classifier, recordable: bool) -> None:
        self.recordable = recordable
        """Whether its optimiser's step can be part of a recording."""
        self._model, self._parameters = model, list(model.parameters())
        self._options = model.recipe.optimizer
        self._optimizer = self._options.build(model, recordable)
        self._lookahead = Lookahead(model, self._options.lookahead)
        self._average = MovingAverage(model, model.recipe.ema)
        self.result = self._average.network
        """The model to validate and to keep."""
        self.epoch_loss = self._parameters[0].new_zeros(())
        """Summed on the device, so that no step waits to read it."""

    def set_rate(self, rate: float) -> None:
        for group in self._optimizer.param_groups:
            if self.recordable:
                group["lr"].fill_(rate)
            else:
                group["lr"] = rate

    def apply_gradients(self, loss: Tensor) -> None:
        """Move the weights and clear their gradients. This part of a step can be replayed."""
        self._options.clip_gradients(self._parameters)
        self._optimizer.step()
        self._optimizer.zero_grad()
        self.epoch_loss += loss

    def update_averages(self, step: int) -> None:
        """The part that depends on the step's number, and so is never replayed."""
        self._lookahead.update(step)
        self._average.update(step)

    def state(self) -> dict[str, Tensor]:
        state = self._model.state_dict(prefix="model.") | {"loss": self.epoch_loss}
        if self.result is not self._model:
            state |= self.result.state_dict(prefix="average.")
        state |= {f"slow.{number}": its for number, its in enumerate(self._lookahead.slow)}
        for number, weights in enumerate(self._parameters):
            moments = self._optimizer.state.get(weights, {})
            state |= {f"optimizer.{number}.{name}": its for name, its in moments.items()}
        return state

    @torch.no_grad()
    def restore(self, saved: Mapping[str, Tensor]) -> None:
        own = self.state()
        for key, values in saved.items():
            if key in own:
                own[key].copy_(values)
                continue
            _, number, name = key.split(".")
            weights = self._parameters[int(number)]
            # Not by `load_state_dict`: a fused step needs each moment laid out as its weights are.
            if name != "step" and values.shape == weights.shape:
                values = torch.empty_like(weights).copy_(values)
            elif name != "step" or self.recordable or self._optimizer.defaults.get("fused"):
                values = values.to(weights.device, copy=True)
            self._optimizer.state[weights][name] = values
