"""A training step is a function of tensors alone, so that a GPU can replay it as a CUDA graph."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..data.clips import Clips
from .batch import Batch
from .batching import keeps_several_lengths
from .classifier import Classifier
from .learner import Learner
from .losses import TrainingProgress
from .objective import Objective
from .recipe import Recipe
from .runtime.hardware import Hardware
from .runtime.replay import RECORDERS, Replay


@dataclass(frozen=True)
class StepInputs:
    """These inputs are all that changes between steps, except the optimiser's learning rate."""

    batch: Batch
    targets: dict[str, Tensor]
    progress: TrainingProgress
    perturbs: bool
    """This is true if the step uses adversarial weight perturbation (AWP)."""

    def tensors(self) -> list[Tensor]:
        """Return the tensors that are copied into a CUDA graph's inputs before each replay."""
        batch, progress = self.batch, torch.as_tensor(self.progress)
        values = [*batch.sensors.values(), *batch.spreads.values(), batch.device_lengths]
        return [*values, *self.targets.values(), progress]

    def clone(self) -> "StepInputs":
        """Copy the batch's tensors, which may be views. The others are new in every step."""
        sensors, spreads = (
            {
                name: values.clone(memory_format=torch.contiguous_format)
                for name, values in named.items()
            }
            for named in (self.batch.sensors, self.batch.spreads)
        )
        return replace(self, batch=replace(self.batch, sensors=sensors, spreads=spreads))


def will_replay(recipe: Recipe, clips: Clips, device: str) -> bool:
    """Return whether the device, the model and every loss term allow CUDA graphs in this fit."""
    padded = keeps_several_lengths(recipe, clips)
    return device in RECORDERS and _losses_replay(recipe) and recipe.model.can_replay(padded)


def _losses_replay(recipe: Recipe) -> bool:
    return all(term.declares_replay() for term in recipe.terms)


class TrainStep:
    """This runs the forward pass, backward pass and optimiser, as a CUDA graph where it can."""

    def __init__(
        self, model: Classifier, learner: Learner, objective: Objective, hardware: Hardware
    ) -> None:
        self._model, self._objective = model, objective
        self._eager = partial(_train_step, model, learner, objective, hardware)
        self._losses_replay, self._replay = _losses_replay(model.recipe), None
        if learner.recordable:
            self._replay = Replay(hardware.device, self._eager, model.zero_grad)

    def __call__(
        self, batch: Batch, rows: np.ndarray, share: np.ndarray, epoch: int, progress: float
    ) -> None:
        """Train on one batch. `share` is each clip's (B,) MixUp or CutMix weight, and 1 without."""
        recipe, batch = self._model.recipe, self._model.with_static_shapes(batch)
        inputs = StepInputs(
            batch,
            self._objective.targets(batch, rows, share),
            torch.full((), progress, device=batch.device) if self._losses_replay else progress,
            recipe.awp is not None and epoch >= recipe.awp.after,
        )
        if self._replay is not None and recipe.model.can_replay(batch.is_padded):
            key = batch.is_padded, inputs.perturbs, self._model.heads.dropout.training
            self._replay(key, inputs)
        else:
            self._eager(inputs)


def _train_step(
    model: Classifier,
    learner: Learner,
    objective: Objective,
    hardware: Hardware,
    inputs: StepInputs,
) -> None:
    def loss_with_gradients() -> Tensor:
        with hardware.autocast():
            outputs = model(inputs.batch)
        loss = objective.loss(outputs, inputs.targets, inputs.progress)
        loss.backward()
        return loss.detach()

    loss = loss_with_gradients()
    if model.recipe.awp is not None and inputs.perturbs:
        with model.recipe.awp.perturbed(model):
            loss_with_gradients()
    learner.apply_gradients(loss)
