"""A plug-in whose parts depend on the host, each in its own way."""

MODULE = """
import numpy as np
import torch
from torch import nn
from sensemble.trainers import LOSSES, MODELS, Loss, Model
from sensemble.trainers.losses import CrossEntropy

class Network(nn.Linear):
    calls = 0
    def forward(self, batch):
        x = super().forward(batch.flat() * batch.mask[:, :, None]).mean(dim=1)
        x = nn.functional.dropout(x, 0.2, self.training)
        if not self.training or self.how == "tensors":
            return x
        self.calls += 1
        if self.how == "counts":
            return x * self.calls
        if self.how == "draws":
            return x * np.random.default_rng(torch.initial_seed()).uniform(1, 2)
        if self.how == "sends":
            return x * batch.tensor(torch.rand(len(x), 1).numpy())
        if self.how == "waits":
            torch.get_device_module(x.device).synchronize()
            return x
        return x / x.abs().max().item()

@MODELS.register("silent")
class Silent(Model):
    how: str = "tensors"
    def build(self, inputs, fresh):
        network = Network(inputs.channels, 8)
        network.how = self.how
        return network

@MODELS.register("declaring")
class Declaring(Silent):
    replayable = True

@LOSSES.register("ramped")
class Ramped(CrossEntropy):
    def per_row(self, logits, labels, progress):
        assert type(progress) is float
        return super().per_row(logits, labels, progress) * (1 + progress)
"""


def plug_in(kind, how="tensors"):
    return {
        "plugins": [{"file": "host.py", "source": MODULE}],
        "epochs": 3,
        "batch_size": 5,
        "features.resample": 8,
        "model": {"kind": kind, "how": how},
    }
