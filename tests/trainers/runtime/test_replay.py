"""What a GPU's replay relies on, proven on a CPU: a step traced once serves all later steps."""

import numpy as np
import pytest
import torch

from sensemble.scoring.outputs import MAIN
from sensemble.trainers import LOSSES, MODELS
from sensemble.trainers.batching import draw_batches
from sensemble.trainers.classifier import Classifier
from sensemble.trainers.fit import fit
from sensemble.trainers.job import Job
from sensemble.trainers.recipe import Recipe
from tests.trainers.fitting import ONE_THREAD, Curves, recipe_with
from tests.trainers.host_dependent import plug_in
from tests.trainers.models import EVERY_FORM, SOLVED, settings_for
from tests.trainers.tracing import as_on_a_gpu

ONE_LENGTH = {"features.resample": 12}
TRAINED = [(kind, form) for kind, form in EVERY_FORM if kind not in SOLVED]


def trained(data, settings, replays):
    """The losses of each epoch, the weights, and how many steps were replays."""
    job = Job.without([0], settings, data, ONE_THREAD)
    if settings["soft_labels"]:
        soft = np.random.default_rng(0).dirichlet(np.ones(3), len(job.train_ids))
        job = Job(**vars(job) | {"soft_labels": soft})
    with as_on_a_gpu(replays) as count:
        result = fit(job, data, curves := Curves())
        return curves, result.weights, count()


def both_ways(data, changes, base):
    settings = recipe_with(changes, base).settings()
    return trained(data, settings, replays=True), trained(data, settings, replays=False)


def assert_replay_is_eager(data, changes, base, least=4):
    (*replayed, count), (*eager, none) = both_ways(data, changes, base)
    assert count >= least
    assert none == 0
    assert replayed == eager


def test_every_shipped_loss_and_trained_model_declares_replay():
    parts = {**MODELS.available(), **LOSSES.available()}
    assert {name for name, part in parts.items() if not part.declares_replay()} == SOLVED


@pytest.mark.parametrize(("kind", "form"), TRAINED)
def test_a_model_replays_on_clips_of_one_length(awkward, kind, form):
    assert_replay_is_eager(awkward, {"epochs": 3, **ONE_LENGTH}, settings_for(kind, form))


@pytest.mark.filterwarnings("error:The training step")
@pytest.mark.parametrize(("kind", "form"), TRAINED)
def test_a_model_replays_on_padded_clips_or_says_that_it_cannot(awkward, kind, form):
    base, changes = settings_for(kind, form), {"epochs": 4, "features.window.frames": 32}
    if Recipe.from_settings(base).model.can_replay(padded=True):
        assert_replay_is_eager(awkward, changes, base)
    else:
        assert trained(awkward, recipe_with(changes, base).settings(), replays=True)[2] == 0


@pytest.mark.parametrize("name", LOSSES.available())
def test_a_loss_replays(awkward, name):
    changes = {"epochs": 3, f"loss.{name}": {}, "soft_labels": 0.3, "model.depth": 1}
    assert_replay_is_eager(awkward, changes | ONE_LENGTH, settings_for("conv1d"))


def test_class_weights_and_balanced_sampling_replay(awkward):
    changes = {"epochs": 3, "class_weights": 1, "balanced_sampling": 0.5, "soft_labels": 0.3}
    assert_replay_is_eager(awkward, changes | ONE_LENGTH, settings_for("conv1d"))


@pytest.mark.parametrize("algorithm", ["adamw", "adam", "radam", "muon"])
def test_an_optimiser_replays_through_every_phase(awkward, algorithm):
    changes = {
        "epochs": 6,
        "optimizer": {"algorithm": algorithm, "lookahead": 2},
        "model": {"depth": 1, "dropout": 0.3, "dropout_after": 2},
        "awp.after": 4,
        "ema": 0.9,
    }
    assert_replay_is_eager(awkward, changes | ONE_LENGTH, settings_for("conv1d"), least=12)


def test_a_plug_in_that_declares_it_is_replayed(awkward):
    assert_replay_is_eager(awkward, {}, plug_in("declaring"))


@pytest.mark.parametrize(
    "recipe",
    [plug_in("silent", "counts"), plug_in("declaring") | {"loss.ramped": {}}],
    ids=["a model", "a subclass of a loss that declares it"],
)
def test_a_plug_in_that_does_not_declare_it_is_not(awkward, recipe):
    assert trained(awkward, recipe_with({}, recipe).settings(), replays=True)[2] == 0


@pytest.mark.parametrize("how", ["counts", "draws"])
def test_these_tests_catch_python_that_a_recording_would_freeze(awkward, how):
    (_, replayed, count), (_, eager, _) = both_ways(awkward, {}, plug_in("declaring", how))
    assert count > 0
    assert replayed != eager


@pytest.mark.parametrize(("how", "cause"), [("sends", "from the host"), ("reads", "synchroniz")])
def test_a_step_that_sends_or_reads_values_falls_back_to_the_same_bytes(awkward, how, cause):
    with pytest.warns(RuntimeWarning, match=f"could not be recorded.*{cause}") as said:
        fallen_back, eager = both_ways(awkward, {}, plug_in("declaring", how))
    assert fallen_back == eager
    assert len(said) == 1


@pytest.mark.parametrize("similar", [True, False])
def test_a_gpus_batches_have_one_size_and_hold_every_row(small, similar):
    recipe = recipe_with({"batch_size": 8, "similar_lengths": similar}, {"model.kind": "lstm"})
    for rows in range(2, len(small)):
        rng = np.random.default_rng(rows)
        batches = draw_batches(recipe, small.clips, np.arange(rows), rng, "cuda")
        assert len(set(map(len, batches))) == 1
        assert set(drawn := np.concatenate(batches)) == set(range(rows))
        assert len(drawn) < rows + len(batches)


@pytest.mark.parametrize("lengths", [{}, ONE_LENGTH], ids=["padded", "one length"])
@pytest.mark.parametrize(("kind", "form"), EVERY_FORM)
def test_a_gpus_few_shapes_change_no_prediction(awkward, kind, form, lengths):
    model = Classifier(recipe_with({"batch_size": 2, **lengths}, settings_for(kind, form)), awkward)
    rows, sizes = np.random.default_rng(0).permutation(21), set()
    expected = model.predict(awkward.clips, rows).probabilities[MAIN.head]
    model.register_forward_pre_hook(lambda _, inputs: sizes.add(len(inputs[0])))
    with as_on_a_gpu():
        probabilities = model.predict(awkward.clips, rows).probabilities[MAIN.head]
    np.testing.assert_allclose(probabilities, expected, atol=1e-5)
    assert sizes == {8}


@pytest.mark.parametrize("lengths", [{}, ONE_LENGTH], ids=["padded", "one length"])
@pytest.mark.parametrize("kind", ["conv1d", "conv-transformer"])
def test_nor_any_gradient_or_running_statistic(awkward, kind, lengths):
    recipe = recipe_with({"model.drop_path": 0, **lengths}, settings_for(kind))

    def after_a_pass():
        torch.manual_seed(0)
        model = Classifier(recipe, awkward).train()
        batch = model.with_static_shapes(model.pipeline.for_predicting(awkward.clips, np.arange(9)))
        model(batch).logits.sin().sum().backward()
        return [weights.grad for weights in model.encoder.parameters()], model.state_dict()

    expected = after_a_pass()
    with as_on_a_gpu():
        torch.testing.assert_close(after_a_pass(), expected, atol=1e-3, rtol=1e-3)
