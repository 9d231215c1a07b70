"""Each model family has a module here, with a network that turns a batch into features."""

from . import (
    bert,
    conv1d,
    conv_transformer,
    lstm,
    quant,
    rocket,
    sensor_branches,
    sensor_image,
    shapelets,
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
    "quant",
    "register_network",
    "rocket",
    "sensor_branches",
    "sensor_image",
    "shapelets",
    "timm_backbone",
]
