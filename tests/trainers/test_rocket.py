import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from sensemble import SensembleError
from sensemble.data.sensors import Sensor
from sensemble.data.source import Source
from sensemble.scoring.outputs import MAIN
from sensemble.trainers.optim import ridge
from tests.helpers import store
from tests.trainers.fitting import recipe_with, train


def tones(folder, clips, noise, padded_to=None):
    """Three pitches under noise, in clips of 30 to 60 frames."""
    rng, labels = np.random.default_rng(0), np.arange(clips) % 3
    waves = []
    for label in labels:
        time = np.linspace(0, 1, rng.integers(30, 60))[:, None]
        wave = np.sin((12 + 8 * label) * time + rng.uniform(0, 7))
        waves.append(wave + rng.normal(0, noise, wave.shape))
    if padded_to:
        waves = [np.pad(wave, ((0, padded_to - len(wave)), (0, 0)), "edge") for wave in waves]
    ids, sensors = [f"c{row}" for row in range(clips)], [Sensor("x", "plain", (1,))]
    source = Source(
        "the test", ids, sensors, lambda: ({"x": wave} for wave in waves), list(map(str, labels))
    )
    return store(folder, source, folds=2)


@pytest.mark.parametrize("most_rows", [2048, 200])
def test_a_rockets_mean_confidence_is_its_accuracy(tmp_path, monkeypatch, most_rows):
    monkeypatch.setattr(ridge, "_MOST_ROWS", most_rows)
    data = tones(tmp_path, 1200, noise=2.0)
    result, _ = train(data, {"model.groups": 16}, base="rocket")
    labels = data.labels[data.clips.rows(sorted(data.ids[data.folds[0].valid]))]
    accuracy = (result.valid[MAIN].argmax(axis=1) == labels).mean()
    assert 0.55 < accuracy < 0.9
    assert result.valid[MAIN].max(axis=1).mean() == pytest.approx(accuracy, abs=0.08)
    assert result.embeddings is None


@pytest.mark.parametrize("weights", [(1.0, 1.0, 1.0), (0.5, 1.0, 4.0)])
def test_the_layers_are_scikit_learns_ridge_with_and_without_a_block(monkeypatch, weights):
    monkeypatch.setattr(ridge, "_PENALTIES", (0.1,))
    torch.manual_seed(0)
    x, labels = torch.randn(40, 60) * torch.rand(60) + 3, torch.arange(40) % 3
    held_out = torch.arange(40) % 4 == torch.arange(4)[:, None]
    layers = ridge._ridge(
        x, labels, torch.tensor(weights), [block.nonzero()[:, 0] for block in held_out]
    )
    spread, wanted = x.std(dim=0, correction=0), np.eye(3)[labels]
    counts_as = np.take(weights, labels) / np.take(weights, labels).mean()
    mean, priors = (np.average(values, 0, counts_as) for values in (x.numpy(), wanted))
    scaled = (x.numpy() - mean) / (spread + 0.1 * spread.mean()).numpy() / 60**0.5
    for layer, seen in zip(layers, [np.ones(40, bool), *~held_out.numpy()], strict=True):
        model = Ridge(0.1, fit_intercept=False)
        expected = model.fit(scaled[seen], (wanted - priors)[seen], counts_as[seen]).predict(scaled)
        np.testing.assert_allclose(x @ layer[:-1] + layer[-1], expected + priors, atol=1e-3)


def test_padding_to_one_length_is_trimmed_away(tmp_path):
    clean, padded = tones(tmp_path / "a", 30, 0.5), tones(tmp_path / "b", 30, 0.5, padded_to=80)
    np.testing.assert_array_equal(padded.clips.trimmed_lengths(np.arange(30)), clean.clips.lengths)
    probabilities = [train(data, {}, base="rocket")[0].valid[MAIN] for data in (clean, padded)]
    np.testing.assert_allclose(*probabilities, atol=1e-4)


def test_keys_of_the_training_loop_are_refused_with_a_rocket():
    with pytest.raises(SensembleError, match="Remove mixing, loss"):
        recipe_with({"mixing.mixup": 0.5, "loss.focal": {}}, "rocket")
