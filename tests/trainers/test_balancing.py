import numpy as np
import pytest
import torch
import torch.nn.functional as F

from sensemble import SensembleError
from sensemble.data.sensors import Sensor
from sensemble.data.source import Source
from sensemble.scoring.outputs import MAIN
from sensemble.trainers import LOSSES, Outputs, Targets
from sensemble.trainers.balancing import balanced_rows, class_weights
from tests.helpers import TINY, store
from tests.trainers.fitting import recipe_with, train

LABELS = np.repeat([0, 2, 3], [81, 9, 1])
ROCKET = {"extends": "rocket", "model.groups": 2, "epochs": 1}
NETWORK = TINY | {"epochs": 6}


def skewed_set(folder, held_out_rare=40):
    """A rare class with a faint bump. A tenth of fold 1 has it, which is what fold 0 trains on."""
    labels = np.r_[np.arange(100) < held_out_rare, np.arange(300) % 10 == 0].astype(int)
    waves = np.random.default_rng(0).normal(size=(400, 16, 1))
    waves[labels == 1, 4:12] += 0.6
    source = Source(
        "the test",
        [f"{row:03}" for row in range(400)],
        [Sensor("x", "plain", (1,))],
        lambda: ({"x": wave} for wave in waves),
        list(map(str, labels)),
        {"part": ["0"] * 100 + ["1"] * 300},
    )
    return store(folder, source, fold_column="part")


@pytest.fixture(scope="module")
def skewed(tmp_path_factory):
    return skewed_set(tmp_path_factory.mktemp("skewed"))


def test_weights_fall_with_a_power_of_the_count_and_average_one():
    weights = class_weights(LABELS, 5, 0.5)
    np.testing.assert_allclose(weights / weights[3], [1 / 9, 1, 1 / 3, 1, 1], rtol=1e-6)
    assert weights[LABELS].mean() == pytest.approx(1)
    assert (class_weights(LABELS, 5, 0) == 1).all()


@pytest.mark.parametrize(("power", "counts"), [(0, [81, 9, 1]), (0.5, [63, 21, 7]), (1, [30] * 3)])
def test_an_epoch_keeps_its_size_and_spreads_its_draws(power, counts):
    rows = 100 + np.arange(len(LABELS))
    drawn = balanced_rows(rows, LABELS, power, np.random.default_rng(0)) - 100
    assert len(drawn) == len(rows)
    assert np.bincount(LABELS[drawn])[[0, 2, 3]] == pytest.approx(counts, abs=1)
    repeats = np.bincount(drawn, minlength=len(rows))
    assert repeats[LABELS == 0].max() == 1 <= repeats[LABELS == 2].min()


def test_mixed_and_soft_labels_are_weighted_by_their_own_classes():
    logits = torch.randn(3, 3, generator=torch.Generator().manual_seed(0))
    labels, share, weights = torch.arange(3), torch.tensor([0.2, 0.5, 1]), torch.tensor([0.5, 1, 4])
    teacher = logits.flip(0).softmax(dim=1)
    mixed = torch.lerp(F.one_hot(labels.roll(1)).float(), torch.eye(3), share[:, None])
    expected = F.cross_entropy(logits, torch.lerp(mixed, teacher, 0.3), weights)
    targets = Targets(labels, labels.roll(1), share, teacher, 0.3, torch.arange(3), weights)
    for name, options in {"cross_entropy": {}, "hierarchical": {"merged": 0}}.items():
        loss = LOSSES.available()[name](**options)(Outputs(logits, None), targets, 0)
        torch.testing.assert_close(loss, expected)


@pytest.mark.parametrize(
    ("base", "key"),
    [(NETWORK, "class_weights"), (NETWORK, "balanced_sampling"), (ROCKET, "class_weights")],
)
def test_the_rare_classs_recall_rises(skewed, base, key):
    plain, balanced = (
        train(skewed, {key: power}, base=base)[0].valid[MAIN][:40].argmax(axis=1).mean()
        for power in (0, 1)
    )
    assert balanced > plain + 0.2


@pytest.mark.parametrize("base", [TINY | {"balanced_sampling": 0.5}, ROCKET])
def test_the_validation_fold_is_not_counted(skewed, tmp_path, base):
    first, second = (
        train(data, {"class_weights": 0.5}, base=base)[0].weights
        for data in (skewed, skewed_set(tmp_path, held_out_rare=90))
    )
    assert first == second


def test_a_solver_refuses_balanced_sampling():
    with pytest.raises(SensembleError, match="Remove balanced_sampling"):
        recipe_with({"balanced_sampling": 1}, "rocket")
