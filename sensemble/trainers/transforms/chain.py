"""Each clip gets a random chain of transforms, which run on groups of clips at a time."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, NonNegativeInt, SerializeAsAny, field_validator

from ...core.errors import listing
from ...core.options import Options
from ..batch import Batch
from ..features.resampling import Timeline
from .base import TRANSFORMS, Transform
from .time import TimeTransform

NO_TRANSFORM = -1

Transforms = Annotated[dict[str, SerializeAsAny[Transform]], BeforeValidator(TRANSFORMS.parse_many)]


class Augment(Options):
    """These options say which transforms augment the training clips, and at which stage."""

    raw: Transforms = {}
    """These transforms run in order on the raw values, before features are derived."""
    always: Transforms = {}
    """These transforms run in order on the standardised features, before the random chain."""
    transforms: Transforms = {}
    """Each clip's random chain is drawn from these transforms."""
    enabled: NonNegativeInt | None = None
    """Use only this many transforms from the top of the list, so that a study can search it."""
    chain: NonNegativeInt = 3
    """Each clip's chain has from 0 to this many distinct transforms."""

    @field_validator("always", "transforms")
    @classmethod
    def _without_geometry(cls, transforms: dict[str, Transform]) -> dict[str, Transform]:
        if misplaced := [name for name, transform in transforms.items() if transform.needs_raw]:
            raise ValueError(
                f"Move {listing(misplaced)} to augment.raw: geometry needs the values as recorded."
            )
        return transforms

    @property
    def active(self) -> list[Transform]:
        """Chains are drawn from these, the first `enabled` of `transforms`."""
        return list(self.transforms.values())[: self.enabled]

    def draw_chains(self, clips: int, rng: np.random.Generator) -> np.ndarray:
        """Return (B, chain) indices into `active`, padded with NO_TRANSFORM."""
        order = rng.random((clips, len(self.active))).argsort(axis=1)[:, : self.chain]
        steps = rng.integers(0, self.chain, (clips, 1), endpoint=True)
        return np.where(np.arange(order.shape[1]) < steps, order, NO_TRANSFORM)

    def on_raw(self, batch: Batch, rng: np.random.Generator, frames: int | None = None) -> Batch:
        """Apply the `raw` transforms, and resample the clips to `frames` if that is given.

        Geometric transforms at the end of the list run after the resampling. They treat every frame
        alike, so the result is the same and costs less.
        """
        transforms = list(self.raw.values())
        geometry = list(takewhile(lambda transform: transform.needs_raw, transforms[::-1]))[::-1]
        batch = _in_turn(transforms[: len(transforms) - len(geometry)], batch, rng, frames)
        return _in_turn(geometry, batch, rng)

    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch:
        batch = _in_turn(self.always.values(), batch, rng)
        active = self.active
        chains = self.draw_chains(len(batch), rng)
        clip_at = np.arange(len(batch))  # each step regroups the clips by their transform
        for step in chains.T:
            chosen = step[clip_at]
            parts = []
            for choice in np.unique(chosen):
                part = batch.select(np.flatnonzero(chosen == choice))
                parts.append(part if choice == NO_TRANSFORM else active[choice](part, rng))
            batch, clip_at = Batch.join(parts), clip_at[chosen.argsort(kind="stable")]
        return batch.select(clip_at.argsort()) if chains.size else batch


def _in_turn(
    transforms: Iterable[Transform],
    batch: Batch,
    rng: np.random.Generator,
    frames: int | None = None,
) -> Batch:
    """Apply transforms in order, then resample. Consecutive time transforms share one pass."""
    pending: Timeline | None = None
    bare = replace(batch, sensors={})  # tracks the pending lengths without moving any values

    def postpone(timeline: Timeline) -> Timeline:
        return timeline if pending is None else pending.then(timeline, batch)

    for transform in transforms:
        if isinstance(transform, TimeTransform) and transform.is_smooth and transform.chance == 1:
            timeline = transform.draw(bare, rng)
            pending, bare = postpone(timeline), timeline.apply(bare)
        else:
            batch = transform(batch if pending is None else pending.apply(batch), rng)
            pending, bare = None, replace(batch, sensors={})
    if frames is not None and (bare.lengths != frames).any():
        pending = postpone(Timeline.stretching(bare.lengths, np.full(len(bare), frames)))
    return batch if pending is None else pending.apply(batch)
