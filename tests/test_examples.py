"""Runs each page's commands and Python in order, on small simulated files and shrunk recipes."""

import os
import re
import shlex
import shutil
import sys

import mlflow
import numpy as np
import pandas as pd
import pytest
import typer

from sensemble import Workspace, recipes
from sensemble.cli import app
from sensemble.core.settings import merge, to_yaml
from sensemble.platform.execution import recipe_training
from sensemble.trainers.recipe import Recipe
from tests.helpers import SMALL, TINY
from tests.layouts import recordings, write_recordings
from tests.test_docs import PAGES

# These commands are parsed but not run. They serve until they are stopped, need a cluster or other
# data, or have long tests of their own.
ONLY_PARSED = re.compile(
    r"demo|dashboard|ui$|--cluster|cmi|what-helps|ankle|--full-size|pull mlruns"
)
START_EMPTY = ("README.md", "data.md", "own-models.md", "clusters.md", "walkthrough.md")
# The API reference shows signatures and fragments, which are no program.
PAGES_WITH_EXAMPLES = [
    page for page in PAGES if "```" in page.read_text() and page.name != "api.md"
]


@pytest.fixture(scope="module")
def files(tmp_path_factory, new_workspace):
    folder, train = tmp_path_factory.mktemp("files"), recordings()
    test = recordings(4, 1, "t")
    tables = {"train": train, "walks": train, "test": test}
    tables |= {"monday": recordings(12, 2, "m"), "tuesday": recordings(12, 3, "u")}
    index = write_recordings(folder / "recordings", train)
    tables["recordings"] = index.assign(file="recordings/" + index["file"])
    tables["sample_submission"] = pd.DataFrame({"ID": test["sequence_id"].unique(), "Pred": "?"})
    labels = pd.DataFrame({"id": range(12), "fold": np.arange(12) % 3, "label": ["a", "b"] * 6})
    tables |= {"labels": labels, "lgbm-oof": labels.assign(a=0.4, b=0.6)}
    tables["lgbm-test"] = pd.DataFrame({"id": ["x"], "a": 1, "b": 0})
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    for name, source in {"train": SMALL.source(), "test": SMALL.source().test}.items():
        X = np.stack([clip["X"][:16].swapaxes(0, 1) for clip in source.clips()])
        np.savez(folder / f"{name}.npz", X=X, y=source.labels)

    ws = Workspace(shutil.copytree(new_workspace().folder.root, folder / "mlruns"))
    ws.add_data("wrist", train, test=test, folds=3)
    for seed, name in enumerate(["a", "b"]):
        ws.train(TINY, name=name, seed=seed, epochs=10, heads={"orientation": {}})
    ws.blend(name="final")
    ws.blend(name="wide")
    return folder


@pytest.fixture
def shrunk(monkeypatch, tmp_path):
    def small(recipe, data):
        changes = {"epochs": 1}
        if hasattr(recipe.model, "backbone"):
            changes["model"] = {"backbone": "test_resnet", "pretrained": False, "drop_stages": 0}
            changes["features.resize"] = [16, 16]
        return adapted_to_data(Recipe.from_settings(merge(recipe.settings(), changes)), data)

    adapted_to_data, portfolio = recipe_training.adapted_to_data, tmp_path / "portfolio.yaml"
    portfolio.write_text(
        to_yaml(
            {
                "members": {"rocket": {"recipe": {"extends": "rocket"}, "epochs": 1, "steps": 0}},
                "space": {},
            }
        )
    )
    monkeypatch.setattr(recipe_training, "adapted_to_data", small)
    monkeypatch.setattr(recipes, "PORTFOLIO", portfolio)


def run_command(line):
    words = shlex.split(re.sub(r"--(trials|seeds) \d+", r"--\1 2", line), comments=True)[1:]
    command = typer.main.get_command(app)
    if not ONLY_PARSED.search(" ".join(words)):
        assert not command.main(words, standalone_mode=False), line
        return
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context("sensemble", words)


@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, files, shrunk, tmp_path, monkeypatch, new_workspace):
    here = shutil.copytree(files, tmp_path / "me")
    shutil.copytree(files / "mlruns", tmp_path / "ann" / "mlruns")
    if page.name in START_EMPTY:
        shutil.rmtree(here / "mlruns")
        shutil.copytree(new_workspace().folder.root, here / "mlruns")
    monkeypatch.chdir(here)
    monkeypatch.syspath_prepend(here)
    monkeypatch.delitem(sys.modules, "gestures", raising=False)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(mlflow.tracking._tracking_service.utils, "_tracking_uri", None)
    names = {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        if named := re.match(r"# (\w+\.\w+)\n", block):
            (here / named[1]).write_text(block)
        elif language == "python" and page.name == "clusters.md":  # marked as untested
            compile(block, page.name, "exec")
        elif language == "python":
            exec(block, names)
        elif language == "sh":
            for line in re.findall(r"^sensemble .*", block, re.MULTILINE):
                run_command(line)
    if page.name == "README.md":
        assert 0.95 < names["blend"].interval[0] < names["blend"].estimate
    if page.name == "walkthrough.md":
        ws, study = names["ws"], names["study"]
        assert page.read_text().count("  # +\n") == 10
        assert {trial.state for trial in study.trials} == {"COMPLETE", "PRUNED"}
        assert len(ws.find("cnn").curves()) == 5 * (names["epoch"] + 1)
        assert set(ws.find("final").members) == {"cnn", study.best.name}
        history = [change.name for change in ws.promotions()]
        assert (history, ws.doctor()) == (["cnn-alone@1", "final@1", "cnn-alone@1"], [])
