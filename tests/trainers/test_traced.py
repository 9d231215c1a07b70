"""Every feature and model can be traced from raw clips, and then agrees with `predict`."""

import numpy as np
import pytest
import torch

from sensemble.data.clips import Clips
from sensemble.scoring.outputs import ALL_SENSORS, MAIN
from sensemble.trainers import FEATURES
from sensemble.trainers.classifier import Classifier
from sensemble.trainers.traced import trace
from tests.trainers.batches import EVERY_KIND
from tests.trainers.fitting import recipe_with, train
from tests.trainers.models import EVERY_FORM, SOLVED, settings_for

LENGTHS = [1, 2, 5, 12, 31, 70]
SMALL_MODEL = {"model": {"kind": "conv1d", "width": 16, "depth": 1, "kernel": 3, "timed": True}}
MORE_FORMS = [
    ("lstm", {"model.depth": 2, "model.patch": 2}),
    ("conv-transformer", {"model.patch": 4}),
]


@pytest.fixture(scope="module")
def unseen():
    """Clips with gaps, invalid readings, a missing sensor and ends that repeat one frame."""
    rng = np.random.default_rng(1)
    clips = [
        {sensor.name: rng.normal(size=(length, *sensor.shape)) for sensor in EVERY_KIND}
        for length in LENGTHS
    ]
    clips[2]["acc"][:] = np.nan
    clips[3]["rot"][4], clips[3]["tof"][5, 0, 0] = 0, -1
    clips[4]["thm"][1::2], clips[4]["acc"][8:20] = np.nan, np.nan
    for values in (*clips[4].values(), *clips[5].values()):
        values[-9:] = values[-9]
    clips[5]["radar"][-4] += 1  # which ends the trimming, whether or not the recipe reads it
    return Clips.in_memory(list("abcdef"), EVERY_KIND, clips, {"side": list("lrrllr")}, {})


def assert_trace_agrees(model, clips, view=ALL_SENSORS):
    """All the clips in one padded batch, and each alone."""
    every_row = np.arange(len(clips))
    expected = model.predict(clips, every_row, view).probabilities[MAIN.head]
    assert np.ptp(expected, axis=0).max() > 1e-4, "the model ignores its input"
    program = trace(model, view).module()
    for rows in (every_row, *every_row[:, None]):
        values = {
            sensor.name: torch.from_numpy(clips.padded(sensor.name, rows)) for sensor in EVERY_KIND
        }
        is_left = torch.from_numpy(clips.columns["side"][rows] == "l")
        facts = dict.fromkeys(model.recipe.features.corrections, is_left)
        with torch.no_grad():
            probabilities = program(values, torch.from_numpy(clips.lengths[rows]), facts)
        np.testing.assert_allclose(probabilities, expected[rows], atol=2e-6)


def untrained(data, changes, base=SMALL_MODEL):
    torch.manual_seed(0)
    return Classifier(recipe_with(changes, base), data)


def trained(data, changes, base, folder):
    (folder / "weights").write_bytes(train(data, changes, base=base)[0].weights[0])
    return Classifier.trained(recipe_with(changes, base), data, folder / "weights")


@pytest.mark.parametrize("name", ["conv1d-muon", "rocket", "multirocket"])
def test_a_trained_recipe(awkward, unseen, tmp_path, name):
    changes = {"epochs": 2, "features.handedness": {"column": "side", "values": "l"}}
    assert_trace_agrees(trained(awkward, changes, name, tmp_path), unseen)


@pytest.mark.parametrize("name", FEATURES.available())
def test_a_feature(awkward, unseen, name):
    features = {"derive": {name: None}, "standardize": "none", "bridge_gaps": False}
    assert_trace_agrees(untrained(awkward, {"features": features}), unseen)


PREPROCESSINGS = {
    "first frames": {"window": {"frames": 9, "keep": "first"}},
    "last frames": {"window": {"frames": 9}},
    "padded window": {"window": {"frames": 9, "short": "pad"}},
    "repeated window": {"window": {"frames": 9, "short": "repeat"}},
    "resize": {"resize": [9, 5], "sensors": ["radar"]},
    "smoothed": {"resample": 5, "low_pass": True},
    "trimmed by an unread sensor": {"trim": True},
    "corrections": {
        "sensors": ["rot", "tof", "body"],
        "upside_down": {"column": "side", "values": "l", "swap": [[1, 2]]},
        "handedness": {"column": "side", "values": "l", "turn": 30, "flip_grids": True},
        "derive": {"centre": {"points": [1], "reference": "nose", "axes": "xy"}},
    },
}


@pytest.mark.parametrize("case", PREPROCESSINGS)
def test_a_preprocessing_option(awkward, unseen, case):
    features = {"sensors": ["thm"], **PREPROCESSINGS[case]}
    assert_trace_agrees(untrained(awkward, {"features": features}), unseen)


def test_a_view(awkward, unseen):
    changes = {"features.sensors": ["gyro", "thm"], "views": {"motion": ["gyro"]}}
    assert_trace_agrees(untrained(awkward, changes), unseen, "motion")


@pytest.mark.parametrize(("kind", "form"), [*EVERY_FORM, *MORE_FORMS])
def test_a_model(awkward, unseen, tmp_path, kind, form):
    features = {"sensors": ["radar", "rot", "tof"], "bridge_gaps": False}
    features["derive"] = {"gravity_free": False, "difference": False}
    given = awkward, {"features": features}, settings_for(kind, form)
    model = trained(*given, tmp_path) if kind in SOLVED else untrained(*given)
    assert_trace_agrees(model, unseen)
