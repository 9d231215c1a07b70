"""These transforms move or mask (B, T, points, axes) landmarks, about each clip's centre."""

import math

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from ...core.options import Probability, Range
from ..batch import Batch
from ..features import geometry, quaternions
from ..features.gaps import mean_known
from .base import TRANSFORMS, Transform


@TRANSFORMS.register("mirror")
class Mirror(Transform):
    """Reflect x, in vectors and quaternions too. It turns a swipe left into a swipe right."""

    needs_raw = True
    chance: Probability = 0.5
    pairs: tuple[tuple[int | str, int | str], ...] = ()
    """These pairs of landmarks swap sides, in addition to those named left and right."""

    def draw(self, batch: Batch, rng: np.random.Generator) -> None:
        return None

    def apply(self, batch: Batch, drawn: None) -> Batch:
        return geometry.mirrored(batch, self.pairs)


@TRANSFORMS.register("affine")
class Affine(Transform):
    """Scale, shear, rotate and shift the landmarks in the x-y plane."""

    needs_raw = True
    scale: Range[PositiveFloat] = (0.8, 1.2)
    """Each clip's scale factor is drawn from this range."""
    shear: NonNegativeFloat = 0.15
    """This is the largest shear, of x along y or of y along x."""
    degrees: NonNegativeFloat = 30.0
    """This is the largest rotation within the plane."""
    shift: NonNegativeFloat = 0.1
    """This is the largest shift, in the data's units."""
    out_of_plane: NonNegativeFloat = 0.0
    """This is the largest rotation about x and about y, in degrees, for landmarks with a z."""

    def draw(self, batch: Batch, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return (B, 3, 3) matrices that multiply row vectors, and (B, 3) shifts."""
        clips = len(batch)
        matrices = np.eye(3) * rng.uniform(*self.scale, (clips, 1, 1))
        along = rng.integers(2, size=clips)
        matrices[np.arange(clips), along, 1 - along] = rng.uniform(-self.shear, self.shear, clips)
        limits = np.radians([self.out_of_plane, self.out_of_plane, self.degrees])
        turns = quaternions.from_rotation_vector(
            torch.from_numpy(rng.uniform(-limits, limits, (clips, 1, 3)))
        )
        matrices = quaternions.rotate(turns, torch.from_numpy(matrices)).numpy()
        return matrices, rng.uniform(-self.shift, self.shift, (clips, 3)) * [1, 1, 0]

    def apply(self, batch: Batch, drawn: tuple[np.ndarray, np.ndarray]) -> Batch:
        def move(_: str, values: Tensor) -> Tensor:
            axes, points = values.shape[3], values.flatten(1, 2)  # (B, T * points, axes)
            matrices, shifts = drawn[0][:, :axes, :axes], drawn[1][:, None, :axes]
            centre = mean_known(values, (1, 2)).flatten(1, 2)  # (B, 1, axes)
            # A point without a depth keeps its x and y, and adding 0 × NaN keeps its gap.
            offsets, target = points - centre, centre + batch.tensor(shifts)
            moved = torch.baddbmm(target, offsets.nan_to_num(0.0), batch.tensor(matrices))
            return (moved + 0 * offsets).view_as(values)

        return batch.map(move, of=["landmarks"])


@TRANSFORMS.register("cutout")
class Cutout(Transform):
    """Mask the landmarks in a box, whose sides are `size` of the clip's extent in x and y."""

    needs_raw = True
    size: Range[Probability] = (0.2, 0.4)

    def draw(self, batch: Batch, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return two opposite corners of each clip's box, each (B, 1, 1, 2)."""
        corner = rng.random((len(batch), 1, 1, 2))
        return corner, corner + rng.uniform(*self.size, (len(batch), 1, 1, 1))

    def apply(self, batch: Batch, drawn: tuple[np.ndarray, np.ndarray]) -> Batch:
        def cut(_: str, values: Tensor) -> Tensor:
            plane = values[..., :2]  # (B, T, points, 2)
            low = plane.nan_to_num(math.inf).amin(dim=(1, 2), keepdim=True)
            high = plane.nan_to_num(-math.inf).amax(dim=(1, 2), keepdim=True)
            place = (plane - low) / (high - low)  # so the lowest point is never inside
            inside = (place > batch.tensor(drawn[0])) & (place < batch.tensor(drawn[1]))
            return values.masked_fill(inside.all(dim=3, keepdim=True), math.nan)

        return batch.map(cut, of=["landmarks"])
