"""Recipes and the training loop. The names here are what a plug-in file builds on."""

from .batch import Batch
from .features import FEATURES, Feature
from .losses import LOSSES, Loss, Outputs, Targets
from .models import MODELS, Encoded, Inputs, Model
from .solver import Solver, SolverContext
from .transforms import TRANSFORMS, Transform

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
    "Solver",
    "SolverContext",
    "Targets",
    "Transform",
]
