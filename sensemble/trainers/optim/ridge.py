"""A solver fits the linear head by ridge regression, and calibrates it within the training clips.

Shapes: N clips, F features, K classes and G inner folds. The last of F + 1 rows is the bias.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..batch import Batch
from ..solver import SolverContext

_MOST_ROWS = 2048
"""A solve takes time cubic in its rows, so more rows are solved in parts that are averaged."""
_FEWEST_CLIPS = 64
_PENALTIES = (0.01, 0.1, 1.0)


@dataclass(frozen=True)
class RidgeSolver:
    """This solver regresses the one-hot labels on the features of a frozen encoder.

    The first epoch adds each clip as it is, and each later epoch adds an augmented copy. The
    penalty and the softmax's temperature are chosen by cross-validation over the inner folds.
    """

    initialise: Callable[[Any, Batch], None]
    """It is called first, with the encoder and a batch of random training clips."""
    clips_to_initialise: int

    def __call__(self, context: SolverContext) -> None:
        head, epochs = context.head, context.epochs
        order = context.rng("rows").permutation(len(context.labels))
        self.initialise(context.encoder, context.load(order[: self.clips_to_initialise]))
        parts = min(
            math.ceil(len(order) * epochs / _MOST_ROWS), math.ceil(len(order) / _FEWEST_CLIPS)
        )
        class_weights = context.tensor(context.class_weights)
        folds = np.unique(context.inner_folds)
        layers = head.weight.new_zeros(1 + len(folds), head.in_features + 1, head.out_features)
        layers, steps = context.restored.get("layers", layers), 0  # (1 + G, F + 1, K)
        for part, indices in enumerate(np.array_split(order, parts)):
            steps += epochs * len(context.batches(indices))
            if steps <= context.steps:  # the restored layers already hold this part
                continue
            context.checkpoint({"layers": layers})
            x = context.embed_copies(indices, part)
            labels, fold_of = context.tensor(context.labels[indices]), context.inner_folds[indices]
            held_out = [context.tensor(np.flatnonzero(fold_of == fold)) for fold in folds]
            with context.stopwatch:
                layers += _ridge(x, labels, class_weights, held_out) / parts
        # The last part's clips calibrate the mean of all the parts.
        calibrated = layers[0] * _calibration(layers, x, labels, class_weights, held_out)[1]
        head.weight.copy_(calibrated[:-1].T)
        head.bias.copy_(calibrated[-1])


def _ridge(x: Tensor, labels: Tensor, class_weights: Tensor, held_out: list[Tensor]) -> Tensor:
    """Return (1 + G, F + 1, K): the layer fitted on all rows, then one without each inner fold.

    `x` is (copies * N, F). `labels` and the row numbers in `held_out` refer to its first N rows.
    """
    copies, classes = len(x) // len(labels), len(class_weights)
    counts_as = class_weights[labels.repeat(copies), None]  # (rows, 1)
    counts_as = counts_as / counts_as.mean()
    mean, std = (counts_as * x).mean(dim=0), x.std(dim=0, correction=0)
    scale = 1 / (std + 0.1 * std.mean() + 1e-6) / math.sqrt(x.shape[1])  # (F,)
    scaled = (x - mean).mul_(scale).mul_(counts_as.sqrt())
    one_hot = (labels.repeat(copies)[:, None] == torch.arange(classes, device=x.device)).double()
    priors = (counts_as * one_hot).mean(dim=0)  # (K,)
    gram = (scaled @ scaled.T).double()  # (rows, rows)

    def solve(penalty: float) -> Tensor:
        regularised = gram.clone()
        regularised.diagonal().add_(penalty * copies)
        inverse = torch.cholesky_inverse(torch.linalg.cholesky_ex(regularised).L)
        duals = [inverse @ ((one_hot - priors) * counts_as.sqrt())]  # each is (rows, K)
        for rows in held_out:  # a block update of the full solution is cheaper than a new solve
            block = torch.cat([rows + copy * len(labels) for copy in range(copies)])
            columns = inverse[:, block]
            correction = torch.linalg.solve_ex(columns[block], duals[0][block]).result
            duals.append(duals[0] - columns @ correction)
        weights = (torch.stack(duals).mT.float() @ scaled * scale).mT  # (1 + G, F, K)
        return torch.cat([weights, (priors.float() - mean @ weights)[:, None]], dim=1)

    candidates = torch.stack([solve(penalty) for penalty in _PENALTIES])
    losses = torch.stack(
        [_calibration(layers, x, labels, class_weights, held_out)[0] for layers in candidates]
    )
    return candidates.index_select(0, losses.argmin())[0]


def _calibration(
    layers: Tensor, x: Tensor, labels: Tensor, class_weights: Tensor, held_out: list[Tensor]
) -> tuple[Tensor, Tensor]:
    """Return the lowest out-of-fold log loss, and the inverse temperature that gives it."""
    folds = zip(layers[1:], held_out, strict=True)
    logits = torch.cat([x[rows] @ layer[:-1] + layer[-1] for layer, rows in folds])  # (N, K)
    labels = labels[torch.cat(held_out)]
    # As in Platt scaling: without smoothing, a perfect held-out score would ask for certainty.
    smoothing = logits.shape[1] / sum(logits.shape) / 4
    factors = torch.logspace(0, 2, 40, device=x.device)
    losses = [
        F.cross_entropy(factor * logits, labels, class_weights, label_smoothing=smoothing)
        for factor in factors
    ]
    lowest, index = torch.stack(losses).min(dim=0)
    return lowest, factors.index_select(0, index)
