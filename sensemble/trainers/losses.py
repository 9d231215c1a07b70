"""A recipe's loss is a weighted sum of the terms defined here.

Shapes: B clips, T time steps, F features and K classes.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Annotated, ClassVar

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor

from ..core.options import Probability
from .components import ComponentRegistry, StepComponent

TrainingProgress = float | Tensor
"""Progress runs from 0 to 1. It is a tensor if every loss term is replayable, and else a float."""


@dataclass(frozen=True)
class Outputs:
    """These are a model's outputs for one batch, which the loss terms read."""

    logits: Tensor
    """The target's logits are (B, K)."""
    embeddings: Tensor
    """The (B, F) features are those that the classifying layer reads."""
    heads: dict[str, Tensor] = field(default_factory=dict)
    """An auxiliary head's logits are (B, K), or (B, T, K) if it labels each frame."""
    stride: float = 1
    """One time step covers this many of the batch's frames."""


@dataclass(frozen=True)
class Targets:
    """These are the labels of one batch, with the weights that MixUp or CutMix gave them."""

    labels: Tensor
    """The (B,) class indices are those of the clips before mixing."""
    partner_labels: Tensor
    """These are the (B,) labels of the clips that were mixed in."""
    share: Tensor
    """The (B,) weights of `labels` are 1 without mixing. `partner_labels` get the rest."""
    soft: Tensor | None = None
    """The teachers' (B, K) probabilities are mixed as the clips were."""
    soft_weight: float = 0.0
    group_of_class: Tensor | None = None
    """This holds each class's group as a (K,) tensor, if the dataset has class groups."""
    class_weights: Tensor | None = None
    """These (K,) weights have a mean of 1 over the training clips, if the recipe asks for them."""


class Loss(StepComponent):
    """A loss term is a subclass that defines `__call__` and is registered with `LOSSES`."""

    trains_logits: ClassVar[bool] = True
    weight: NonNegativeFloat = 1.0
    """The term is multiplied by this in the total loss."""

    @abstractmethod
    def __call__(self, outputs: Outputs, targets: Targets, progress: TrainingProgress) -> Tensor:
        """Return the unweighted term as a scalar. `progress` runs from 0 to 1 over the training."""


LOSSES: ComponentRegistry[Loss] = ComponentRegistry("loss")


class ClassLoss(Loss):
    """Such a loss reads the logits. Under mixing, it weights the two labels by their shares."""

    @abstractmethod
    def per_row(self, logits: Tensor, labels: Tensor, progress: TrainingProgress) -> Tensor:
        """Return each clip's loss: (B, K) logits and (B,) labels -> (B,)."""

    def __call__(self, outputs: Outputs, targets: Targets, progress: TrainingProgress) -> Tensor:
        first = self.per_row(outputs.logits, targets.labels, progress)
        partner = self.per_row(outputs.logits, targets.partner_labels, progress)
        if (weights := targets.class_weights) is not None:
            first = first * weights.index_select(0, targets.labels)
            partner = partner * weights.index_select(0, targets.partner_labels)
        hard = torch.lerp(partner, first, targets.share).mean()
        if targets.soft is None:
            return hard
        soft = F.cross_entropy(outputs.logits, targets.soft, weights)
        return torch.lerp(hard, soft, targets.soft_weight)


@LOSSES.register("cross_entropy")
class CrossEntropy(ClassLoss):
    """This is cross-entropy, with optional label smoothing."""

    replayable = True
    label_smoothing: Probability = 0.0
    """This share of each target is spread over all the classes."""

    def per_row(self, logits: Tensor, labels: Tensor, progress: TrainingProgress) -> Tensor:
        return F.cross_entropy(
            logits, labels, reduction="none", label_smoothing=self.label_smoothing
        )


@LOSSES.register("focal")
class Focal(ClassLoss):
    """Focal loss is cross-entropy with less weight on clips that are already classified well."""

    replayable = True
    gamma: NonNegativeFloat = 2.0
    """A larger exponent gives easy clips less weight. At 0 the loss is cross-entropy."""

    def per_row(self, logits: Tensor, labels: Tensor, progress: TrainingProgress) -> Tensor:
        log_loss = F.cross_entropy(logits, labels, reduction="none")
        error = (-torch.expm1(-log_loss)).clamp(min=1e-12)  # 0 has no gradient for gamma < 1
        return error**self.gamma * log_loss


@LOSSES.register("hierarchical")
class Hierarchical(Loss):
    """This is cross-entropy over coarser classes, whose probabilities are sums of the fine ones."""

    replayable = True
    trains_logits = False
    merged: NonNegativeFloat = 1.0
    """This weights the loss over the first group's classes, with each other group as one class."""
    groups: NonNegativeFloat = 1.0
    """This weights the loss over the class groups."""
    optional: bool = False
    """Leave the term out where the data has no class groups."""

    def __call__(self, outputs: Outputs, targets: Targets, progress: TrainingProgress) -> Tensor:
        group = targets.group_of_class
        assert group is not None
        classes = torch.arange(len(group), device=group.device)
        first, partner = (  # one-hot, (B, K)
            (labels[:, None] == classes).float()
            for labels in (targets.labels, targets.partner_labels)
        )
        target = torch.lerp(partner, first, targets.share[:, None])
        if targets.soft is not None:
            target = torch.lerp(target, targets.soft, targets.soft_weight)
        if targets.class_weights is not None:
            target = target * targets.class_weights
        fine = outputs.logits.log_softmax(dim=1)

        def cross_entropy(coarse_class: Tensor) -> Tensor:
            apart = coarse_class[:, None] != coarse_class  # (K, K)
            # (B, K) -> (B, K): each class gets the log-probability of its coarse class.
            coarse = fine[:, None].masked_fill(apart, -math.inf).logsumexp(dim=2)
            return -(target * coarse).sum(dim=1).mean()

        merged = classes.where(group == 0, -group)
        return self.merged * cross_entropy(merged) + self.groups * cross_entropy(group)


class AngularLoss(ClassLoss):
    """Such a loss is cross-entropy on scaled cosines, with a margin for the true class.

    A full margin from the first step collapses an untrained network to chance, so it is ramped up.
    """

    scale: PositiveFloat = 30.0
    """The cosines are multiplied by this to make logits."""
    ramp: Probability = 0.5
    """The margin grows to its full size over this share of the training."""

    @abstractmethod
    def with_margin(self, angle: Tensor, strength: float | Tensor) -> Tensor:
        """Map (B, K) angles to cosines with the margin applied. `strength` runs from 0 to 1."""

    def per_row(self, logits: Tensor, labels: Tensor, progress: TrainingProgress) -> Tensor:
        is_true = labels[:, None] == torch.arange(logits.shape[1], device=logits.device)
        angle = (logits / self.scale).clamp(-1 + 1e-6, 1 - 1e-6).acos()  # (B, K)
        strength = torch.as_tensor(progress / self.ramp).clamp(max=1) if self.ramp else 1.0
        margined = self.scale * self.with_margin(angle, strength)
        return F.cross_entropy(margined.where(is_true, logits), labels, reduction="none")


@LOSSES.register("arcface")
class ArcFace(AngularLoss):
    """ArcFace adds `margin` radians to the angle to the true class."""

    replayable = True
    margin: Annotated[float, Field(ge=0, lt=math.pi / 2)] = 0.5

    def with_margin(self, angle: Tensor, strength: float | Tensor) -> Tensor:
        return _falling_cosine(angle + strength * self.margin)


@LOSSES.register("sphereface")
class SphereFace(AngularLoss):
    """SphereFace multiplies the angle to the true class by `margin`."""

    replayable = True
    margin: Annotated[float, Field(ge=1)] = 1.35

    def with_margin(self, angle: Tensor, strength: float | Tensor) -> Tensor:
        return _falling_cosine(angle * (1 + strength * (self.margin - 1)))


@LOSSES.register("triplet")
class BatchHardTriplet(Loss):
    """Each clip's farthest positive must be nearer than its nearest negative, by `margin`."""

    replayable = True
    trains_logits = False
    weight: NonNegativeFloat = 0.2
    margin: NonNegativeFloat = 0.3

    def __call__(self, outputs: Outputs, targets: Targets, progress: TrainingProgress) -> Tensor:
        similarity, positive, negative = _pairs(outputs, targets)
        distance = (2 - 2 * similarity).clamp(min=1e-12).sqrt()  # (B, B)
        farthest = distance.masked_fill(~positive, -math.inf).amax(dim=1)  # (B, B) -> (B,)
        nearest = distance.masked_fill(~negative, math.inf).amin(dim=1)
        terms = F.relu(farthest - nearest + self.margin)  # 0 without a positive or a negative
        return terms.sum() / (terms > 0).sum().clamp(min=1)


@LOSSES.register("supcon")
class SupervisedContrastive(Loss):
    """The supervised contrastive loss pulls together a batch's embeddings of the same class."""

    replayable = True
    trains_logits = False
    weight: NonNegativeFloat = 0.1
    temperature: PositiveFloat = 0.1
    """The cosine similarities are divided by this."""

    def __call__(self, outputs: Outputs, targets: Targets, progress: TrainingProgress) -> Tensor:
        similarity, positive, negative = _pairs(outputs, targets)
        logits = (similarity / self.temperature).masked_fill(~(positive | negative), -1e9)
        count = positive.sum(dim=1)  # (B, B) -> (B,)
        terms = -(logits.log_softmax(dim=1) * positive).sum(dim=1) / count.clamp(min=1)
        return terms.sum() / (count > 0).sum().clamp(min=1)


def _pairs(outputs: Outputs, targets: Targets) -> tuple[Tensor, Tensor, Tensor]:
    """Return three (B, B) tensors: cosine similarities, and masks of positives and negatives."""
    unit = F.normalize(outputs.embeddings, dim=1)
    same = targets.labels[:, None] == targets.labels
    itself = torch.eye(len(same), dtype=torch.bool, device=same.device)
    return unit @ unit.T, same & ~itself, ~same


def _falling_cosine(angle: Tensor) -> Tensor:
    """Return the cosine, continued so that it keeps falling past π and a margin never helps."""
    half_turns = (angle.detach() / math.pi).floor()
    return (1 - 2 * (half_turns % 2)) * angle.cos() - 2 * half_turns
