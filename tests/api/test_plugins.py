import numpy as np
import pytest

from sensemble import SensembleError
from sensemble.readers.signeval import write_signeval
from tests.helpers import SMALL, in_new_process

PLUGIN = """
from torch import nn
from sensemble.trainers import LOSSES, MODELS, TRANSFORMS, Loss, Model, Transform

@TRANSFORMS.register("negate")
class Negate(Transform):
    def draw(self, batch, rng):
        return rng.choice([-1.0, 1.0], len(batch))

    def apply(self, batch, drawn):
        return batch.map(lambda name, values: values * batch.tensor(drawn, values))

@LOSSES.register("shrink")
class Shrink(Loss):
    def __call__(self, outputs, targets, progress):
        return 0.01 * outputs.embeddings.square().mean()

class MeanFrame(nn.Linear):
    def forward(self, batch):
        return super().forward(batch.sensors["X"].flatten(2).sum(1) / batch.mask.sum(1, True))

@MODELS.register("mean_frame")
class MeanFrameModel(Model):
    width: int = 4

    def build(self, inputs, fresh):
        channels, bins = inputs.sensors[0].shape
        return MeanFrame(channels * bins, self.width)
"""
RECIPE = """
plugins: [parts.py]
epochs: 1
augment: {transforms: {negate: , speed_up: }}
mixing: {mixup: 0.5, cutmix: 0.5}
model: {kind: mean_frame, width: 6}
loss: {cross_entropy: , shrink: }
"""


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "parts.py").write_text(PLUGIN)
    (tmp_path / "mine.yaml").write_text(RECIPE)
    return tmp_path / "mine.yaml"


def test_a_new_process_predicts_without_the_plugin_file(ws, data, recipe, tmp_path):
    run = ws.train(recipe)
    (tmp_path / "parts.py").unlink()
    write_signeval(tmp_path / "clips", SMALL.source())
    out = tmp_path / "out.csv"
    done = in_new_process(
        "predict", "mine", tmp_path / "clips", "-o", out, "--proba", "--workspace", ws.folder.root
    )
    assert done.returncode == 0, done.stderr
    found = np.loadtxt(out, delimiter=",", skiprows=1)[:, 2:]
    np.testing.assert_allclose(found, run.predictions("test").probabilities, atol=1e-6)


def test_an_edited_plugin_trains_again(ws, data, recipe, tmp_path):
    old = ws.train(recipe, folds=[0])
    assert ws.train(recipe, folds=[0]).run_id == old.run_id
    (tmp_path / "parts.py").write_text(PLUGIN.replace("0.01", "0.5"))
    assert ws.train(recipe, folds=[0]).run_id != old.run_id


def test_a_plugin_is_seen_only_by_recipes_that_list_it(ws, data, recipe):
    ws.train(recipe, folds=[0])
    with pytest.raises(SensembleError, match="Unknown model 'mean_frame'"):
        ws.train({"model": {"kind": "mean_frame"}})


def test_a_broken_plugin_is_named(ws, data, recipe, tmp_path):
    (tmp_path / "parts.py").write_text("import absent_package")
    with pytest.raises(SensembleError, match=r"'parts\.py' failed to load: ModuleNotFoundError"):
        ws.train(recipe)
