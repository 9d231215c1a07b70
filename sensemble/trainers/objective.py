"""A fit minimises the recipe's loss terms plus the cross-entropies of its auxiliary heads."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..data.clips import UNKNOWN
from ..data.dataset import Dataset
from .balancing import class_weights
from .batch import Batch
from .job import Job
from .losses import CrossEntropy, Outputs, Targets, TrainingProgress
from .recipe import Recipe

_PLAIN = CrossEntropy()


class Objective:
    """An objective looks up each batch's targets, and computes the total loss from them."""

    def __init__(self, recipe: Recipe, data: Dataset, job: Job) -> None:
        self._recipe, target = recipe, data.for_head(recipe.target)
        self.annotations = [name for name in recipe.heads if name in data.clips.annotations]
        """These heads learn a label for each frame."""
        self._by_clip = [name for name in recipe.heads if name not in self.annotations]
        self._labels = np.stack(  # (1 + heads, N)
            [target.labels, *(data.for_head(name).labels for name in self._by_clip)]
        )
        self._group_of_class = None
        if target.group_of_class is not None:
            self._group_of_class = torch.tensor(target.group_of_class, device=job.hardware.device)
        self._class_weights = None
        if recipe.class_weights:
            labels = target.labels[data.clips.rows(job.train_ids)]
            weights = class_weights(labels, len(target.classes), recipe.class_weights)
            self._class_weights = torch.tensor(weights, device=job.hardware.device)
        self._soft = None
        if job.soft_labels is not None:
            self._soft = np.zeros((len(data), len(target.classes)), dtype=np.float32)
            self._soft[data.clips.rows(job.train_ids)] = job.soft_labels

    def targets(self, batch: Batch, rows: np.ndarray, share: np.ndarray) -> dict[str, Tensor]:
        """Return the targets that `loss` needs for these rows, on the batch's device."""
        arrays = {"labels": self._labels.take(rows, axis=1), "share": share}  # (1 + heads, B), (B,)
        if self._soft is not None:
            arrays["soft"] = self._soft[rows]  # (B, K)
        if self.annotations:  # (heads, B, T)
            arrays["frame_labels"] = np.stack(
                [batch.annotations[name] for name in self.annotations]
            )
        return {name: batch.tensor(array) for name, array in arrays.items()}

    def loss(
        self, outputs: Outputs, targets: Mapping[str, Tensor], progress: TrainingProgress
    ) -> Tensor:
        """Return the weighted sum of the loss terms and the heads' cross-entropies, as a scalar."""
        recipe, share = self._recipe, targets["share"]
        main, *by_clip = (Targets(labels, labels.roll(1), share) for labels in targets["labels"])
        main = replace(main, group_of_class=self._group_of_class, class_weights=self._class_weights)
        if (soft := targets.get("soft")) is not None:
            mixed = torch.lerp(soft.roll(1, 0), soft, share[:, None])
            main = replace(main, soft=mixed, soft_weight=recipe.soft_labels)
        terms = [term.weight * term(outputs, main, progress) for term in recipe.terms]
        for name, head_targets in zip(self._by_clip, by_clip, strict=True):
            head = replace(outputs, logits=outputs.heads[name])
            terms.append(recipe.heads[name].weight * _PLAIN(head, head_targets, progress))
        for name, codes in zip(self.annotations, targets.get("frame_labels", ()), strict=True):
            by_frame = _by_frame(outputs.heads[name], outputs.stride, codes)
            terms.append(recipe.heads[name].weight * by_frame)
        return torch.stack(terms).sum()


def _by_frame(logits: Tensor, stride: float, codes: Tensor) -> Tensor:
    """Return the cross-entropy of (B, steps, K) logits against (B, T) frame labels.

    Each step is labelled by the frame in its middle.
    """
    steps = torch.arange(logits.shape[1], dtype=torch.float64, device=logits.device)
    middles = ((steps + 0.5) * stride).long().clamp(max=codes.shape[1])
    labels = F.pad(codes, (0, 1), value=UNKNOWN).index_select(1, middles).flatten().long()
    total = F.cross_entropy(logits.flatten(0, 1), labels, ignore_index=UNKNOWN, reduction="sum")
    return total / (labels != UNKNOWN).sum().clamp(min=1)
