"""The slips of someone new to the Python API either work or say what to write."""

import pytest

from sensemble import SensembleError
from tests.helpers import QUICK

STEPS_AS_A_TENSOR = """
from torch import nn
from sensemble.trainers import MODELS, Model

class Steps(nn.Module):
    def forward(self, batch):
        return batch.flat()

@MODELS.register("steps")
class StepsModel(Model):
    def build(self, inputs, fresh):
        return Steps()
"""
UNWRAPPED = {"plugins": [{"file": "a.py", "source": STEPS_AS_A_TENSOR}], "model.kind": "steps"}


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        (lambda ws: ws.train(QUICK, folds=0), r"folds=\[0\]"),
        (lambda ws: ws.train("mine.py"), "under `plugins`"),
        (lambda ws: ws.predict("a", ws.data()), "data="),
        (lambda ws: ws.find("a").predictions("valid"), "Choose from: oof, test"),
    ],
)
def test_a_slip_gets_advice(trained, slip, advice):
    with pytest.raises(SensembleError, match=advice):
        slip(trained)


def test_a_model_that_returns_its_steps_unwrapped_gets_advice(ws, data):
    with pytest.raises(SensembleError, match="in `Encoded`"):
        ws.train(UNWRAPPED)


def test_a_run_can_stand_for_its_name(trained):
    a, b = trained.find("a"), trained.find("b")
    assert trained.try_blend(members=[a, b]) == trained.try_blend(members=["a", "b"])
    assert list(trained.try_blend(members="scout").members) == ["scout"]
    assert (trained.predict(a).labels == trained.predict("a").labels).all()
