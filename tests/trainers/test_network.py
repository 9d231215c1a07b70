"""Plain networks as people write them, and the mistakes that they make."""

from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from sensemble import SensembleError, recipes
from sensemble.data import readers
from sensemble.trainers.classifier import Classifier
from sensemble.trainers.compatibility import adapted_to_data
from sensemble.trainers.recipe import Recipe
from sensemble.trainers.restorable import require_restorable
from sensemble.trainers.traced import trace
from tests.helpers import SMALL, store

CHANNELS, FRAMES, CLASSES = 5, 12, 4
LENGTHS = [7, FRAMES, FRAMES, 30] * 4
SHARED = nn.Linear(CHANNELS, CLASSES)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    rng = np.random.default_rng(0)
    X = [rng.normal(size=(CHANNELS, length)) for length in LENGTHS]
    source = readers.read((X, np.arange(16) // 4), readers.Reading())
    return store(tmp_path_factory.mktemp("clips"), source, folds=2)


def classifier(network, data, **keys):
    recipe = Recipe.from_settings(recipes.resolve({"extends": network, **keys}))
    torch.manual_seed(0)
    model = Classifier(adapted_to_data(recipe, data)[0], data)
    model.pipeline.fit(data.clips, np.arange(len(data)))
    return model


def probabilities(model, data, rows=range(4)):
    return model.predict(data.clips, np.array(rows)).probabilities["label"]


class Cnn(nn.Module):
    def __init__(self, in_channels, num_classes, channels=6, kernels=(3,), act=nn.ReLU, end=None):
        super().__init__()
        self.given, self.end = (channels, kernels), end
        self.body = nn.Sequential(nn.Conv1d(in_channels, channels, kernels[0]), act())
        self.out = nn.Linear(channels, num_classes)

    def forward(self, x):
        logits = self.out(self.body(x).mean(-1))
        return logits if self.end is None else self.end(logits)


class Lstm(nn.Module):
    def __init__(self, input_size, hidden_size, n_classes=10, batch_first=True):
        super().__init__()
        self.lstm = nn.LSTM(input_size, hidden_size, batch_first=batch_first)
        self.out = nn.Linear(hidden_size, n_classes)

    def forward(self, x):
        return self.out(self.lstm(x)[0][:, -1])


class Fixed(nn.Linear):
    def __init__(self):
        super().__init__(CHANNELS * FRAMES, CLASSES)

    def forward(self, x):
        return super().forward(x.view(x.size(0), -1)).squeeze()


def mlp(n_channels, seq_len, classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(n_channels * seq_len, classes))


def lazy(num_classes):
    return nn.Sequential(nn.LazyConv1d(3, 3), nn.Flatten(), nn.LazyLinear(num_classes))


def pictures(in_channels, num_classes):
    return nn.Sequential(nn.Conv2d(in_channels, num_classes, 3), nn.AdaptiveAvgPool2d(1))


def ending_in(end):
    return partial(Cnn, end=end)


@pytest.mark.parametrize(
    ("network", "keys", "axes"),
    [
        (Cnn, {}, (0, 2, 1)),
        (Fixed, {}, (0, 2, 1)),
        (Fixed, {"model.channels_last": True}, (0, 1, 2)),
        (Lstm, {"model.hidden_size": 3}, (0, 1, 2)),
        (mlp, {}, (0, 2, 1)),
        (lazy, {}, (0, 2, 1)),
        (partial(Cnn, act=nn.GELU), {"ema": 0.9}, (0, 2, 1)),
        (lambda: Cnn(CHANNELS, CLASSES, act=nn.Tanh), {}, (0, 2, 1)),
    ],
)
def test_the_probabilities_are_the_softmax_of_the_network_itself(clips, network, keys, axes):
    model = classifier(network, clips, **keys)
    fed = model.pipeline.for_predicting(clips.clips, np.arange(4)).flat()
    assert fed.shape == (4, FRAMES, CHANNELS)  # the median length, and no derived channel
    expected = model.encoder.network(fed.permute(axes).contiguous()).softmax(1).detach()
    np.testing.assert_allclose(probabilities(model, clips), expected, atol=1e-6)
    np.testing.assert_allclose(probabilities(model, clips, [0]), expected[:1], atol=1e-6)


@pytest.mark.parametrize("end", [F.softmax, F.log_softmax])
def test_a_final_softmax_is_not_applied_twice(clips, end):
    model = classifier(ending_in(partial(end, dim=1)), clips)
    expected = probabilities(classifier(Cnn, clips), clips)
    np.testing.assert_allclose(probabilities(model, clips), expected, atol=1e-6)


def test_arguments_arrive_in_the_types_of_their_defaults(clips):
    model = classifier(Cnn, clips, model={"channels": np.int64(2), "kernels": [5]})
    assert repr(model.encoder.network.given) == "(2, (5,))"
    assert classifier(Cnn, clips).encoder.network.given == (6, (3,))  # `channels` is no data size


def test_radar_maps_are_pictures_unless_the_network_reads_sequences(tmp_path):
    radar = store(tmp_path, SMALL.source(), folds=3)
    maps, bins = radar.clips.sensors[0].shape
    assert classifier(pictures, radar).encoder.network[0].in_channels == maps
    assert classifier(Cnn, radar).encoder.network.body[0].in_channels == maps * bins


def test_a_network_can_be_traced_from_raw_clips(clips):
    model = classifier(Cnn, clips)
    raw = model.pipeline.load(clips.clips, np.arange(4))
    traced = trace(model).module()(raw.values, raw.lengths, raw.facts)
    np.testing.assert_allclose(traced.detach(), probabilities(model, clips), atol=1e-5)


def kept(cache=[]):  # noqa: B006
    cache.append(Fixed())
    return cache[0]


@pytest.mark.parametrize(
    ("network", "keys", "message"),
    [
        (Fixed(), {}, "instance of Fixed.*Give its class, `Fixed`"),
        (mlp(1, 2, 3), {}, r"def network\(\): return nn.Sequential"),
        (lambda: SHARED, {}, "'SHARED' holds an object of the type Linear"),
        (kept, {}, "shares weights"),
        (lambda: 3, {}, "must give an `nn.Module`"),
        (Lstm, {}, "model.hidden_size: This is required"),
        (Cnn, {"model.chanels": 3}, "Did you mean 'channels'"),
        (Cnn, {"model.channels": "wide"}, r"Cnn\(.*channels='wide'\) failed: TypeError"),
        (Cnn, {"model.dropout": 0.1}, "takes no argument 'dropout'"),
        (Cnn, {"loss.arcface": {}, "heads.side": {}}, "Set heads.side, loss.arcface to false"),
        (Cnn, {"features.resample": CHANNELS}, "Set model.channels_last"),
        (Cnn, {"model.num_classes": 7}, r"shape \(3, 4\) for 3 clips.*\(3, 7\)"),
        (Fixed, {"features.resample": 9}, r"(?s)5 channels and 9 frames.*\(batch, 9, 5\)"),
        (ending_in(lambda logits: (logits, 0)), {}, "returned a tuple"),
        (ending_in(lambda logits: logits[..., None].expand(-1, -1, 2)), {}, "Pool over time"),
        (ending_in(lambda logits: logits.squeeze().log_softmax(1)), {}, "batch of one clip"),
        (ending_in(F.dropout), {}, "different logits in different batches"),
        (Lstm, {"model": {"hidden_size": 3, "batch_first": False}}, "`batch_first=True`"),
    ],
)
def test_a_mistake_is_explained_before_any_training(clips, network, keys, message):
    with pytest.raises(SensembleError, match=message):
        classifier(network, clips, **keys)


class Forgetful(nn.Module):
    def __init__(self, in_channels, num_classes, kept="buffer", pretrained=False):
        super().__init__()
        self.out, mixer = nn.Linear(in_channels, num_classes), torch.randn(in_channels, in_channels)
        self.layers = [nn.Conv1d(in_channels, in_channels, 1)] if kept == "list" else []
        if kept == "attribute":
            self.mixer = mixer
        else:
            self.register_buffer("mixer", mixer)
        if pretrained or kept == "file":
            self.out.load_state_dict(torch.load("start.pt"))

    def forward(self, x):
        return self.out(nn.Sequential(*self.layers)(x).mean(2) @ self.mixer)


@pytest.mark.parametrize(("kept", "suspect"), [("list", "layers"), ("attribute", "mixer")])
def test_state_that_torch_would_not_save_is_refused(clips, kept, suspect):
    require_restorable(classifier(Forgetful, clips), clips)
    with pytest.raises(SensembleError, match=f"Look at: Forgetful.{suspect}"):
        require_restorable(classifier(partial(Forgetful, kept=kept), clips), clips)


def test_pretrained_weights_are_read_for_training_only(clips, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.save(SHARED.state_dict(), "start.pt")
    with pytest.raises(SensembleError, match=r"start\.pt as it is built"):
        classifier(partial(Forgetful, kept="file"), clips)
    model = classifier(partial(Forgetful, pretrained=True), clips)
    assert torch.equal(model.encoder.network.out.weight, SHARED.weight)
    (tmp_path / "start.pt").unlink()
    require_restorable(model, clips)
