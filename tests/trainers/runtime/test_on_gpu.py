"""Each shipped model on a real GPU: `pytest -m gpu`."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks import simulated
from sensemble.scoring.outputs import MAIN
from sensemble.trainers import checkpoints
from sensemble.trainers.classifier import Classifier
from sensemble.trainers.compatibility import adapted_to_data
from sensemble.trainers.fit import fit
from sensemble.trainers.job import FitCallbacks, Job
from sensemble.trainers.models.layers import Padding
from sensemble.trainers.models.recurrent import run_recurrent
from sensemble.trainers.recipe import Recipe
from sensemble.trainers.runtime import replay
from sensemble.trainers.runtime.hardware import GpuMemoryError, Hardware
from sensemble.trainers.runtime.machine import Machine
from tests.helpers import store
from tests.trainers.fitting import Keeper, recipe_with
from tests.trainers.host_dependent import plug_in
from tests.trainers.models import EVERY_FORM, SOLVED, settings_for

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU."),
    pytest.mark.filterwarnings("error:The training step"),
]

UNTRAINED = {"model.pretrained": False}
SHIPPED = {
    "signeval-cnn": ("small", {**UNTRAINED, "early_stopping": False}),
    "radar-cnn": ("small", {**UNTRAINED, "augment.enabled": 13, "loss.arcface": {}}),
    "conv1d-muon": ("skeletons", {"loss.supcon": {}, "loss.focal": {}}),
    "asl-small": ("skeletons", {"awp.after": 2, "model.dropout_after": 2}),
    "asl-base": ("signs", {"awp.after": 1, "model.dropout_after": 1}),
    "cmi-3rd-base": ("wrist", {}),
    "cmi-30th-base": ("wrist", {**UNTRAINED, "soft_labels": 0}),
    "cmi-55th-base": ("wrist", {}),
}


@pytest.fixture(scope="module")
def skeletons(tmp_path_factory):
    return store(tmp_path_factory.mktemp("skeletons"), simulated.skeletons(84), folds=2)


@pytest.fixture(scope="module")
def signs(tmp_path_factory):
    return store(tmp_path_factory.mktemp("signs"), simulated.signs(48, longest=60), folds=3)


@pytest.fixture(scope="module")
def wrist(tmp_path_factory):
    return store(tmp_path_factory.mktemp("wrist"), simulated.wrist(40))


@pytest.fixture
def replays(monkeypatch):
    """Grows by one with each replay."""
    seen, real = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: seen.append(real(graph)))
    return seen


def job_for(recipe, data):
    hardware = Hardware("cuda", 1, "bf16" if Machine.detect().native_bf16 else "fp32")
    return Job.without([0], adapted_to_data(recipe, data)[0].settings(), data, hardware)


def outcome(job, data, callbacks=None):
    result = fit(job, data, FitCallbacks() if callbacks is None else callbacks)
    return result.weights[0], result.valid[MAIN].tobytes()


def eagerly(job, data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(replay, "_MOST_RECORDINGS", 0)
        return outcome(job, data)


def assert_sound(job, data, monkeypatch, tmp_path):
    """The same bytes twice, eager and resumed, and the probabilities that a CPU gives."""
    monkeypatch.setattr(checkpoints, "_MOST_OF_THE_TIME", 1e9)
    weights, probabilities = first = outcome(job, data)
    # Compared apart from the assertion, which would print megabytes.
    same = {
        "twice": outcome(replace(job, checkpoint_seconds=0), data, keeper := Keeper()) == first,
        "eager": eagerly(job, data) == first,
        "resumed": outcome(job, data, Keeper(keeper.saved[len(keeper.saved) // 3])) == first,
    }
    assert same == dict.fromkeys(same, True)
    (tmp_path / "weights").write_bytes(weights)
    model = Classifier.trained(Recipe.from_settings(job.recipe), data, tmp_path / "weights")
    on_cpu = model.predict(data.clips, data.clips.rows(job.valid_ids)).probabilities[MAIN.head]
    np.testing.assert_allclose(np.frombuffer(probabilities, np.float32), on_cpu.ravel(), atol=1e-4)


@pytest.mark.parametrize("padded", [False, True], ids=["one length", "padded"])
@pytest.mark.parametrize(("kind", "form"), EVERY_FORM)
def test_every_model(awkward, kind, form, padded, replays, monkeypatch, tmp_path):
    lengths = {"features.window.frames": 32} if padded else {"features.resample": 12}
    recipe = recipe_with({"epochs": 4, **lengths}, settings_for(kind, form))
    assert_sound(job_for(recipe, awkward), awkward, monkeypatch, tmp_path)
    assert bool(replays) == (kind not in SOLVED and recipe.model.can_replay(padded))


@pytest.mark.parametrize("name", SHIPPED)
def test_the_published_recipes(request, name, replays, monkeypatch, tmp_path):
    source, changes = SHIPPED[name]
    data = request.getfixturevalue(source)
    recipe = recipe_with({"epochs": 3, "batch_size": 12, **changes}, name)
    assert_sound(job_for(recipe, data), data, monkeypatch, tmp_path)
    assert bool(replays) == (name != "asl-base")


@pytest.mark.parametrize("how", ["sends", "reads", "waits"])
def test_a_failed_recording_gives_the_same_bytes_and_harms_no_later_fit(awkward, replays, how):
    sound, failing = (
        job_for(recipe_with({}, plug_in("declaring", way)), awkward) for way in ("tensors", how)
    )
    before = outcome(sound, awkward)
    with pytest.warns(RuntimeWarning, match="could not be recorded"):
        fallen_back = outcome(failing, awkward)
    assert fallen_back == eagerly(failing, awkward)
    replays.clear()
    assert outcome(sound, awkward) == before
    assert replays


@pytest.mark.parametrize("lengths", [[4, 4], [4, 2]])
def test_recurrent_layers_stay_out_of_fp16(lengths):
    layer, x = torch.nn.GRU(8, 8, batch_first=True).cuda(), torch.ones(2, 4, 8, device="cuda")
    with torch.autocast("cuda", torch.bfloat16):
        output = run_recurrent(
            layer, x.bfloat16(), Padding.from_lengths(np.array(lengths), 4, x.device)
        )
    assert output.dtype == torch.float32


def test_a_full_gpu_is_named_and_torchs_settings_come_back():
    with pytest.raises(GpuMemoryError), Hardware("cuda", 1).deterministic() as device:
        torch.empty(2**42, device=device)
    assert not torch.are_deterministic_algorithms_enabled()
    assert torch.utils.deterministic.fill_uninitialized_memory
