import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from sensemble.trainers import LOSSES, Outputs, Targets

ALL = LOSSES.available()


def value(name, labels, logits=None, embeddings=None, progress=1.0, **options):
    labels = torch.as_tensor(labels)
    targets = Targets(labels, labels, torch.ones(len(labels)))
    return ALL[name](**options)(Outputs(logits, embeddings), targets, progress).item()


def random_rows(seed):
    rng = np.random.default_rng(seed)
    embeddings = rng.normal(size=(9, 4))
    return (
        rng.integers(4, size=9),
        embeddings,
        embeddings / np.linalg.norm(embeddings, axis=1)[:, None],
    )


def test_mixed_cross_entropy_equals_cross_entropy_on_mixed_labels():
    logits = torch.randn(3, 4, generator=torch.Generator().manual_seed(0))
    first, other, share = (
        torch.tensor([0, 1, 2]),
        torch.tensor([2, 0, 1]),
        torch.tensor([0.2, 0.5, 1]),
    )
    soft = share[:, None] * F.one_hot(first, 4) + (1 - share[:, None]) * F.one_hot(other, 4)
    loss = ALL["cross_entropy"](label_smoothing=0.1)(
        Outputs(logits, None), Targets(first, other, share), 0
    )
    torch.testing.assert_close(loss, F.cross_entropy(logits, soft, label_smoothing=0.1))


def test_focal_by_hand():
    logits = torch.tensor([[0.8, 0.2]]).log()
    assert value("focal", [0], logits) == pytest.approx(-(0.2**2) * math.log(0.8), rel=1e-5)


@pytest.mark.parametrize(
    ("name", "progress", "angle"),
    [("arcface", 1, 1.5), ("arcface", 0.25, 1.25), ("arcface", 0, 1), ("sphereface", 1, 1.35)],
)
def test_angular_margins_by_hand(name, progress, angle):
    logits = 30 * torch.tensor([[1.0, 1.2]]).cos()
    expected = math.log1p(math.exp(30 * (math.cos(1.2) - math.cos(angle))))
    assert value(name, [0], logits, progress=progress) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("loss", [ALL["arcface"](), ALL["sphereface"](margin=4)])
def test_a_wider_angle_always_costs_more(loss):
    assert (loss.with_margin(torch.linspace(0, math.pi, 200), 1.0).diff() < 0).all()


@given(st.integers(0, 999))
def test_triplet_equals_a_loop(seed):
    labels, embeddings, unit = random_rows(seed)
    terms = []
    for row, label in enumerate(labels):
        distance = np.linalg.norm(unit - unit[row], axis=1)
        if 1 < (labels == label).sum() < len(labels):
            terms.append(distance[labels == label].max() - distance[labels != label].min() + 0.3)
    expected = np.mean([term for term in terms if term > 0] or [0])
    assert value("triplet", labels, embeddings=torch.tensor(embeddings)) == pytest.approx(expected)


@given(st.integers(0, 999))
def test_supcon_equals_a_loop(seed):
    labels, embeddings, unit = random_rows(seed)
    terms = []
    for row, label in enumerate(labels):
        others = np.arange(9) != row
        odds = np.exp(unit[others] @ unit[row] / 0.1)
        if (labels[others] == label).any():
            terms.append(-np.log(odds[labels[others] == label] / odds.sum()).mean())
    loss = value("supcon", labels, embeddings=torch.tensor(embeddings))
    assert loss == pytest.approx(np.mean(terms))


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("labels", [[0], [0, 0, 0], [0, 1, 2], [0, 0, 1]])
def test_degenerate_batches_give_finite_gradients(name, labels):
    logits = torch.tensor([[30.0, -30, 0]] * len(labels), requires_grad=True)
    labels = torch.tensor(labels)
    groups = torch.arange(logits.shape[1]) % 2
    targets = Targets(labels, labels, torch.ones(len(labels)), group_of_class=groups)
    loss = ALL[name]()(Outputs(logits, logits), targets, 1)
    loss.backward()
    assert loss.isfinite()
    assert logits.grad.isfinite().all()


def test_soft_labels_are_cross_entropy_on_the_blended_target():
    logits, labels = torch.tensor([[1.0, 0, -1], [0, 2, 0]]), torch.tensor([0, 2])
    teacher = torch.tensor([[0.5, 0.5, 0], [0.1, 0.8, 0.1]])
    targets = Targets(labels, labels, torch.ones(2), teacher, soft_weight=0.3)
    expected = F.cross_entropy(logits, 0.3 * teacher + 0.7 * F.one_hot(labels, 3))
    loss = ALL["cross_entropy"]()(Outputs(logits, None), targets, 0)
    assert loss.item() == pytest.approx(expected.item())


def test_the_hierarchical_loss_sums_the_probabilities_of_each_coarse_class():
    logits = torch.tensor([[0.1, 0.2, 0.3, 0.4]] * 2).log()
    labels, groups = torch.tensor([0, 2]), torch.tensor([0, 0, 1, 1])
    targets = Targets(labels, labels, torch.ones(2), group_of_class=groups)
    loss = ALL["hierarchical"](merged=1, groups=2)(Outputs(logits, None), targets, 0)
    merged, binary = -math.log(0.1 * 0.7) / 2, -math.log(0.3 * 0.7) / 2
    assert loss.item() == pytest.approx(merged + 2 * binary)
