"""Augmentation: the transforms by what they act on, their random chains, and batch mixing."""

from . import amplitude, dropping, imu, landmarks, maps, time
from .base import TRANSFORMS, Transform

__all__ = ["TRANSFORMS", "Transform", "amplitude", "dropping", "imu", "landmarks", "maps", "time"]
