import builtins
import shutil
import subprocess
import sys
import traceback
from importlib.machinery import EXTENSION_SUFFIXES
from types import SimpleNamespace

import numpy as np
import pytest

from sensemble import SensembleError, recipes
from sensemble.core.identity import identity
from sensemble.core.plugins import Plugin
from sensemble.data.readers.signeval import write_signeval
from sensemble.trainers.recipe import Recipe
from tests.helpers import SMALL, in_new_process, log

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
    probabilities = np.loadtxt(out, delimiter=",", skiprows=1)[:, 2:]
    np.testing.assert_allclose(probabilities, run.predictions("test").probabilities, atol=1e-6)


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


SCALED = """
from sensemble.trainers import MODELS, Model
import nets.linear

@MODELS.register("scaled")
class Scaled(Model):
    def build(self, inputs, fresh):
        return nets.linear.Net(inputs.channels, 4)
"""
NET = """
from torch import nn

class Net(nn.Linear):
    def forward(self, batch):
        from ..gain import GAIN
        return GAIN * super().forward(batch.flat().sum(1) / batch.mask.sum(1, True))
"""


def write(folder, files):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source)
    return folder / next(iter(files))


@pytest.fixture
def importing(tmp_path):
    """A recipe whose plug-in imports a package, which imports a module inside a function."""
    files = {
        "mine.yaml": "{plugins: [parts.py], epochs: 1, model: {kind: scaled}}",
        "parts.py": SCALED,
        "nets/__init__.py": "",
        "nets/linear.py": NET,
        "gain.py": "GAIN = 1.0",
    }
    return write(tmp_path / "code", files)


def live(ws, name):
    return ws.predict(name, SMALL.source().test).predictions.probabilities


def test_an_edited_module_makes_a_new_run_and_leaves_the_old_one_as_it_was(ws, data, importing):
    old = ws.train(importing, name="old", folds=[0])
    write(importing.parent, {"gain.py": "GAIN = -30.0"})
    new = ws.train(importing, name="new", folds=[0])
    assert new.run_id != old.run_id
    assert np.abs(live(ws, "new") - live(ws, "old")).max() > 0.01
    for run in (old, new):
        stored = run.predictions("test").select(data.test.ids).probabilities
        np.testing.assert_allclose(live(ws, run.name), stored, atol=1e-6)


def test_modules_reach_workers_pulls_and_exports(ws, data, importing, new_workspace, tmp_path):
    ws.train(importing, folds=[0], workers=2)
    shutil.rmtree(importing.parent)
    other = new_workspace()
    other.pull(ws.folder.root, trust_plugins=True)
    other.export("mine", tmp_path / "shipped")
    np.save(tmp_path / "clip.npy", data.test[0]["X"].swapaxes(0, 1))
    answer = "shipped.load().predict_clip(numpy.load('clip.npy'))"
    program = f"import numpy, shipped; print(*{answer}.values())"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    np.testing.assert_allclose(np.array(printed.split(), float), live(ws, "mine")[0], atol=1e-5)


def test_a_metric_keeps_the_modules_that_it_imports(ws, tmp_path):
    source = "def score(labels, guesses):\n    from bonus import BONUS\n    return BONUS"
    file = write(tmp_path, {"metric.py": source, "bonus.py": "BONUS = 0.25"})
    ws.add_data("first", {"label": [0, 1] * 5}, metric=f"{file}:score")
    write(tmp_path, {"bonus.py": "BONUS = 0.5"})
    ws.add_data("second", {"label": [0, 1] * 5}, metric=f"{file}:score")
    scores = [log(ws, ws.data(name), "a", np.full((10, 2), 0.5)).oof for name in ws.datasets()]
    assert scores == [0.25, 0.5]


def test_stored_modules_leave_the_users_own_import_alone(tmp_path, monkeypatch):
    file = write(tmp_path, {"parts.py": "from my_helper import VALUE", "my_helper.py": "VALUE = 1"})
    first = Plugin.read(file)
    write(tmp_path, {"my_helper.py": "VALUE = 2"})
    assert (first.load().VALUE, Plugin.read(file).load().VALUE) == (1, 2)
    assert "my_helper" not in sys.modules
    monkeypatch.setitem(sys.modules, "my_helper", SimpleNamespace(VALUE=3))
    write(tmp_path, {"my_helper.py": "VALUE = 4"})
    assert (Plugin.read(file).load().VALUE, sys.modules["my_helper"].VALUE) == (4, 3)


@pytest.mark.parametrize(
    "source",
    [
        "import sensemble.trainers\nVALUE = sensemble.trainers.V + sensemble.W",
        "import sensemble.trainers as parts, sensemble\nVALUE = parts.V + sensemble.W",
        "def f():\n    from sensemble.trainers import V\n    return V + 4\nVALUE = f()",
    ],
)
def test_a_plugin_finds_sensemble_under_the_name_that_an_export_gives_it(
    tmp_path, monkeypatch, source
):
    write(tmp_path, {"renamed/__init__.py": "W = 4", "renamed/trainers.py": "V = 3"})
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("sensemble.core.plugins.PACKAGE", "renamed")
    assert Plugin.of("p.py", source).load().VALUE == 7


def test_a_plugin_runs_with_pythons_builtins_and_is_quoted_as_it_was_written(tmp_path):
    files = {"p.py": "def f():\n    import a.b\n", "a/b.py": "\nraise KeyError('stored')"}
    module = Plugin.read(write(tmp_path, files)).load()
    assert module.__builtins__ is vars(builtins)
    with pytest.raises(KeyError) as raised:
        module.f()
    lines = [(frame.lineno, frame.line) for frame in traceback.extract_tb(raised.tb)]
    assert (2, "import a.b") in lines
    assert lines[-1] == (2, "raise KeyError('stored')")


@pytest.mark.parametrize(
    ("files", "stored"),
    [
        ({"p.py": "from . import a\nVALUE = a.V", "a.py": "V = 7", "unused.py": ""}, ["a.py"]),
        ({"p.py": "import math, a.b.c\nVALUE = a.b.c.V", "a/b/c.py": "V = 7"}, ["a/b/c.py"]),
        ({"p.py": "import a.b as b\nVALUE = b.V", "a/b.py": "V = 7"}, ["a/b.py"]),
        (
            {
                "p.py": "from a import *\nVALUE = b.V",
                "a/__init__.py": "__all__ = ['b']",
                "a/b.py": "V = 7",
            },
            ["a/__init__.py", "a/b.py"],
        ),
        (
            {"a/p.py": "from a.b import V as VALUE", "a/__init__.py": "", "a/b.py": "V = 7"},
            ["a/__init__.py", "a/b.py"],
        ),
        ({"p.py": "V = 7\nimport a\nVALUE = a.V", "a.py": "from p import V"}, ["a.py", "p.py"]),
        ({"p.py": "from on_path import VALUE", "lib/on_path.py": "VALUE = 7"}, ["on_path.py"]),
        (
            {
                "p.py": "import sys\nsys.path.append('more')\nfrom added import VALUE",
                "more/added.py": "VALUE = 7",
            },
            ["added.py"],
        ),
        ({"numpy.py": "import numpy, math\nVALUE = numpy.abs(math.floor(-7))", "math.py": ""}, []),
        ({"p.py": "import numpy.linalg\nVALUE = 7", "numpy/linalg.py": ""}, []),
        (
            {
                "p.py": "VALUE = 7\ndef f(): import lib",
                "lib.py": "",
                "lib-1.dist-info/RECORD": "lib.py,,",
            },
            [],
        ),
    ],
)
def test_which_imports_are_stored(tmp_path, monkeypatch, files, stored):
    file = write(tmp_path, files)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "lib")
    plugin = Plugin.read(file)
    assert (list(plugin.modules), plugin.load().VALUE) == (stored, 7)


@pytest.mark.parametrize(
    ("source", "remedy"),
    [
        ("import importlib\nimportlib.import_module('a')", "Use an import statement"),
        ("from .. import a", "by its full name"),
        ("import compiled", "install it as a library"),
        ("import large", "Install the larger modules"),
    ],
)
def test_imports_that_cannot_be_stored_are_refused(tmp_path, source, remedy):
    compiled = f"compiled{EXTENSION_SUFFIXES[0]}"
    write(tmp_path, {"p.py": source, "a.py": "", compiled: "", "large.py": "#" * 10**6})
    with pytest.raises(SensembleError, match=remedy):
        recipes.resolve({"plugins": ["p.py"]}, tmp_path)


def test_a_released_recipe_gains_its_modules_when_it_is_trained_again(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write(tmp_path, {"gain.py": "GAIN = 2"}).parent)
    (plugin,) = recipes.resolve({"plugins": [{"file": "p.py", "source": "import gain"}]})["plugins"]
    assert plugin["modules"] == {"gain.py": "GAIN = 2"}


def test_a_module_may_register_parts(tmp_path):
    write(tmp_path, {"p.py": "import parts", "parts.py": PLUGIN})
    settings = recipes.resolve({"plugins": ["p.py"], "model.kind": "mean_frame"}, tmp_path)
    assert Recipe.from_settings(settings).model.width == 4


def test_a_plugin_without_local_imports_has_the_identity_that_it_always_had(recipe, tmp_path):
    settings = recipes.resolve(str(recipe))
    plugins = identity(Recipe.from_settings(settings))["plugins"]
    assert plugins == settings["plugins"] == [{"file": "parts.py", "source": PLUGIN}]
