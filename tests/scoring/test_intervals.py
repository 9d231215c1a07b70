"""How often the 95% interval covers the true score, for every shipped metric, on simulated rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from sensemble.scoring.custom_metric import CustomMetric
from sensemble.scoring.intervals import paired_difference, score_interval
from sensemble.scoring.metrics import METRICS, GroupedF1, baseline

SHIPPED = {**METRICS, GroupedF1.name: GroupedF1(np.array([0, 0, 1, 1]))}
SHARES = [name for name in SHIPPED if name != "log_loss"]
EVEN, SKEWED = [0.25] * 4, [0.05, 0.1, 0.15, 0.7]


def hits(labels, probabilities):
    return (probabilities.argmax(axis=1) == labels).mean()


def draw(rng, subjects, rows_each, skill, shares, scatter):
    """Each subject has a skill of their own."""
    groups = np.repeat(np.arange(subjects), rows_each)
    labels = rng.choice(4, len(groups), p=shares)
    skills = (skill + scatter * rng.normal(size=subjects))[groups, None]
    odds = np.exp(skill * (rng.normal(size=(len(labels), 4)) + skills * np.eye(4)[labels]))
    return labels, (odds / odds.sum(axis=1, keepdims=True)).astype(np.float32), groups


@pytest.mark.parametrize("name", SHIPPED)
@pytest.mark.parametrize(
    ("subjects", "rows_each", "skill", "shares", "scatter"),
    [
        (1, 40, 3.5, EVEN, 0),  # often without a mistake
        (1, 40, 1.5, EVEN, 0),
        (1, 150, 2.5, SKEWED, 0),
        (1, 1000, 2, EVEN, 0),
        (4, 100, 2.5, EVEN, 0.4),
        (4, 50, 2, SKEWED, 0.4),
        (20, 30, 2, SKEWED, 0.4),
    ],
)
def test_coverage(name, subjects, rows_each, skill, shares, scatter):
    metric, rng = SHIPPED[name], np.random.default_rng(0)
    truth = metric(*draw(rng, 100_000, 1, skill, shares, scatter)[:2])
    scores, intervals = [], []
    for _ in range(300):
        labels, probabilities, groups = draw(rng, subjects, rows_each, skill, shares, scatter)
        scores.append(metric(labels, probabilities))
        intervals.append(score_interval(metric, labels, probabilities, groups if scatter else None))
    low, high = np.transpose(intervals)
    coverage = np.mean((low <= truth) & (truth <= high))
    width = np.median(high - low) / np.ptp(np.percentile(scores, [2.5, 97.5]))
    print(f"{name}: coverage {coverage:.3f}, width {width:.2f}")
    assert coverage >= 0.91
    assert width <= 2.5


@pytest.mark.parametrize("name", [*SHIPPED, "own"])
@given(seed=st.integers(0, 9999), subjects=st.integers(2, 5), skill=st.floats(0.1, 6))
def test_an_interval_has_a_width_and_stays_within_the_possible(name, seed, subjects, skill):
    metric = SHIPPED.get(name) or CustomMetric.of(hits, True)
    labels, probabilities, groups = draw(np.random.default_rng(seed), subjects, 8, skill, EVEN, 1)
    for units in (groups, None):
        low, high = score_interval(metric, labels, probabilities, units)
        assert 0 <= low <= metric(labels, probabilities) <= high
        assert low < high <= (np.inf if name == "log_loss" else 1)


@pytest.mark.parametrize("name", [*SHARES, "own"])
def test_forty_perfect_rows_leave_room_for_mistakes(name):
    metric, labels = SHIPPED.get(name) or CustomMetric.of(hits, True), np.arange(40) % 4
    low, high = score_interval(metric, labels, np.eye(4)[labels], None)
    assert 0.88 < low < 0.93
    assert high == 1


def test_a_difference_has_a_width_and_stays_within_the_possible():
    accuracy, labels, groups = METRICS["accuracy"], np.zeros(40, int), np.arange(40) // 20
    assert paired_difference(accuracy, labels, labels, labels).interval == (-3 / 40, 3 / 40)
    assert paired_difference(accuracy, labels, labels, groups, groups).interval == (-1, 1)


def test_the_baseline_is_that_of_scikit_learns_dummy():
    labels = np.repeat([0, 1, 2], [3, 95, 2])
    commonest, shares = np.ones(100), np.tile([0.03, 0.95, 0.02], (100, 1))
    assert {name: baseline(metric, labels, 3) for name, metric in METRICS.items()} == pytest.approx(
        {
            "accuracy": 0.95,
            "balanced_accuracy": 1 / 3,
            "macro_f1": sk.f1_score(labels, commonest, average="macro"),
            "log_loss": sk.log_loss(labels, shares),
        }
    )
