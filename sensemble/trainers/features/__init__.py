"""From recorded values to a model's input: corrections, derived features, scaling and sizing."""

from sensemble.trainers.features import arrays, imu, landmarks, signals
from sensemble.trainers.features.base import FEATURES, Feature
from sensemble.trainers.features.options import Features

__all__ = ["FEATURES", "Feature", "Features", "arrays", "imu", "landmarks", "signals"]
