"""Every shipped model in small, in each of its forms, with every part of a step switched on."""

from sensemble.trainers import MODELS
from tests.trainers.fitting import recipe_with

TINY_PICTURE = {"backbone": "test_resnet", "pretrained": False}
NEEDS = {
    "quant": {"features.resample": 12},
    "timm": {"model": TINY_PICTURE, "features.resize": [16, 16], "heads.phase": False},
    "sensor-image": {"model": TINY_PICTURE},
}
OTHER_FORMS = [
    ("conv1d", {"model": {"patch": 3, "kernel": 4, "timed": True, "drop_path": 0.2}}),
    ("rocket", {"model": {"span": 60, "places": 15, "gain": 1}, "features.sensors": ["gyro"]}),
    ("shapelets", {"model": {"span": 60, "places": 15, "classifier": "trees", "dilations": 3}}),
    ("bert", {"model": {"patch": 2, "positions": 4}}),
    ("sensor-branches", {"model": {"mixer": "transformer", "block": "mbconv", "kernels": [3, 4]}}),
    ("sensor-branches", {"model": {"grid": "3d", "symmetric": True, "stride": 3}}),
    ("timm", {"model": {"backbone": "mobilenetv3_small_050"}, "features.resize": [32, 32]}),
    ("sensor-image", {"model": {"backbone": "test_vit", "size": [32, 32], "repeat": True}}),
]
EVERY_FORM = [*((kind, {}) for kind in MODELS.available()), *OTHER_FORMS]
BASE = {
    "epochs": 2,
    "batch_size": 5,
    "features": {"derive": {"gravity_free": None, "difference": None}, "standardize": "train"},
    "augment.raw": {"stretch": None, "tilt": None},
    "mixing": {"mixup": 0.4, "cutmix": 0.4},
    "heads": {"phase": {"pool": True}, "side": None},
    "loss.triplet": {},
    "loss.cross_entropy": {},
}
SOLVED = {"quant", "rocket", "shapelets"}


def base_for(kind):
    of_descent = ("mixing", "heads", "loss.triplet") if kind in SOLVED else ()
    return {key: its for key, its in BASE.items() if key not in of_descent} | {"model.kind": kind}


def settings_for(kind, form=None):
    return recipe_with(
        form or {}, recipe_with(NEEDS.get(kind, {}), base_for(kind)).settings()
    ).settings()
