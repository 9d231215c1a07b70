"""The protocol by which a model is fitted directly, in place of the training loop."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from ..core.errors import SensembleError
from ..data.dataset import Dataset
from .balancing import class_weights
from .batch import Batch
from .runtime.transfer import sent

if TYPE_CHECKING:  # these import the models, which import this module
    from .checkpoints import Checkpoints
    from .classifier import Classifier
    from .job import FitCallbacks, Job

_MODEL, _SOLVER = "model.", "solver."
_FOLDS_WITHIN_ONE = 4


class Solver(Protocol):
    """A solver fits a model without gradient descent, as a ridge regression does.

    A model chooses one by returning it from `Model.build_solver`. Any function that takes a
    `SolverContext` will do. It runs under `torch.no_grad()`, with the model in eval mode.
    """

    def __call__(self, context: "SolverContext", /) -> None:
        """Set the weights of `context.head` in place, and those of `context.encoder` if need be."""


class SolverContext:
    """A solver gets the model, the training clips and the checkpoints of one fit from this object.

    The N training clips are numbered from 0, and every `indices` argument holds such numbers. The
    validation clips are not among them.

    Attributes:
        encoder: The module that `Model.build` returned.
        head: The linear layer from F features to K logits, whose softmax is the prediction.
        labels: The class of each training clip, as an (N,) array.
        class_weights: How much a clip of each class should count, as a (K,) array with a mean of 1
            over the training clips. All are 1 unless the recipe sets `class_weights`.
        inner_folds: The fold of each training clip, as an (N,) array, for cross-validation within
            the fit. These are the dataset's folds, or four parts if only one fold is trained on.
        epochs: The recipe's `epochs`.
        steps: The number of calls to `embed` so far, including those before the checkpoint that
            the fit resumed from.
        restored: The state that was given to that checkpoint. It is empty in a new fit.
        stopwatch: Work within `with context.stopwatch:` is reported as the network's time. `embed`
            times itself, so call it outside such a block.
    """

    def __init__(
        self,
        model: "Classifier",
        job: "Job",
        data: Dataset,
        callbacks: "FitCallbacks",
        checkpoints: "Checkpoints",
        batch_size: int,
    ) -> None:
        self._model, self._job, self._sink, self._checkpoints = (
            model.eval(),
            job,
            callbacks,
            checkpoints,
        )
        self._clips, self._rows = data.clips, data.clips.rows(job.train_ids)
        self._batch_size = batch_size
        assert isinstance(model.heads.classify, nn.Linear)  # a recipe refuses angular losses here
        self.encoder: nn.Module = model.encoder
        self.head: nn.Linear = model.heads.classify
        self.labels: np.ndarray = data.for_head(model.recipe.target).labels[self._rows]
        self.class_weights: np.ndarray = class_weights(
            self.labels, self.head.out_features, model.recipe.class_weights
        )
        folds = data.fold_of[self._rows]
        self.inner_folds: np.ndarray = folds if np.ptp(folds) else self._rows % _FOLDS_WITHIN_ONE
        self.epochs: int = model.recipe.epochs
        self.steps: int = checkpoints.position.steps
        self.stopwatch = checkpoints.stopwatch
        self.restored: dict[str, Tensor] = {}
        weights = model.state_dict(prefix=_MODEL)
        for key, tensor in checkpoints.restored.items():
            if key in weights:
                weights[key].copy_(tensor)
            else:
                self.restored[key.removeprefix(_SOLVER)] = tensor.to(self.head.weight.device)

    def batches(self, indices: np.ndarray | None = None) -> list[np.ndarray]:
        """Split `indices`, or all the training clips, in order into batches that fit in memory."""
        indices = np.arange(len(self.labels)) if indices is None else indices
        return np.array_split(indices, math.ceil(len(indices) / self._batch_size))

    def load(self, indices: np.ndarray, rng: np.random.Generator | None = None) -> Batch:
        """Return these clips as the encoder receives them. With `rng`, they are augmented too."""
        pipeline, rows = self._model.pipeline, self._rows[indices]
        if rng is None:
            return pipeline.for_predicting(self._clips, rows)
        return pipeline.for_training(self._clips, rows, (), rng)

    def embed(
        self, indices: np.ndarray, rng: np.random.Generator | None = None, epoch: int = 0
    ) -> Tensor:
        """Return the (B, F) features that the head receives for these clips, and count one step.

        With `rng`, the clips are augmented first. `epoch` is only shown as the fit's progress.
        """
        return self._step(self.load(indices, rng), epoch, None)

    def embed_copies(
        self, indices: np.ndarray, part: int, module: nn.Module | None = None
    ) -> Tensor:
        """Return (epochs * N, F): the clips as they are, then an augmented copy an epoch.

        `part` tells apart the calls of one fit. `module` gives the features in the encoder's place.
        """
        features = []
        for epoch in range(self.epochs):
            for number, batch in enumerate(self.batches(indices)):
                rng = self.rng(epoch, part, number) if epoch else None
                features.append(self._step(self.load(batch, rng), epoch, module))
        return torch.cat(features)

    def _step(self, batch: Batch, epoch: int, module: nn.Module | None) -> Tensor:
        self.steps += 1
        self._sink.step(epoch, self.steps, self._checkpoints.seconds)
        with self.stopwatch:
            return self._model(batch).embeddings if module is None else module(batch)

    def tensor(self, array: np.ndarray) -> Tensor:
        """Return the array as a tensor on the model's device."""
        return sent(torch.from_numpy(array), self.head.weight.device)

    def rng(self, *key: object) -> np.random.Generator:
        """Seed torch, and return a NumPy generator, from the fit's seed and `key` alone.

        With a key such as `(epoch, batch)`, a resumed fit draws what an uninterrupted one does.
        """
        return self._job.randomness(*key)

    def checkpoint(self, state: Mapping[str, Tensor]) -> None:
        """Save `state`, `steps` and the model's weights if a checkpoint is due. Call it often."""

        def tensors() -> dict[str, Tensor]:
            named = {_SOLVER + key: tensor for key, tensor in state.items()}
            return self._model.state_dict(prefix=_MODEL) | named

        self._checkpoints.offer(self.steps, tensors)


@torch.no_grad()
def run_solver(solver: Solver, context: SolverContext, job_name: str) -> None:
    """Run the solver, and refuse a solution that would predict NaN."""
    solver(context)
    # One read, so that the host waits for a GPU only once.
    if not (context.head.weight.isfinite().all() & context.head.bias.isfinite().all()):
        raise SensembleError(f"The model's solver found no finite solution for {job_name}.")
