"""Pretrained weights reach the model, from a Hugging Face cache that the test fills itself."""

import pytest
import safetensors.torch
import timm
import torch
from huggingface_hub import constants

from sensemble.core.errors import SensembleError
from sensemble.trainers.classifier import Classifier
from tests.trainers.fitting import recipe_with

BACKBONE = "test_resnet.r160_in1k"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no-token"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return tmp_path / "hub"


@pytest.fixture
def published(cache):
    """Random weights, stored as the hub's client stores those that it has downloaded."""
    weights = timm.create_model(BACKBONE).state_dict()
    for values in weights.values():
        if values.is_floating_point():
            values.uniform_(0.01, 0.1)
    repository, revision = cache / f"models--timm--{BACKBONE}", "0" * 40
    snapshot = repository / "snapshots" / revision
    snapshot.mkdir(parents=True)
    safetensors.torch.save_file(weights, snapshot / "model.safetensors")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(revision)
    return weights


def recipe(kind="timm", **options):
    model = {"kind": kind, "backbone": BACKBONE, **options}
    return recipe_with({}, {"model": model, "features.resize": [16, 16]})


def backbone_weights(classifier):
    return classifier.encoder.look.network.state_dict()


@pytest.mark.parametrize(("kind", "channels"), [("timm", 3), ("sensor-image", 1)])
def test_a_new_model_starts_from_the_published_weights(awkward, published, kind, channels):
    expected = {name: values for name, values in published.items() if not name.startswith("fc.")}
    if channels == 1:  # the three colours' kernels are added up
        expected["conv1.0.weight"] = expected["conv1.0.weight"].sum(dim=1, keepdim=True)
    torch.testing.assert_close(backbone_weights(Classifier(recipe(kind), awkward)), expected)


def test_a_model_can_start_from_scratch(awkward, published):
    weights = backbone_weights(Classifier(recipe(pretrained=False), awkward))
    assert not torch.equal(weights["conv1.0.weight"], published["conv1.0.weight"])


def test_a_trained_model_loads_without_the_published_weights(awkward, cache, published, tmp_path):
    model = Classifier(recipe(), awkward)
    (tmp_path / "weights").write_bytes(model.weights())
    cache.rename(tmp_path / "elsewhere")
    loaded = Classifier.trained(recipe(), awkward, tmp_path / "weights")
    torch.testing.assert_close(loaded.state_dict(), model.state_dict())
    with pytest.raises(SensembleError, match=r"Could not get the pretrained.*pretrained=false"):
        Classifier(recipe(), awkward)
