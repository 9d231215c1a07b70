"""This package augments batches with transforms, random chains of them, MixUp and CutMix.

Shapes: B clips, T frames and C channels. Some kinds of sensor have further axes after C.
"""

from . import amplitude, dropping, imu, landmarks, maps, time
from .base import TRANSFORMS, Transform

__all__ = ["TRANSFORMS", "Transform", "amplitude", "dropping", "imu", "landmarks", "maps", "time"]
