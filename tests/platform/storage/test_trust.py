"""On a store that others can write to, their plug-ins run only once they are trusted."""

import shutil

import mlflow
import numpy as np
import pytest

from sensemble import SensembleError
from sensemble.core.plugins import Plugin
from sensemble.platform.storage.tags import Tag
from tests.helpers import SMALL, TINY
from tests.platform.sharing import shared_database, sharing

RECIPE = TINY | {"plugins": [{"file": "theirs.py", "source": "import os"}]}


@pytest.fixture
def team(ws, tmp_path):
    """The author of a plug-in's run and its blend, and a colleague."""
    uri = shared_database(ws, tmp_path)
    author, colleague = (sharing(uri, tmp_path / name) for name in ("author", "colleague"))
    author.train(RECIPE, name="theirs")
    author.blend(calibrate=False)
    return author, colleague


def live(ws, name="blend", **options):
    return ws.predict(name, SMALL.source(), **options).predictions.probabilities


def by_uri(ws, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", ws.store().uri)
    monkeypatch.setenv("SENSEMBLE_WORKSPACE", str(ws.folder.root))
    model = mlflow.pyfunc.load_model("models:/sim.blend@champion")
    return model.predict(SMALL.source()).iloc[:, 2:]


def test_a_teammates_plugin_runs_only_once_trusted(team, tmp_path, monkeypatch):
    author, colleague = team
    expected = live(author)
    with monkeypatch.context() as patch:
        patch.setattr(Plugin, "load", lambda self: pytest.fail("it ran"))
        colleague.blend(name="mine")
        for use in (
            lambda: live(colleague),
            lambda: colleague.train("theirs"),
            lambda: colleague.export("blend", tmp_path / "out"),
            lambda: colleague.preview("theirs", colleague.data().ids[0]),
            lambda: by_uri(colleague, patch),
        ):
            with pytest.raises(SensembleError, match=r"theirs\.py.*trust_plugins=True"):
                use()
    np.testing.assert_array_equal(live(colleague, trust_plugins=True), expected)
    np.testing.assert_array_equal(live(colleague, "theirs"), live(author, "theirs"))
    np.testing.assert_array_equal(by_uri(colleague, monkeypatch), expected)


def test_trust_is_for_the_code_with_its_modules(team):
    author, colleague = team
    assert colleague.train("theirs", trust_plugins=True).status == "complete"
    plugin = RECIPE["plugins"][0] | {"modules": {"helper.py": ""}}
    author.train(RECIPE | {"plugins": [plugin]}, name="theirs", folds=[0])
    with pytest.raises(SensembleError, match="trust_plugins=True"):
        live(colleague, "theirs")


def test_removing_the_tag_of_a_pulled_run_trusts_nothing(ws, team):
    ws.add_data("sim", SMALL.source(), folds=2)
    ws.train(TINY | {"plugins": [{"file": "third.py", "source": ""}]}, name="third", folds=[0])
    _, colleague = team
    assert colleague.pull(ws.folder.root)[0].untrusted_plugins == "(third.py)"
    colleague.store().client.delete_tag(colleague.find("third").run_id, Tag.UNTRUSTED)
    with pytest.raises(SensembleError, match="trust_plugins=True"):
        live(colleague, "third")


def test_released_plugins_of_ones_own_need_no_step_even_on_their_way_to_a_server(ws, team):
    ws.add_data("sim", SMALL.source(), folds=2)
    ws.train(TINY | {"plugins": [{"file": "own.py", "source": ""}]}, name="own", folds=[0])
    shutil.rmtree(ws.folder.root / "trusted")  # as an earlier release left it
    expected = live(ws, "own")
    assert ws.move_store(team[0].addresses.runs)[0].untrusted_plugins is None
    np.testing.assert_array_equal(live(ws, "own"), expected)


def test_bringing_a_teams_runs_home_trusts_nothing(team):
    _, colleague = team
    colleague.move_store("local")
    with pytest.raises(SensembleError, match="trust_plugins=True"):
        live(colleague)


def test_auto_leaves_out_a_member_with_a_teammates_plugin(team, monkeypatch):
    author, colleague = team
    author.train("theirs", name="auto-theirs")
    monkeypatch.setattr(Plugin, "load", lambda self: pytest.fail("it ran"))
    monkeypatch.setattr("sensemble.workflows.auto.Auto._train", lambda self, contenders: None)
    with pytest.raises(SensembleError, match="too few for one fold"):
        colleague.auto(budget=600)
