import pytest
import timm
import torch
from timm.optim import param_groups_weight_decay
from torch import nn

from sensemble.data import readers
from sensemble.scoring.outputs import MAIN, Output
from sensemble.trainers.classifier import Classifier
from sensemble.trainers.optim.optimizers import Optimizer
from sensemble.trainers.optim.weights import Lookahead, MovingAverage, Perturbation
from tests.helpers import store
from tests.layouts import wrist_table
from tests.trainers.fitting import recipe_with, train

SMALL_NET = {"extends": "conv1d", "epochs": 2, "features.resample": 16, "model.width": 16}


def one_weight():
    network = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(network.weight)
    return network


def test_the_average_warms_up_so_that_a_short_run_leaves_its_start_behind():
    network = one_weight()
    average = MovingAverage(network, 0.9995)
    nn.init.ones_(network.weight)
    average.update(0)
    assert average.network.weight.item() == pytest.approx(0.9)
    nn.init.zeros_(network.weight)
    average.update(10**6)
    assert average.network.weight.item() == pytest.approx(0.9 * 0.9995)


def test_lookahead_goes_back_half_way_every_so_many_steps():
    network, seen = one_weight(), []
    lookahead = Lookahead(network, 2)
    for step in range(4):
        network.weight.data += 1
        lookahead.update(step)
        seen.append(network.weight.item())
    assert seen == [1, 1, 2, 2]


def test_perturbation_takes_the_gradient_uphill_and_restores_weights_and_statistics():
    network = nn.ModuleList([nn.Linear(2, 1, bias=False), nn.BatchNorm1d(1)])
    weight = network[0].weight
    weight.data = torch.tensor([[3.0, 4.0]])
    weight.square().sum().backward()
    with Perturbation(step=0.5).perturbed(network):
        network[1](torch.tensor([[1.0], [5.0]]))
        weight.square().sum().backward()
    assert weight.tolist() == [[3, 4]]
    assert weight.grad[0].tolist() == pytest.approx([2 * 3.3, 2 * 4.4])
    assert network[1].running_mean.item() == 0


@pytest.fixture(scope="module")
def wrist(tmp_path_factory):
    return store(tmp_path_factory.mktemp("wrist"), readers.read(wrist_table(repeats=3)))


@pytest.mark.parametrize(
    ("key", "early", "late"),
    [
        ("awp", {"after": 1}, {"after": 2}),
        ("model", {"dropout": 0.5, "dropout_after": 1}, {"dropout": 0.5, "dropout_after": 2}),
    ],
)
def test_late_parts_wait_for_their_epoch(wrist, key, early, late):
    plain, begun, waiting = (
        train(wrist, changes, base=SMALL_NET)[0].weights
        for changes in ({}, {key: early}, {key: late})
    )
    assert begun != plain == waiting


@pytest.mark.parametrize(
    "changes",
    [
        {"ema": 0.9995},
        {"awp": True},
        {"optimizer": {"algorithm": "radam", "lookahead": 5, "lr": 0.1}},
        {"optimizer.algorithm": "adam", "model.drop_path": 0.2},
        {"loss.hierarchical": {}},
        {"model": {"kind": "lstm"}, "loss.triplet": {}},
        {"model": {"kind": "conv-transformer", "width": 16, "stages": 1}},
    ],
    ids=str,
)
def test_each_part_learns_in_a_short_run(wrist, changes):
    _, curves = train(wrist, {"epochs": 20, "batch_size": 8, **changes}, base=SMALL_NET)
    assert curves[-1]["valid_grouped_f1"] > 0.9


def test_heads_learn_their_columns_and_their_frames(wrist, tmp_path):
    changes = {"epochs": 25, "batch_size": 8, "heads": {"orientation": {}, "phase": {"pool": True}}}
    result, _ = train(wrist, changes, base=SMALL_NET)
    assert set(result.valid) == {MAIN, Output(head="orientation")}
    rows = wrist.clips.rows(sorted(wrist.ids[wrist.folds[0].valid]))
    wanted = wrist.for_head("orientation").labels[rows]
    assert (result.valid[Output(head="orientation")].argmax(axis=1) == wanted).mean() > 0.9

    (tmp_path / "weights").write_bytes(result.weights[0])
    model = Classifier.trained(recipe_with(changes, SMALL_NET), wrist, tmp_path / "weights").eval()
    phase = model(model.pipeline.for_predicting(wrist.clips, rows)).heads["phase"].argmax(dim=2)
    names = wrist.clips.annotations["phase"].values
    assert [names[code] for code in phase.mode(dim=0).values[[1, -2]]] == ["Transition", "Gesture"]


@pytest.mark.parametrize("backbone", ["test_vit", "xcit_nano_12_p16_224", "maxvit_pico_rw_256"])
def test_weight_decay_spares_what_timm_spares(backbone):
    network = timm.create_model(backbone)
    spared, _ = param_groups_weight_decay(
        network, 0.1, no_weight_decay_list=network.no_weight_decay()
    )
    _, ours = Optimizer().build(nn.ModuleList([network])).param_groups
    temperatures = {p for name, p in network.named_parameters() if name.endswith("temperature")}
    assert set(ours["params"]) == set(spared["params"]) | temperatures  # which XCiT's blocks name
    assert ours["weight_decay"] == 0
    assert any(weights.ndim > 1 for weights in ours["params"])
