"""From recorded values to a model's input: corrections, derived features, scaling and sizing."""

from . import arrays, imu, landmarks, signals
from .base import FEATURES, Feature
from .options import Features

__all__ = ["FEATURES", "Feature", "Features", "arrays", "imu", "landmarks", "signals"]
