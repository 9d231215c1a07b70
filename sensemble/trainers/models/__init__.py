"""Networks that turn a batch into embeddings, one family a module."""

from sensemble.trainers.models import timm_backbone
from sensemble.trainers.models.base import MODELS, Inputs, Model

__all__ = ["MODELS", "Inputs", "Model", "timm_backbone"]
