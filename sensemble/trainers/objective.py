"""What a job minimises: the recipe's loss terms, and its auxiliary heads' cross-entropies."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sensemble.core.clips import UNKNOWN
from sensemble.core.dataset import Dataset
from sensemble.trainers.batch import Batch
from sensemble.trainers.job import Job
from sensemble.trainers.losses import CrossEntropy, Outputs, Targets
from sensemble.trainers.recipe import Recipe
from sensemble.trainers.transforms.mixing import partner

_PLAIN = CrossEntropy()


class Objective:
    def __init__(self, recipe: Recipe, data: Dataset, job: Job) -> None:
        self._recipe, target = recipe, data.for_head(recipe.target)
        self._labels, self._group_of_class = target.labels, target.group_of_class
        self.annotations = [name for name in recipe.heads if name in data.clips.annotations]
        self._head_labels = {
            name: data.for_head(name).labels
            for name in recipe.heads
            if name not in self.annotations
        }
        self._soft = None
        if job.soft_labels is not None:
            self._soft = np.zeros((len(data), len(target.classes)), dtype=np.float32)
            self._soft[data.clips.rows(job.train_ids)] = job.soft_labels

    def of(
        self, batch: Batch, rows: np.ndarray, share: np.ndarray, progress: float
    ) -> Callable[[Outputs], Tensor]:
        """The loss on one mixed batch, in which each row is its own clip by `share`."""

        def mixed(labels: np.ndarray) -> Targets:
            own = labels[rows]
            return Targets(batch.tensor(own), batch.tensor(partner(own)), batch.tensor(share))

        targets = mixed(self._labels)
        if self._group_of_class is not None:
            targets = replace(targets, group_of_class=batch.tensor(self._group_of_class))
        if self._soft is not None:
            own = self._soft[rows]
            soft = batch.tensor(share[:, None] * own + (1 - share[:, None]) * partner(own))
            targets = replace(targets, soft=soft, soft_weight=self._recipe.soft_labels)

        def loss(outputs: Outputs) -> Tensor:
            terms = [term.weight * term(outputs, targets, progress) for term in self._recipe.terms]
            for name, head in self._recipe.heads.items():
                logits = outputs.heads[name]
                if name in self._head_labels:
                    its = replace(outputs, logits=logits), mixed(self._head_labels[name])
                    terms.append(head.weight * _PLAIN(*its, progress))
                else:
                    terms.append(head.weight * _by_frame(logits, outputs.stride, batch, name))
            return torch.stack(terms).sum()

        return loss


def _by_frame(logits: Tensor, stride: float, batch: Batch, name: str) -> Tensor:
    """Each step learns the annotation of the frame in its middle."""
    codes = batch.annotations[name]
    middles = ((np.arange(logits.shape[1]) + 0.5) * stride).astype(np.int64)
    wanted = np.pad(codes, ((0, 0), (0, 1)), constant_values=UNKNOWN)
    wanted = wanted[:, middles.clip(max=codes.shape[1])]
    total = F.cross_entropy(
        logits.flatten(0, 1), batch.tensor(wanted.ravel()), ignore_index=UNKNOWN, reduction="sum"
    )
    return total / max(int((wanted != UNKNOWN).sum()), 1)
