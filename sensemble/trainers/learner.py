"""The learner holds the state that training changes, which is what a checkpoint saves."""

from collections.abc import Mapping

import torch
from torch import Tensor

from .classifier import Classifier
from .optim.weights import Lookahead, MovingAverage


class Learner:
    """A learner holds a model's optimiser, Lookahead weights, EMA copy and running loss."""

    def __init__(self, model: Classifier, recordable: bool) -> None:
        self.recordable = recordable
        """This is true if the optimiser's step can be captured in a CUDA graph."""
        self._model, self._parameters = model, list(model.parameters())
        self._options = model.recipe.optimizer
        self._optimizer = self._options.build(model, recordable)
        self._lookahead = Lookahead(model, self._options.lookahead)
        self._average = MovingAverage(model, model.recipe.ema)
        self.result = self._average.network
        """The model to validate and to keep."""
        self.epoch_loss = self._parameters[0].new_zeros(())
        """The loss is summed on the device, so that no step waits to read it."""

    def set_rate(self, rate: float) -> None:
        """Set the learning rate, in place if a CUDA graph reads it from a tensor."""
        for group in self._optimizer.param_groups:
            if self.recordable:
                group["lr"].fill_(rate)
            else:
                group["lr"] = rate

    def apply_gradients(self, loss: Tensor) -> None:
        """Clip the gradients, step the optimiser and clear them. A CUDA graph can hold this."""
        self._options.clip_gradients(self._parameters)
        self._optimizer.step()
        self._optimizer.zero_grad()
        self.epoch_loss += loss

    def update_averages(self, step: int) -> None:
        """Update Lookahead and the EMA, outside any CUDA graph since both depend on `step`."""
        self._lookahead.update(step)
        self._average.update(step)

    def state(self) -> dict[str, Tensor]:
        """Return every tensor that a checkpoint needs, by name and without copying."""
        state = self._model.state_dict(prefix="model.") | {"loss": self.epoch_loss}
        if self.result is not self._model:
            state |= self.result.state_dict(prefix="average.")
        state |= {f"slow.{number}": weights for number, weights in enumerate(self._lookahead.slow)}
        for number, weights in enumerate(self._parameters):
            moments = self._optimizer.state.get(weights, {})
            state |= {f"optimizer.{number}.{name}": moment for name, moment in moments.items()}
        return state

    @torch.no_grad()
    def restore(self, saved: Mapping[str, Tensor]) -> None:
        """Load tensors that `state` returned in an earlier attempt at the fit."""
        current = self.state()
        for key, values in saved.items():
            if key in current:
                current[key].copy_(values)
                continue
            _, number, name = key.split(".")
            weights = self._parameters[int(number)]
            # A fused step needs moments laid out like their weights, unlike `load_state_dict`'s.
            if name != "step" and values.shape == weights.shape:
                values = torch.empty_like(weights).copy_(values)
            elif name != "step" or self.recordable or self._optimizer.defaults.get("fused"):
                values = values.to(weights.device, copy=True)
            self._optimizer.state[weights][name] = values
