import numpy as np
import pytest
from scipy.special import softmax

from sensemble.scoring.calibration import (
    COLDEST,
    HOTTEST,
    calibration_error,
    fit_temperature,
    tempered,
)

pytestmark = pytest.mark.filterwarnings("error")


def miscalibrated(temperature, rows=4000):
    """Labels, and probabilities that are exactly calibrated at this temperature."""
    rng = np.random.default_rng(0)
    logits = 1.5 * rng.normal(size=(rows, 5))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return labels, softmax(logits * temperature, axis=1).astype(np.float32)


@pytest.mark.parametrize("true", [0.4, 1, 3])
def test_the_fit_finds_the_temperature(true):
    labels, probabilities = miscalibrated(true)
    found = fit_temperature(labels, probabilities)
    assert found == pytest.approx(true, rel=0.08)
    assert calibration_error(labels, tempered(probabilities, found)) < 0.03


@pytest.mark.parametrize(("true", "bound"), [(0.05, COLDEST), (9, HOTTEST)])
def test_the_temperature_is_bounded(true, bound):
    assert fit_temperature(*miscalibrated(true)) == pytest.approx(bound, rel=0.01)


@pytest.mark.parametrize(("rows", "confidence"), [(2, 3 / 4), (8, 9 / 10), (5000, 0.98)])
def test_a_perfect_score_does_not_ask_for_certainty(rows, confidence):
    labels = np.arange(rows) % 2
    probabilities = np.float32([[0.8, 0.2], [0.2, 0.8]])[labels]
    calibrated = tempered(probabilities, fit_temperature(labels, probabilities))
    assert calibrated.max(axis=1) == pytest.approx(confidence, abs=0.002)


def test_zeros_stay_zeros_even_for_the_true_class():
    labels, probabilities = miscalibrated(2)
    assert fit_temperature(labels, np.eye(5, dtype=np.float32)[probabilities.argmax(axis=1)]) == 1
    probabilities[probabilities < 0.001] = 0
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    assert (found := fit_temperature(labels, probabilities)) == pytest.approx(2, rel=0.2)
    assert ((tempered(probabilities, found) == 0) == (probabilities == 0)).all()


@pytest.mark.parametrize("temperature", [COLDEST, 1.7, HOTTEST])
def test_rounding_neither_makes_nor_breaks_a_tie(temperature):
    top = np.linspace(0.26, 0.33, 500, dtype=np.float32)
    probabilities = np.stack([np.nextafter(top, 0), top, top, 1 - 3 * top], axis=1)
    calibrated = tempered(probabilities, temperature)
    assert (calibrated.argmax(axis=1) == 1).all()
    assert (calibrated[:, 1] == calibrated[:, 2]).all()
    np.testing.assert_allclose(calibrated.sum(axis=1), 1, atol=1e-6)


def test_the_calibration_error_by_hand():
    probabilities = np.array([[0.65, 0.35], [0.35, 0.65], [1, 0], [0.95, 0.05]])
    assert calibration_error(np.array([0, 0, 0, 0]), probabilities) == pytest.approx(0.35 / 4)
