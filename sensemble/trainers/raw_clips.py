"""`RawClips` holds clips as recorded, in tensors, and is where every prediction starts."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class RawClips:
    """A batch of clips before any preprocessing.

    The first three fields are all that a prediction needs. `Pipeline.load` also fills in the
    others from what a stored dataset already knows, which saves work and changes no result.
    """

    values: dict[str, Tensor]
    """Each sensor's (B, T, *shape) float32 values, with NaN for padding and missing readings."""
    lengths: Tensor
    """(B,) int64, on the CPU, so that reading it never waits for a GPU."""
    facts: dict[str, Tensor] = field(default_factory=dict)
    """For each of the recipe's corrections, such as `handedness`, whether it applies: (B,) bool."""
    trimmed_lengths: Tensor | None = None
    """The result of `trimmed_lengths`, if it is known already."""
    with_gaps: Collection[str] | None = None
    """The only sensors that have gaps, if they are known."""
    annotations: dict[str, np.ndarray] = field(default_factory=dict)
    """(B, T) labels of the frames, for training."""


def trimmed_lengths(sensors: Iterable[Tensor], lengths: Tensor) -> Tensor:
    """Return the lengths without the frames at each clip's end that repeat the one before."""
    values = torch.cat([sensor.flatten(2) for sensor in sensors], dim=2).nan_to_num()  # (B, T, C)
    ends = lengths.to(values.device)[:, None]
    frame = torch.arange(values.shape[1], device=values.device)
    last = values.gather(1, (ends[:, :, None] - 1).expand(-1, 1, values.shape[2]))  # (B, 1, C)
    differs = (values != last).any(dim=2) & (frame < ends)  # (B, T)
    return (torch.where(differs, frame, -1).amax(dim=1) + 2).to(lengths.device)
