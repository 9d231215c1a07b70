"""Loss terms. A recipe's loss is the weighted sum of those that it lists."""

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
"""From 0 to 1. A tensor where every term is replayable, and otherwise a float."""


@dataclass(frozen=True)
class Outputs:
    logits: Tensor
    embeddings: Tensor
    """The pre-logits."""
    heads: dict[str, Tensor] = field(default_factory=dict)
    """The auxiliary heads' logits: clips × values, or clips × steps × values."""
    stride: float = 1
    """How many of the batch's frames make one step."""


@dataclass(frozen=True)
class Targets:
    labels: Tensor
    partner_labels: Tensor
    """The label of the clip that each row was mixed with."""
    share: Tensor
    """How much of each row is its own clip: 1 without mixing."""
    soft: Tensor | None = None
    """The teachers' probabilities, mixed as the clips were."""
    soft_weight: float = 0.0
    group_of_class: Tensor | None = None


class Loss(StepComponent):
    trains_logits: ClassVar[bool] = True
    weight: NonNegativeFloat = 1.0
    """In the sum of the terms."""

    @abstractmethod
    def __call__(self, outputs: Outputs, targets: Targets, progress: TrainingProgress) -> Tensor:
        """The unweighted term. `progress` runs from 0 to 1 over the training."""


LOSSES: ComponentRegistry[Loss] = ComponentRegistry("loss")


class ClassLoss(Loss):
    """A loss on the logits. Under mixing, each label counts by its clip's share of the row."""

    @abstractmethod
    def per_row(self, logits: Tensor, labels: Tensor, progress: TrainingProgress) -> Tensor: ...

    def __call__(self, outputs: Outputs, targets: Targets, progress: TrainingProgress) -> Tensor:
        own = self.per_row(outputs.logits, targets.labels, progress)
        partner = self.per_row(outputs.logits, targets.partner_labels, progress)
        hard = torch.lerp(partner, own, targets.share).mean()
        if targets.soft is None:
            return hard
        return torch.lerp(hard, F.cross_entropy(outputs.logits, targets.soft), targets.soft_weight)


@LOSSES.register("cross_entropy")
class CrossEntropy(ClassLoss):
    """Cross-entropy with label smoothing."""

    replayable = True
    label_smoothing: Probability = 0.0
    """The share of each target that is spread over all the classes."""

    def per_row(self, logits: Tensor, labels: Tensor, progress: TrainingProgress) -> Tensor:
        return F.cross_entropy(
            logits, labels, reduction="none", label_smoothing=self.label_smoothing
        )


@LOSSES.register("focal")
class Focal(ClassLoss):
    """Cross-entropy that fades for the rows that are already right."""

    replayable = True
    gamma: NonNegativeFloat = 2.0
    """How fast it fades. At 0 it does not."""

    def per_row(self, logits: Tensor, labels: Tensor, progress: TrainingProgress) -> Tensor:
        surprise = F.cross_entropy(logits, labels, reduction="none")
        doubt = (-torch.expm1(-surprise)).clamp(min=1e-12)  # 0 has no gradient for gamma < 1
        return doubt**self.gamma * surprise


@LOSSES.register("hierarchical")
class Hierarchical(Loss):
    """Cross-entropy over coarser classes, whose probabilities are sums of the fine ones."""

    replayable = True
    trains_logits = False
    merged: NonNegativeFloat = 1.0
    """Over the first group's classes, with each other group merged into one."""
    groups: NonNegativeFloat = 1.0
    """Over the class groups."""
    optional: bool = False
    """Leave the term out where the data has no class groups."""

    def __call__(self, outputs: Outputs, targets: Targets, progress: TrainingProgress) -> Tensor:
        group = targets.group_of_class
        assert group is not None
        classes = torch.arange(len(group), device=group.device)
        own, partner = (
            (labels[:, None] == classes).float()
            for labels in (targets.labels, targets.partner_labels)
        )
        wanted = torch.lerp(partner, own, targets.share[:, None])
        if targets.soft is not None:
            wanted = torch.lerp(wanted, targets.soft, targets.soft_weight)
        fine = outputs.logits.log_softmax(dim=1)

        def cross_entropy(coarse_class: Tensor) -> Tensor:
            apart = coarse_class[:, None] != coarse_class
            coarse = fine[:, None].masked_fill(apart, -math.inf).logsumexp(dim=2)
            return -(wanted * coarse).sum(dim=1).mean()

        merged = classes.where(group == 0, -group)
        return self.merged * cross_entropy(merged) + self.groups * cross_entropy(group)


class AngularLoss(ClassLoss):
    """Cross-entropy on scaled cosines, with the true class held to a margin.

    The full margin from the first step collapses a young network to chance, so it is phased in.
    """

    scale: PositiveFloat = 30.0
    """What the cosines are multiplied by to make logits."""
    ramp: Probability = 0.5
    """The share of the training over which the margin grows to its full size."""

    @abstractmethod
    def with_margin(self, angle: Tensor, strength: float | Tensor) -> Tensor:
        """What stands in for the true class's cosine. `strength` runs from 0 to 1."""

    def per_row(self, logits: Tensor, labels: Tensor, progress: TrainingProgress) -> Tensor:
        is_true = labels[:, None] == torch.arange(logits.shape[1], device=logits.device)
        angle = (logits / self.scale).clamp(-1 + 1e-6, 1 - 1e-6).acos()
        strength = torch.as_tensor(progress / self.ramp).clamp(max=1) if self.ramp else 1.0
        held = self.scale * self.with_margin(angle, strength)
        return F.cross_entropy(held.where(is_true, logits), labels, reduction="none")


@LOSSES.register("arcface")
class ArcFace(AngularLoss):
    """Adds `margin` radians to the angle to the true class."""

    replayable = True
    margin: Annotated[float, Field(ge=0, lt=math.pi / 2)] = 0.5

    def with_margin(self, angle: Tensor, strength: float | Tensor) -> Tensor:
        return _falling_cosine(angle + strength * self.margin)


@LOSSES.register("sphereface")
class SphereFace(AngularLoss):
    """Multiplies the angle to the true class by `margin`."""

    replayable = True
    margin: Annotated[float, Field(ge=1)] = 1.35

    def with_margin(self, angle: Tensor, strength: float | Tensor) -> Tensor:
        return _falling_cosine(angle * (1 + strength * (self.margin - 1)))


@LOSSES.register("triplet")
class BatchHardTriplet(Loss):
    """Each row's farthest positive must be nearer than its nearest negative, by `margin`."""

    replayable = True
    trains_logits = False
    weight: NonNegativeFloat = 0.2
    margin: NonNegativeFloat = 0.3

    def __call__(self, outputs: Outputs, targets: Targets, progress: TrainingProgress) -> Tensor:
        similarity, positive, negative = _pairs(outputs, targets)
        distance = (2 - 2 * similarity).clamp(min=1e-12).sqrt()
        farthest = distance.masked_fill(~positive, -math.inf).amax(dim=1)
        nearest = distance.masked_fill(~negative, math.inf).amin(dim=1)
        terms = F.relu(farthest - nearest + self.margin)  # 0 without a positive or a negative
        return terms.sum() / (terms > 0).sum().clamp(min=1)


@LOSSES.register("supcon")
class SupervisedContrastive(Loss):
    """Each row should pick its own class's rows out of the batch."""

    replayable = True
    trains_logits = False
    weight: NonNegativeFloat = 0.1
    temperature: PositiveFloat = 0.1
    """What the cosines between rows are divided by."""

    def __call__(self, outputs: Outputs, targets: Targets, progress: TrainingProgress) -> Tensor:
        similarity, positive, negative = _pairs(outputs, targets)
        logits = (similarity / self.temperature).masked_fill(~(positive | negative), -1e9)
        count = positive.sum(dim=1)
        terms = -(logits.log_softmax(dim=1) * positive).sum(dim=1) / count.clamp(min=1)
        return terms.sum() / (count > 0).sum().clamp(min=1)


def _pairs(outputs: Outputs, targets: Targets) -> tuple[Tensor, Tensor, Tensor]:
    """Cosines between rows, and which other rows share, or do not share, each row's own label."""
    unit = F.normalize(outputs.embeddings, dim=1)
    same = targets.labels[:, None] == targets.labels
    itself = torch.eye(len(same), dtype=torch.bool, device=same.device)
    return unit @ unit.T, same & ~itself, ~same


def _falling_cosine(angle: Tensor) -> Tensor:
    """The cosine, continued so that it keeps falling past π. A margin then never helps."""
    half_turns = (angle.detach() / math.pi).floor()
    return (1 - 2 * (half_turns % 2)) * angle.cos() - 2 * half_turns
