"""Solving a rocket's linear layer, with probabilities calibrated within the training rows."""

import itertools
import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...core.errors import SensembleError
from ...data.dataset import Dataset
from ..batching import clips_without_gradients
from ..checkpoints import Checkpoints
from ..classifier import Classifier
from ..job import Job, Sink
from ..models.rocket import RandomKernels
from ..runtime.transfer import sent

_MOST_ROWS = 2048
"""One solve is cubic in its rows. More are solved in parts, whose layers are averaged."""
_FEWEST_CLIPS = 64
_PENALTIES = (0.01, 0.1, 1.0)


@torch.no_grad()
def solve(model: Classifier, job: Job, data: Dataset, sink: Sink, checkpoints: Checkpoints) -> None:
    """The first epoch shows each clip as it is, and each later one an augmented copy."""
    recipe, clips, target = model.recipe, data.clips, data.for_head(model.recipe.target)
    kernels, layer = model.encoder, model.heads.classify
    assert isinstance(kernels, RandomKernels)
    assert isinstance(layer, nn.Linear)
    train = job.randomness("rows").permutation(clips.rows(job.train_ids))
    kernels.draw_thresholds(model.pipeline.for_predicting(clips, train[:64]))
    batch_size = clips_without_gradients(recipe, layer.weight.device)
    steps = itertools.count(checkpoints.position.steps + 1)

    def features(rows: np.ndarray, epoch: int, *place: int) -> Tensor:
        if epoch:
            batch = model.pipeline.for_training(clips, rows, (), job.randomness(epoch, *place))
        else:
            batch = model.pipeline.for_predicting(clips, rows)
        sink.step(epoch, next(steps), checkpoints.seconds)
        with checkpoints.stopwatch:
            return kernels(batch)

    count = min(
        math.ceil(len(train) * recipe.epochs / _MOST_ROWS), math.ceil(len(train) / _FEWEST_CLIPS)
    )
    # The dataset's folds keep subjects apart, and a clip's copies together.
    block_of = data.fold_of if np.ptp(data.fold_of[train]) else np.arange(len(data)) % 4
    blocks = np.unique(block_of[train])
    layers = layer.weight.new_zeros(1 + len(blocks), layer.in_features + 1, layer.out_features)
    layers, done = checkpoints.restored.get("layers", layers).to(layers.device), 0
    for number, rows in enumerate(np.array_split(train, count)):
        batches = np.array_split(rows, math.ceil(len(rows) / batch_size))
        before, done = done, done + recipe.epochs * len(batches)
        if before < checkpoints.position.steps:
            continue
        checkpoints.offer(before, lambda: {"layers": layers})  # noqa: B023
        x = torch.cat(
            [
                features(batch, epoch, number, index)
                for epoch in range(recipe.epochs)
                for index, batch in enumerate(batches)
            ]
        )
        labels = sent(torch.from_numpy(target.labels[rows]), x.device)
        held_out = [
            sent(torch.from_numpy(np.flatnonzero(block_of[rows] == block)), x.device)
            for block in blocks
        ]
        with checkpoints.stopwatch:
            layers += _ridge(x, labels, layer.out_features, held_out) / count
    # The last part's rows calibrate the mean of all the parts.
    best = layers[0] * _calibration(layers, x, labels, held_out)[1]
    if not best.isfinite().all():  # the one moment at which the host waits for the solution
        raise SensembleError(f"The ridge regression of {job.name} has no finite solution.")
    layer.weight.copy_(best[:-1].T)
    layer.bias.copy_(best[-1])


def _ridge(x: Tensor, labels: Tensor, classes: int, held_out: list[Tensor]) -> Tensor:
    """The layer for all the rows, then one without each block. Each is (features + bias) × classes.

    `labels`, and each block's rows in `held_out`, are for the first rows of `x`. Copies follow.
    """
    copies, mean, spread = len(x) // len(labels), x.mean(dim=0), x.std(dim=0, correction=0)
    scale = 1 / (spread + 0.1 * spread.mean() + 1e-6) / math.sqrt(x.shape[1])
    scaled = (x - mean).mul_(scale)
    wanted = (labels.repeat(copies)[:, None] == torch.arange(classes, device=x.device)).double()
    shares, gram = wanted.mean(dim=0), (scaled @ scaled.T).double()

    def solved(penalty: float) -> Tensor:
        regularised = gram.clone()
        regularised.diagonal().add_(penalty * copies)
        inverse = torch.cholesky_inverse(torch.linalg.cholesky_ex(regularised).L)
        duals = [inverse @ (wanted - shares)]
        for rows in held_out:  # the solution without the block, from the whole one
            block = torch.cat([rows + copy * len(labels) for copy in range(copies)])
            columns = inverse[:, block]
            undone = torch.linalg.solve_ex(columns[block], duals[0][block]).result
            duals.append(duals[0] - columns @ undone)
        weights = (torch.stack(duals).mT.float() @ scaled * scale).mT
        return torch.cat([weights, (shares.float() - mean @ weights)[:, None]], dim=1)

    candidates = torch.stack([solved(penalty) for penalty in _PENALTIES])
    losses = torch.stack([_calibration(layers, x, labels, held_out)[0] for layers in candidates])
    return candidates.index_select(0, losses.argmin())[0]


def _calibration(
    layers: Tensor, x: Tensor, labels: Tensor, held_out: list[Tensor]
) -> tuple[Tensor, Tensor]:
    """The least log loss on rows that their layer did not see, and the sharpness that gives it."""
    blocks = zip(layers[1:], held_out, strict=True)
    logits = torch.cat([x[rows] @ layer[:-1] + layer[-1] for layer, rows in blocks])
    labels = labels[torch.cat(held_out)]
    # Platt's targets: without them, held-out rows that are all right would ask for certainty.
    doubt = logits.shape[1] / sum(logits.shape) / 4
    sharpness = torch.logspace(0, 2, 40, device=x.device)
    losses = [
        F.cross_entropy(factor * logits, labels, label_smoothing=doubt) for factor in sharpness
    ]
    least, place = torch.stack(losses).min(dim=0)
    return least, sharpness.index_select(0, place)
