"""This package trains one model from a recipe. A plug-in builds on the names exported here."""

from .batch import Batch
from .features import FEATURES, Feature
from .losses import LOSSES, Loss, Outputs, Targets
from .models import MODELS, Encoded, Inputs, Model, register_network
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
    "register_network",
]
