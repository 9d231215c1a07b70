"""Values that stored runs rely on. `python -m tests.trainers.golden` records those that are new.

It never changes a recorded value, except the losses once TRAINER_VERSION has risen.
"""

import json
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sensemble.core.identity import original_value
from sensemble.core.options import Options
from sensemble.core.plugins import PACKAGE
from sensemble.scoring.outputs import MAIN
from sensemble.trainers import FEATURES, LOSSES, MODELS, TRANSFORMS
from sensemble.trainers.job import TRAINER_VERSION
from sensemble.trainers.pipeline import Pipeline
from sensemble.trainers.recipe import Recipe
from tests.helpers import store
from tests.trainers.batches import awkward_clips
from tests.trainers.fitting import recipe_with, train
from tests.trainers.models import settings_for
from tests.trainers.tracing import as_on_a_gpu

FOLDER = Path(__file__).with_name("golden_values")

# None has dropout, whose draws differ between kinds of CPU.
TRAININGS = {
    **{f"model {kind}": (kind, {}) for kind in MODELS.available()},
    **{f"loss {name}": ("conv1d", {f"loss.{name}": {}}) for name in LOSSES.available()},
    **{
        f"transform {name}": ("conv1d", {f"augment.raw.{name}": {"chance": 0.7}})
        for name in TRANSFORMS.available()
    },
    **{
        f"optimizer {name}": ("conv1d", {"optimizer": {"algorithm": name, "lr": 0.02}})
        for name in ("adam", "radam", "muon")
    },
    "chains": ("conv1d", {"augment.transforms": dict.fromkeys(["noise", "speed_up", "erase"])}),
    "averages": ("conv1d", {"ema": 0.9, "awp": True, "optimizer.lookahead": 2}),
    "as on a GPU": ("conv1d", {"batch_size": 4}),
}
PREPROCESSINGS = {
    **{name: {"derive": {name: None}} for name in FEATURES.available()},
    **{f"standardize {mode}": {"standardize": mode} for mode in ("clip", "train", "none")},
    **{
        f"window {keep} {short}": {"window": {"frames": 9, "keep": keep, "short": short}}
        for keep in ("first", "last")
        for short in ("keep", "pad", "repeat")
    },
    "resample": {"resample": 7, "trim": True},
    "low pass": {"resample": 4, "low_pass": True},
    "resize": {"resize": [9, 5]},
    "upside down": {"upside_down": {"column": "side", "values": "l"}},
    "some landmarks of one hand": {
        "handedness": {"column": "side", "values": "l", "turn": 30},
        "derive": {"centre": {"points": [1, "nose"], "axes": "xy"}, "posture": None},
    },
}


def recorded(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def losses(case, data):
    """Each epoch's training loss, and the validation rows' log loss."""
    kind, changes = TRAININGS[case]
    settings = settings_for(kind, {"model.depth": 1} if kind == "conv1d" else {})
    with as_on_a_gpu() if case == "as on a GPU" else nullcontext():
        result, curves = train(data, changes, base=settings)
    labels = data.labels[data.clips.rows(sorted(data.ids[data.folds[0].valid]))]
    log_loss = -np.log(result.valid[MAIN][np.arange(len(labels)), labels]).mean()
    return [*(epoch["train_loss"] for epoch in curves), float(log_loss)]


def preprocessed(features, data):
    """A few random projections of all that a model with these stored `features` is fed."""
    recipe = Recipe.from_stored({"model": {"kind": "conv1d"}, "features": features})
    pipeline, rows = Pipeline(recipe, data.clips.sensors), np.arange(len(data))
    pipeline.fit(data.clips, rows)
    values = pipeline.for_predicting(data.clips, rows).flat().double().numpy().ravel()
    return (np.random.default_rng(0).normal(size=(3, len(values))) @ np.arcsinh(values)).tolist()


def original_values():
    """Return the original value of every optional recipe key, by its class and name."""
    classes, values = [Options], {}
    for options in classes:
        classes += options.__subclasses__()
        if options.__module__.startswith(f"{PACKAGE}.trainers."):
            for key, field in options.model_fields.items():
                if not field.is_required():
                    values[f"{getattr(options, 'kind', options.__name__)}.{key}"] = original_value(
                        field
                    )
    return values


def _write(name, entries):
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
    (FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record_what_is_new(data):
    known = recorded("losses")
    if known["trainer_version"] < TRAINER_VERSION:
        known = {"trainer_version": TRAINER_VERSION}
    _write("losses", known | {case: losses(case, data) for case in TRAININGS if case not in known})
    known = recorded("preprocessing")
    for case in PREPROCESSINGS.keys() - known.keys():
        recipe = recipe_with({"features": PREPROCESSINGS[case]}, {"model.kind": "conv1d"})
        features = recipe.settings()["features"]
        known[case] = {"fed": preprocessed(features, data), "features": features}
    _write("preprocessing", dict(sorted(known.items())))
    _write(
        "original-values", dict(sorted((original_values() | recorded("original-values")).items()))
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        record_what_is_new(store(Path(scratch), awkward_clips(), folds=3))
