"""Recipes and the training loop. The names here are what a plug-in file builds on."""

from sensemble.trainers.batch import Batch
from sensemble.trainers.features import FEATURES, Feature
from sensemble.trainers.losses import LOSSES, Loss, Outputs, Targets
from sensemble.trainers.models import MODELS, Encoded, Inputs, Model
from sensemble.trainers.transforms import TRANSFORMS, Transform

__all__ = [
    "FEATURES",
    "LOSSES",
    "MODELS",
    "TRANSFORMS",
    "Batch",
    "Encoded",
    "Feature",
    "Inputs",
    "Loss",
    "Model",
    "Outputs",
    "Targets",
    "Transform",
]
