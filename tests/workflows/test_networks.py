"""Plain networks from files, scripts and notebooks, through training, blending and export."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sensemble import SensembleError, recipes
from sensemble.cli import app
from sensemble.search.study import Study
from tests.helpers import TINY

NET = """
import torch.nn.functional as F
from torch import nn
from blocks import block

KERNEL = 3

class MyNet(nn.Module):
    def __init__(self, in_channels, num_classes, width=8, dropout=0):
        super().__init__()
        self.body = block(in_channels, width, KERNEL)
        self.out = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, num_classes))

    def forward(self, x):
        return self.out(F.relu(self.body(x)).mean(-1))
"""
BLOCKS = """
from torch import nn

def block(channels, width, kernel):
    return nn.Sequential(nn.Conv1d(channels, width, kernel), nn.BatchNorm1d(width))
"""
FORGETFUL_FORWARD = """
    def forward(self, x):
        self.steps = getattr(self, "steps", 0) + self.training
        x = x + self.steps
"""
SCRIPT = """
import sensemble
open("times-run.txt", "a").write("x")
ws = sensemble.Workspace({root!r})
run = ws.train(MyNet, epochs=3, workers=2, overrides={{"optimizer.lr": 0.05}})
"""
X = np.random.default_rng(0).normal(size=(36, 3, 20)).astype(np.float32)
X[18:, 1] += 3


@pytest.fixture
def clips(ws, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("net.py").write_text(NET)
    Path("blocks.py").write_text(BLOCKS)
    return ws.add_data("clips", (X, np.arange(36) // 18), test=X[::4] + 0.1, folds=2)


def test_a_script_without_a_guard_trains_on_workers_and_exports_without_its_files(
    ws, clips, monkeypatch
):
    Path("net.py").write_text(NET + SCRIPT.format(root=str(ws.folder.root)))
    monkeypatch.syspath_prepend(Path.cwd())
    run = runpy.run_path("net.py", run_name="__main__")["run"]
    del sys.modules["blocks"]
    assert run.name == "MyNet+lr=0.05+epochs=3"
    assert run.cv > 0.9
    by_file = ws.train("net.py:MyNet", epochs=3, overrides={"optimizer.lr": 0.05})
    assert by_file.run_id == run.run_id
    assert Path("times-run.txt").read_text() == "x"

    Path("net.py").unlink()
    Path("blocks.py").unlink()
    blend = ws.blend(members=[run.name, ws.train(TINY).name], name="both")
    assert len(blend.members) == 2
    ws.export("both", "shipped")
    np.save("new.npy", X[::4] + 0.1)
    script = (
        "import sys; sys.modules['sensemble'] = None\n"
        "import numpy, shipped\n"
        "numpy.save('out.npy', shipped.load().predict(numpy.load('new.npy')).probabilities)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    stored = ws.predict("both").predictions.probabilities
    np.testing.assert_allclose(np.load("out.npy"), stored, atol=1e-5)


def test_only_an_edit_that_reaches_the_network_makes_a_new_run(ws, clips):
    def run_id(net=NET, blocks=BLOCKS):
        Path("net.py").write_text(net)
        Path("blocks.py").write_text(blocks)
        return ws.train("net.py:MyNet", epochs=1, folds=[0]).run_id

    first = run_id()
    assert run_id(f"import os  # unused\n{NET}\nEPOCHS = 4\ndef plot(): pass") == first
    edits = [NET.replace("F.relu", "F.gelu"), NET.replace("KERNEL = 3", "KERNEL = 5")]
    assert (
        len({first, *map(run_id, edits), run_id(blocks=BLOCKS.replace("Batch", "Instance"))}) == 4
    )


def test_the_command_takes_arguments_as_keys_and_a_saved_run_trains_again(ws, clips):
    words = ["train", "net.py:MyNet", "model.width=5", "epochs=1", "--name", "mine", "--fold", "0"]
    app([*words, "--workspace", str(ws.folder.root)], standalone_mode=False)
    Path("net.py").unlink()
    assert ws.find("mine").recipe()["model"]["width"] == 5
    run = ws.train("mine")
    assert (run.run_id, run.status, run.family) == (ws.find("mine").run_id, "complete", "MyNet")


def test_a_pulled_network_runs_only_once_it_is_trusted(ws, clips, new_workspace):
    ws.train("net.py:MyNet", epochs=1, name="mine")
    other = new_workspace()
    other.pull(ws.folder.root)
    with pytest.raises(SensembleError, match=r"plug-in code \(MyNet\.py\)"):
        other.predict("mine", X)
    assert len(other.predict("mine", X, trust_plugins=True).predictions.ids) == len(X)


def test_a_study_searches_the_arguments_of_a_network_in_a_shipped_recipe(clips, tmp_path):
    (folder := tmp_path / "studies").mkdir()
    (folder / "wide.yaml").write_text(
        "recipe: {extends: conv1d, model: {kind: ../net.py:MyNet}}\n"
        "space: {model.width: {low: 4, high: 16}, model.dropout: {low: 0, high: 0.5}}"
    )
    study = Study.load(recipes.find(folder / "wide.yaml"), {}, {})
    kinds = [type(values).__name__ for values in study.distributions.values()]
    assert kinds == ["IntDistribution", "FloatDistribution"]
    recipe = study.recipe({"model.width": 6, "model.dropout": 0.25})
    assert (recipe.model.width, recipe.model.dropout, recipe.features.resample) == (6, 0.25, 64)


def test_naming_a_network_again_keeps_its_options_and_replaces_its_code(clips):
    first = recipes.resolve({"extends": "net.py:MyNet", "model.width": 5})
    Path("net.py").write_text(NET.replace("F.relu", "F.gelu"))
    again = recipes.resolve({"model": "net.py:MyNet"}, base=first)
    assert again["model"] == {"kind": "MyNet", "width": 5}
    assert ["gelu" in plugin["source"] for plugin in again["plugins"]] == [True]


def test_a_factory_named_like_a_shipped_model_inherits_none_of_its_options(clips):
    Path("net.py").write_text(f"{NET}\ndef lstm(): return MyNet(3, 2)")
    assert recipes.resolve({"extends": "lstm", "model.kind": "net.py:lstm"})["model"] == {
        "kind": "lstm"
    }


CELLS = [
    "import numpy as np, sensemble, torch\nfrom torch import nn\nfrom dataclasses import dataclass",
    "%time ws = sensemble.Workspace({root!r}, sensemble.Progress())",
    "CLASSES = len(ws.data().classes)",
    "@dataclass\nclass Sizes:\n    hidden: int = 2",
    "@dataclass\nclass Sizes:\n    hidden: int = 6",
    "class Last(nn.Module):\n    def forward(self, x):\n        return x[0][:, -1]",
]
RECURRENT = """
class Recurrent(nn.Sequential):
    def __init__(self):
        width = Sizes().hidden
        super().__init__(nn.{layer}(3, width, batch_first=True), Last(), nn.Linear(width, CLASSES))

print(ws.train(Recurrent, epochs=1, folds=[0]).run_id)
"""


def test_a_network_is_gathered_from_the_cells_of_a_notebook(ws, clips, notebook):
    def printed(code):
        streams = (content for _, content in notebook(code))
        return "".join(part["text"] for part in streams if part.get("name") == "stdout").strip()

    for cell in CELLS:
        printed(cell.format(root=str(ws.folder.root)))
    first, again, edited = (
        printed(RECURRENT.format(layer=layer)) for layer in ("GRU", "GRU", "LSTM")
    )

    assert first == again != edited
    (plugin,) = ws.find(first).plugins()
    assert "hidden: int = 6" in plugin.source
    assert "Workspace" not in plugin.source
    live, stored = ws.predict(first, X[::4] + 0.1), ws.predict(first)
    np.testing.assert_allclose(
        live.predictions.probabilities, stored.predictions.probabilities, atol=1e-6
    )


def test_a_network_that_learns_outside_its_weights_gets_no_score(ws, clips):
    drifting = NET.replace("    def forward(self, x):", FORGETFUL_FORWARD)
    Path("net.py").write_text(drifting)
    with pytest.raises(SensembleError, match="would predict differently once it is stored"):
        ws.train("net.py:MyNet", epochs=1, folds=[0])
    assert ws.leaderboard() == []
