"""Only the landmarks that a recipe keeps are loaded, so that no transform works on the others."""

import torch
from torch import Tensor

from ..data.sensors import Sensor
from .features.landmarks import Centre
from .landmark_points import SomePoints, mirror_partners, point_number
from .recipe import Recipe


def narrowed(sensor: Sensor, recipe: Recipe) -> Sensor:
    """Leave out the landmarks that `centre` drops before any other feature sees them."""
    if sensor.kind != "landmarks" or recipe.plugins:  # a plug-in may count on any landmark
        return sensor
    readers = [
        feature
        for feature in recipe.features.derive.values()
        if any(map(sensor.matches, feature.of))
    ]
    first = min(readers, key=lambda feature: not feature.comes_first, default=None)
    if not isinstance(first, Centre) or first.points is None:
        return sensor
    mirrors = [recipe.features.handedness, recipe.augment.raw.get("mirror")]
    paired = [
        point for mirror in mirrors for pair in getattr(mirror, "pairs", ()) for point in pair
    ]
    needed = [*first.points_read(sensor), *(point_number(sensor, point) for point in paired)]
    return SomePoints.of(sensor, [*needed, *mirror_partners(sensor)[needed].tolist()])


def narrowed_values(values: Tensor, sensor: Sensor) -> Tensor:
    """Keep a narrowed sensor's landmarks of (B, T, points, axes), unless only they were loaded."""
    if isinstance(sensor, SomePoints) and values.shape[2] > len(sensor.numbers):
        return values.index_select(2, torch.tensor(sensor.numbers, device=values.device))
    return values
