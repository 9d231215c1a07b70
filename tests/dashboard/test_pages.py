from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

import sensemble.dashboard
from tests.helpers import QUICK

APP = Path(sensemble.dashboard.__file__).with_name("app.py")


@pytest.fixture
def page(monkeypatch):
    def run(ws, ticked=(), script=None):
        monkeypatch.setenv("SENSEMBLE_WORKSPACE", str(ws.folder.root))
        app = AppTest.from_string(script) if script else AppTest.from_file(APP)
        app.session_state["ticked/sim"] = {ws.find(name).run_id for name in ticked}
        app.run(timeout=60)
        assert not app.exception
        return app

    return run


def test_an_empty_workspace_says_what_to_do(page, ws):
    assert "no data yet" in page(ws).info[0].value


def test_a_dataset_without_runs_says_what_to_do(page, ws, data):
    assert "sensemble train" in page(ws).code[0].value


def test_the_score_follows_the_ticked_runs(page, trained):
    assert page(trained).dataframe[0].value["Run"].tolist() == [
        run.name for run in trained.leaderboard()
    ]
    for ticked in (["a"], ["b", "c", "scout"]):
        expected = trained.try_blend(members=ticked).scores.estimate
        assert page(trained, ticked).metric[0].value == f"{expected:.4f}"


def test_saving_registers_the_blend_and_shows_its_name_as_typed(page, ws, data):
    ws.train(QUICK, name="run")
    app = page(ws, ["run"])
    app.text_input[0].set_value("**b**")
    app.button[0].click().run(timeout=60)
    assert app.success[0].value == r"Saved \*\*b\*\*, version 1."
    assert ws.find("**b**").blend.members == {"run": 1}


def test_scaling_draws_two_curves(page, trained):
    script = """
from sensemble import Workspace
from sensemble.dashboard import scaling_page
scaling_page.show(Workspace(), Workspace().data())
"""
    app = page(trained, script=script)
    assert len(app.get("vega_lite_chart")) == 2
    assert "the 3 complete runs" in app.caption[0].value
