import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk

from sensemble.scoring.intervals import paired_difference, score_interval
from sensemble.scoring.metrics import METRICS as PLAIN
from sensemble.scoring.metrics import DecisionMetric, GroupedF1
from tests.helpers import log, noisy_probabilities

METRICS = {**PLAIN, "grouped_f1": GroupedF1(np.array([0, 1, 0, 1, 0, 1]))}


def grouped_f1(labels, probabilities):
    """The even classes are the targets."""
    pair = labels, probabilities.argmax(1)
    binary = sk.f1_score(*(classes % 2 == 0 for classes in pair), zero_division=0)
    return (binary + sk.f1_score(*(np.where(c % 2, -1, c) for c in pair), average="macro")) / 2


REFERENCES = {
    "grouped_f1": grouped_f1,
    "accuracy": lambda y, p: sk.accuracy_score(y, p.argmax(1)),
    "balanced_accuracy": lambda y, p: sk.balanced_accuracy_score(y, p.argmax(1)),
    "macro_f1": lambda y, p: sk.f1_score(y, p.argmax(1), average="macro"),
    "log_loss": lambda y, p: sk.log_loss(y, p, labels=range(p.shape[1])),
}
ACCURACY = METRICS["accuracy"]


def answers(correct):
    """Probabilities that are right, for class 0, exactly where `correct` says."""
    return np.eye(2)[1 - np.asarray(correct, dtype=int)]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", METRICS)
@given(seed=st.integers(0, 999))
def test_scores_and_leave_one_out_scores_equal_scikit_learns(name, seed):
    rng = np.random.default_rng(seed)
    labels, units = rng.integers(5, size=16), np.arange(16) % 4
    probabilities = noisy_probabilities(labels, 6, 1.0, rng)
    reference = REFERENCES[name]

    assert METRICS[name](labels, probabilities) == pytest.approx(reference(labels, probabilities))
    assert METRICS[name].jackknife(labels, probabilities, units) == pytest.approx(
        [reference(labels[units != unit], probabilities[units != unit]) for unit in range(4)]
    )
    assert METRICS[name].jackknife(labels, probabilities, None) == pytest.approx(
        [reference(np.delete(labels, row), np.delete(probabilities, row, 0)) for row in range(16)]
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", REFERENCES)
def test_the_totals_of_parts_add_up_to_the_score_of_the_whole(name):
    rng, metric = np.random.default_rng(0), METRICS[name]
    labels = rng.integers(6, size=300)
    probabilities = noisy_probabilities(labels, 6, 1.0, rng)
    condensed = metric.condensed(labels, probabilities)
    parts = [metric.totals(labels[rows], condensed[rows], 6) for rows in (np.s_[:9], np.s_[9:])]
    expected = pytest.approx(REFERENCES[name](labels, probabilities))
    assert metric.of_totals(sum(parts)[None])[0] == expected
    assert metric(labels, condensed) == expected


def test_paired_standard_error_of_accuracy_is_that_of_the_row_differences():
    first, second = np.random.default_rng(0).random((2, 200)) < [[0.8], [0.7]]
    difference = paired_difference(ACCURACY, np.zeros(200, int), answers(first), answers(second))
    assert difference.gain == pytest.approx(first.mean() - second.mean())
    assert difference.standard_error == pytest.approx(stats.sem(first.astype(int) - second))


def test_a_lower_loss_is_a_gain():
    labels, sure, unsure = np.zeros(4, int), np.tile([0.9, 0.1], (4, 1)), np.full((4, 2), 0.5)
    gain = paired_difference(METRICS["log_loss"], labels, sure, unsure).gain
    assert gain == pytest.approx(np.log(0.9 / 0.5))


def test_interval_over_many_rows_is_wilsons():
    interval = score_interval(ACCURACY, np.zeros(5000, int), answers(np.arange(5000) < 4500), None)
    expected = stats.binomtest(4500, 5000).proportion_ci(method="wilson")
    assert interval == pytest.approx(tuple(expected), abs=1e-4)


def test_interval_is_wider_when_subjects_differ_and_absent_for_one_subject():
    labels, probabilities = np.zeros(400, int), answers(np.arange(400) >= 80)
    by_row = score_interval(ACCURACY, labels, probabilities, None)
    by_subject = score_interval(ACCURACY, labels, probabilities, np.arange(400) // 100)
    assert np.ptp(by_subject) > 5 * np.ptp(by_row)
    assert score_interval(ACCURACY, labels, probabilities, np.zeros(400)) is None


def test_a_loss_gets_students_interval_on_its_logarithm():
    rng = np.random.default_rng(0)
    labels, groups = rng.integers(3, size=120), np.arange(120) % 4
    probabilities = noisy_probabilities(labels, 3, 1, rng)
    by_subject = [sk.log_loss(labels[groups == g], probabilities[groups == g]) for g in range(4)]
    loss = np.mean(by_subject)
    ratio = np.exp(stats.t.ppf(0.975, 3) * stats.sem(by_subject) / loss)
    interval = score_interval(METRICS["log_loss"], labels, probabilities, groups)
    assert interval == pytest.approx((loss / ratio, loss * ratio + 3 / 120), rel=1e-5)


def test_a_gain_that_one_subject_makes_is_noise():
    labels, groups = np.zeros(400, int), np.arange(400) // 100
    better, worse = answers(np.ones(400)), answers(np.arange(400) >= 40)
    assert not paired_difference(ACCURACY, labels, better, worse).is_noise
    assert paired_difference(ACCURACY, labels, better, worse, groups).is_noise


class WorstRecall(DecisionMetric):
    name = "worst_recall"

    def of_totals(self, totals):
        return (totals[:, 0] / totals[:, 1]).min(axis=1)


def test_a_new_metric_is_one_class_and_one_entry(ws, monkeypatch):
    monkeypatch.setitem(PLAIN, WorstRecall.name, WorstRecall())
    labels = np.array([0, 1] * 10)
    data = ws.add_data("labels", {"label": labels}, metric="worst_recall")
    guesses = np.where(np.arange(20) < 6, 0, labels)  # wrong for 3 of the 10 rows of class 1
    assert log(ws, data, "a", np.eye(2)[guesses]).oof == pytest.approx(0.7)
