"""Each model family has a module here, with a network that turns a batch into features."""

from . import (
    bert,
    conv1d,
    conv_transformer,
    lstm,
    rocket,
    sensor_branches,
    sensor_image,
    timm_backbone,
)
from .base import MODELS, Encoded, Inputs, Model
from .network import register_network

__all__ = [
    "MODELS",
    "Encoded",
    "Inputs",
    "Model",
    "bert",
    "conv1d",
    "conv_transformer",
    "lstm",
    "register_network",
    "rocket",
    "sensor_branches",
    "sensor_image",
    "timm_backbone",
]
