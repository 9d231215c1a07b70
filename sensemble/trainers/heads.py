"""The heads turn a model's features into logits, for the target and for auxiliary columns."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from ..core.errors import SensembleError
from ..core.options import Options
from .batch import Batch
from .losses import Outputs
from .models import Encoded
from .models.layers import masked_mean


class Head(Options):
    """Learns the column of its name, for the whole clip or, if that varies, for each frame."""

    weight: NonNegativeFloat = 0.5
    """Of its cross-entropy in the loss."""
    pool: bool = False
    """Also pool the frames once for each of its values, weighted by that value's probability."""
    optional: bool = False
    """Leave the head out where the data has no such column."""


@dataclass(frozen=True)
class HeadShape:
    """How many values a head predicts, whether for each frame, and whether it pools by them."""

    values: int
    by_frame: bool
    pools: bool


class Heads(nn.Module):
    """Pools an encoder's features over time, and turns them into the logits of every head."""

    def __init__(
        self,
        example: Encoded | Tensor,
        batch: Batch,
        classes: int | None,
        shapes: Mapping[str, HeadShape],
        dropout: float,
        cosine_scale: float | None,
    ) -> None:
        """`example` is the model's answer to `batch`, which shows its widths.

        Without `classes`, the model's answer is the logits already, and passes through unchanged.
        """
        super().__init__()
        self._by_frame = {name: shape for name, shape in shapes.items() if shape.by_frame}
        self._by_clip = {name: shape for name, shape in shapes.items() if not shape.by_frame}
        if self._by_frame and not isinstance(example, Encoded):
            raise SensembleError(
                f"The head '{next(iter(self._by_frame))}' is for each frame, and this model gives "
                "one answer a clip. Choose another model.kind, or turn the head off."
            )
        steps = example.steps.shape[2] if isinstance(example, Encoded) else 0
        # Lists, because a column's name need not be one that a module can have.
        self.frame_heads = nn.ModuleList(
            nn.Linear(steps, shape.values) for shape in self._by_frame.values()
        )
        width = self._pool(example, batch).embeddings.shape[1]
        self.dropout = nn.Dropout(0.0 if classes is None else dropout)
        self.classify: nn.Module
        if classes is None:
            self.classify = nn.Identity()
        elif cosine_scale is None:
            self.classify = nn.Linear(width, classes)
        else:
            self.classify = _CosineLayer(width, classes, cosine_scale)
        self.clip_heads = nn.ModuleList(
            nn.Linear(width, shape.values) for shape in self._by_clip.values()
        )

    def forward(self, encoded: Encoded | Tensor, batch: Batch) -> Outputs:
        pooled = self._pool(encoded, batch)
        thinned = self.dropout(pooled.embeddings)
        heads = pooled.logits | {
            name: head(thinned).float()
            for name, head in zip(self._by_clip, self.clip_heads, strict=True)
        }
        stride = encoded.stride if isinstance(encoded, Encoded) else 1
        return Outputs(self.classify(thinned).float(), pooled.embeddings.float(), heads, stride)

    def _pool(self, encoded: Encoded | Tensor, batch: Batch) -> "_Pooled":
        if not isinstance(encoded, Encoded):
            return _Pooled(encoded, {})
        steps = encoded.steps  # (B, T, C)
        ends = batch.device_lengths[:, None, None].double() / encoded.stride
        # (B, T, 1)
        mask = (torch.arange(steps.shape[1], device=steps.device)[:, None] < ends).float()
        parts = [masked_mean(steps, mask) if encoded.pooled is None else encoded.pooled]
        logits = {}
        for (name, shape), head in zip(self._by_frame.items(), self.frame_heads, strict=True):
            logits[name] = head(steps).float()
            if shape.pools:
                parts.append(masked_mean(steps, mask * logits[name].softmax(dim=2)))
        return _Pooled(torch.cat(parts, dim=1), logits)


@dataclass(frozen=True)
class _Pooled:
    embeddings: Tensor
    logits: dict[str, Tensor]


class _CosineLayer(nn.Module):
    """Logits that are scaled cosines, for the angular losses."""

    def __init__(self, width: int, classes: int, scale: float) -> None:
        super().__init__()
        # Pooled ReLU features all point the same way until they are centred.
        self.centre = nn.BatchNorm1d(width, affine=False)
        self.directions = nn.Linear(width, classes, bias=False)
        self._scale = scale

    def forward(self, embeddings: Tensor) -> Tensor:
        unit = F.normalize(self.centre(embeddings), dim=1)
        return self._scale * F.linear(unit, F.normalize(self.directions.weight, dim=1))
