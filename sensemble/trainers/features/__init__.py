"""This package corrects recorded values, derives features from them, and scales and sizes them."""

from . import arrays, imu, landmarks, signals
from .base import FEATURES, Feature
from .options import Features

__all__ = ["FEATURES", "Feature", "Features", "arrays", "imu", "landmarks", "signals"]
