"""Each shortcut of the trainer against the slow and obvious way."""

import copy
import json
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks import simulated
from benchmarks.plain_conv_transformer import ConvTransformer as PaddedConvTransformer
from sensemble.data.source import Source
from sensemble.trainers import TRANSFORMS, Inputs
from sensemble.trainers.batching import draw_batches
from sensemble.trainers.features.gaps import mean_known
from sensemble.trainers.features.resampling import stretched
from sensemble.trainers.fit import fit
from sensemble.trainers.job import Job
from sensemble.trainers.models.conv_transformer import ConvTransformer
from sensemble.trainers.models.layers import Padding
from sensemble.trainers.models.packing import Packing
from sensemble.trainers.models.placement import Placement, Segments
from sensemble.trainers.narrowing import narrowed
from sensemble.trainers.optim.muon import Muon
from sensemble.trainers.pipeline import Pipeline
from sensemble.trainers.runtime import cpu_convolutions
from sensemble.trainers.runtime.backbone_tuning import tune
from sensemble.trainers.runtime.machine import ResourceEstimate
from sensemble.trainers.runtime.transfer import gathered
from sensemble.trainers.transforms.chain import Augment
from tests.helpers import store
from tests.trainers.batches import EVERY_KIND, POINTS, raw_batch
from tests.trainers.fitting import ONE_THREAD, Curves, recipe_with

LENGTHS = st.lists(st.integers(1, 30), min_size=1, max_size=5)
SEEDS = st.integers(0, 9999)
IN_TIME = ["speed_up", "stretch", "time_mask", "time_crop", "time_shift", "time_warp", "zero_pad"]


@pytest.fixture(scope="module")
def every_kind(tmp_path_factory):
    rng = np.random.default_rng(0)
    clips = [
        {sensor.name: rng.normal(size=(length, *sensor.shape)) for sensor in EVERY_KIND}
        for length in rng.integers(5, 100, 120)
    ]
    ids, labels = [f"c{row}" for row in range(120)], list("abc" * 40)
    source = Source("the test", ids, EVERY_KIND, lambda: iter(clips), labels)
    return store(tmp_path_factory.mktemp("kinds"), source)


def assert_tuning_changes_nothing(usual, x):
    tune(fast := copy.deepcopy(usual.double()))
    x, found = x.double().contiguous(memory_format=torch.channels_last).requires_grad_(), []
    for network in (usual, fast):
        with mock.patch.object(cpu_convolutions, "_HAS_AVX512", False):  # take every shortcut
            y = network(x)
        found.append((y, *torch.autograd.grad(y.sin().sum(), (x, *network.parameters()))))
    assert list(map(type, fast.modules())) != list(map(type, usual.modules()))
    for own, expected in zip(*found, strict=True):
        torch.testing.assert_close(
            own, expected, rtol=0, atol=1e-4 * expected.abs().max().item() + 1e-6
        )


@pytest.mark.parametrize("size", [(1, 1), (2, 2), (3, 5), (7, 8), (16, 24)])
@pytest.mark.parametrize(
    "form",
    [
        (64, 7, 1),
        (64, 7, 3, 1, 1, 1, 1, False),
        (5, 7, 3, 2, 1, 1, 1, False),
        (6, 6, 5, 1, 2, 1, 6, False),
        (6, 6, 5, 2, 2, 1, 6, False),
    ],
)
def test_a_tuned_convolution_gives_the_same_values_and_gradients(form, size):
    torch.manual_seed(0)
    assert_tuning_changes_nothing(nn.Conv2d(*form), torch.randn(3, form[0], *size))


def test_so_does_a_whole_efficientnet():
    torch.manual_seed(0)
    assert_tuning_changes_nothing(timm.create_model("test_efficientnet"), torch.randn(4, 3, 64, 64))


@given(
    lengths=LENGTHS, seed=SEEDS, names=st.lists(st.sampled_from(IN_TIME), max_size=3, unique=True)
)
def test_changes_of_time_in_one_pass_land_where_they_do_in_turn(lengths, seed, names):
    """On a ramp, interpolating twice loses nothing."""
    batch = raw_batch(lengths).map(
        lambda _, its: its * 0 + torch.arange(its.shape[1]).view(-1, *[1] * (its.ndim - 2))
    )
    fused = Augment(raw=dict.fromkeys(names)).on_raw(batch, np.random.default_rng(seed), 12)
    rng = np.random.default_rng(seed)
    for name in names:
        batch = TRANSFORMS.available()[name]()(batch, rng)
    torch.testing.assert_close(
        fused.sensors, stretched(batch, 12).sensors, equal_nan=True, atol=1e-3, rtol=0
    )


@given(lengths=LENGTHS, axes=st.sampled_from([(1,), (2,), (1, 2), (1, 2, 3)]))
def test_the_mean_of_what_is_known(lengths, axes):
    values = raw_batch(lengths, missing="body").sensors["body"]
    expected = values.nanmean(axes, keepdim=True)
    torch.testing.assert_close(mean_known(values, axes), expected, equal_nan=True)


def test_clips_gathered_from_resident_frames_are_the_padded_ones(every_kind):
    clips, rows = every_kind.clips, np.array([7, 0, 119, 7])
    for sensor in clips.sensors:
        frames = torch.tensor(clips.frames(sensor.name))
        found = gathered(frames, clips.starts[rows], clips.lengths[rows])
        np.testing.assert_array_equal(found, clips.padded(sensor.name, rows))


def test_batches_of_similar_length_hold_every_row_once_and_pad_less(every_kind):
    clips, padded = every_kind.clips, {}
    for similar in (True, False):
        recipe = recipe_with({"similar_lengths": similar, "batch_size": 8}, {"model.kind": "lstm"})
        batches = draw_batches(recipe, clips, np.arange(120), np.random.default_rng(0))
        assert set(map(len, batches)) == {8}
        assert sorted(np.concatenate(batches)) == list(range(120))
        longest = [clips.lengths[rows].max() for rows in batches]
        assert longest != sorted(longest)
        padded[similar] = 8 * sum(longest) - clips.lengths.sum()
    assert 0.25 < padded[True] / padded[False] < 0.75, "sorted exactly, batches hold few classes"


def test_muon_steps_along_the_gradients_singular_vectors():
    torch.manual_seed(0)
    wide, tall, bias = (nn.Parameter(torch.zeros(its)) for its in [(32, 96), (96, 4, 3, 3), (9,)])
    optimizer = Muon([{"params": [wide, tall], "weight_decay": 0.0}, {"params": [bias]}], 1.0)
    gradients = [torch.randn_like(its) for its in (wide, tall, bias)]
    wide.grad, tall.grad, bias.grad = (its.clone() for its in gradients)
    optimizer.step()
    for weights, gradient in zip((wide, tall), gradients, strict=False):
        left, _, right = torch.linalg.svd(gradient.flatten(1), full_matrices=False)
        along = -left.T @ weights.detach().flatten(1) @ right.T / (0.2 * 96**0.5)
        torch.testing.assert_close(along, along.diag().diag(), atol=1e-4, rtol=0)
        assert 0.6 < along.diag().min() < along.diag().max() < 1.3
    torch.testing.assert_close(bias.detach(), -gradients[2].sign())


class HostReads(TorchDispatchMode, Curves):
    """Notes what would make the host wait for a GPU, between the first step and the last."""

    WAITING = ("_local_scalar_dense", "nonzero", "masked_select", "equal", "unique")

    def __init__(self):
        super().__init__()
        self.seen, self.steps = [], []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        masked = "index" in str(op) and any(
            isinstance(its, list) and any(getattr(i, "dtype", None) == torch.bool for i in its)
            for its in args
        )
        if masked or any(name in str(op) for name in self.WAITING):
            self.seen.append(str(op))
        return op(*args, **(kwargs or {}))

    def step(self, epoch, done, seconds):
        self.steps.append(len(self.seen))


@pytest.mark.parametrize("name", ["conv1d-muon", "conv-transformer", "radar-tiny"])
def test_no_step_reads_a_value_back(every_kind, name):
    changes = {"epochs": 1, "batch_size": 16, "loss.triplet": {}, "awp": True, "ema": 0.9}
    job = Job.without([0], recipe_with(changes, name).settings(), every_kind, ONE_THREAD)
    with HostReads() as reads:
        fit(job, every_kind, reads)
    assert reads.seen[reads.steps[0] : reads.steps[-1]] == []
    assert len(reads.seen) > reads.steps[-1], "the epoch's loss is read, and must be noticed"


def test_the_demand_grows_with_the_batch(small):
    few, many = (
        ResourceEstimate.of(recipe_with({"batch_size": size}), small) for size in (2, 2000)
    )
    assert few.memory < many.memory


@given(lengths=LENGTHS, training=st.booleans())
def test_the_packed_conv_transformer_is_the_padded_one(lengths, training):
    options = ConvTransformer(width=8, heads=2, kernel=5, convs=2, drop_path=0)
    batch = raw_batch(lengths).map(lambda _, its: its.nan_to_num().double())
    inputs = Inputs(tuple(batch.layout.values()), None, None)
    torch.manual_seed(0)
    packed = options.build(inputs, True).double().train(training)
    padded = PaddedConvTransformer(inputs.channels, options.model_dump()).double().train(training)
    padded.load_state_dict(packed.state_dict())
    padding = Padding.of(batch)
    expected = padding.zeroed(padded(batch.flat(), padding))
    torch.testing.assert_close(packed(batch).steps, expected, atol=1e-4, rtol=0)


def test_a_clip_that_drops_a_branch_passes_it_unchanged_and_the_others_make_up_for_it():
    packing = Packing(
        Padding.from_lengths(lengths := np.arange(400) % 5 + 1, 5, torch.device("cpu"))
    )
    torch.manual_seed(0)
    found = packing.residual(torch.ones(lengths.sum(), 1), lambda x, _: 3 * x, 0.25)
    by_clip = packing.mean(found)
    assert set(by_clip.flatten().tolist()) == {1, 5}
    assert by_clip.mean() == pytest.approx(4, abs=0.2)


def test_a_rocket_reads_one_value_back(every_kind):
    job = Job.without([0], recipe_with({"epochs": 2}, "rocket").settings(), every_kind, ONE_THREAD)
    with HostReads() as reads:
        fit(job, every_kind, reads)
    assert reads.seen == ["aten._local_scalar_dense.default"]


@given(taken=st.lists(st.booleans(), min_size=1, max_size=20).filter(any), lengths=LENGTHS)
def test_rows_moved_by_gathers_have_the_values_and_gradients_of_indexing(taken, lengths):
    taken, cpu = np.array(taken), torch.device("cpu")
    placement, segments = (
        Placement(taken.nonzero()[0], len(taken), cpu),
        Segments(np.array(lengths), cpu),
    )
    choosing = torch.eye(len(taken))[taken]
    repeating = torch.eye(len(lengths)).repeat_interleave(torch.tensor(lengths), dim=0)
    for function, matrix in [
        (placement.collect, choosing),
        (placement.spread, choosing.T),
        (segments.repeat, repeating),
        (segments.sum, repeating.T),
    ]:
        x, upstream = (
            torch.randn(matrix.shape[1], 3, requires_grad=True),
            torch.randn(len(matrix), 3),
        )
        torch.testing.assert_close(y := function(x), matrix @ x)
        torch.testing.assert_close(torch.autograd.grad(y, x, upstream)[0], matrix.T @ upstream)


def test_only_the_landmarks_that_are_kept_are_augmented_and_the_model_cannot_tell(tmp_path):
    data = store(tmp_path, simulated.signs(20, longest=30), folds=2)
    # A cutout's box is a share of the extent of whichever landmarks there are.
    recipe = recipe_with({"augment.raw.cutout": False}, "asl-base")

    def fed():
        pipeline, rows = Pipeline(recipe, data.clips.sensors), np.arange(20)
        augmented = pipeline.for_training(data.clips, rows, (), np.random.default_rng(0))
        both = augmented.sensors, pipeline.for_predicting(data.clips, rows).sensors
        return both, pipeline.stored_bytes(data.clips) / data.clips.frames("landmarks").nbytes

    few, share = fed()
    with mock.patch("sensemble.trainers.pipeline.narrowed", lambda sensor, _: sensor):
        torch.testing.assert_close(few, fed()[0], atol=1e-4, rtol=0)
    assert share == 118 / 543


@pytest.mark.parametrize(
    ("changes", "loaded"),
    [
        ({}, ("nose", "left_eye", "right_eye")),
        ({"features.derive.centre.reference": 4}, POINTS),
        ({"augment.raw.mirror.pairs": [["nose", 3]]}, POINTS),
        ({"features.derive.no_echo.of": "all"}, POINTS),
        ({"plugins": [{"file": "mine.py", "source": ""}]}, POINTS),
    ],
)
def test_a_landmark_is_loaded_if_anything_may_read_it(changes, loaded):
    base = {"model.kind": "conv1d", "features.derive.centre.points": [0, "left_eye"]}
    assert narrowed(EVERY_KIND[1], recipe_with(changes, base)).points == loaded


def test_the_gpu_benchmark_runs_in_small():
    script = Path(simulated.__file__).with_name("gpu.py")
    results = json.loads(subprocess.check_output([sys.executable, script, "--smoke"]))
    assert results.pop("device") == "cpu"
    assert len(results) == 6
    assert all(figure > 0 for figures in results.values() for figure in figures.values())
