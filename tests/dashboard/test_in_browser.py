"""The real servers, in headless Chromium."""

import json
import re
import shlex

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.browsing import open_page, tick
from tests.helpers import SMALL, in_new_process, log, noisy_probabilities, serving

pytestmark = pytest.mark.browser

ODD_NAME = "**a** <b>[x](y) :smile: $1$ -> :material/home:"


@pytest.fixture(scope="module")
def served(new_workspace):
    """A workspace with two pages of runs, of which the best has an odd name, and its address."""
    ws, rng = new_workspace(), np.random.default_rng(0)
    data = ws.add_data("sim", SMALL.source(), folds=3)
    for number, name in enumerate([ODD_NAME, *(f"run{at:02}" for at in range(1, 22))]):
        values = noisy_probabilities(data.labels, 4, 1 if number else 3, rng)
        log(ws, data, name, values, test=values[:12], run={"family": f"kind{number % 2}"})
    with serving("dashboard", ws.folder.root, "_stcore/health") as url:
        yield ws, url


@pytest.fixture
def page(tab, served):
    tab.goto(served[1])
    return tab


def test_three_members_give_the_command_lines_blend(page, served, tmp_path):
    ws, ranked = served[0], [run.name for run in served[0].leaderboard()]
    first, second, last = ranked[0], ranked[5], ranked[-1]
    tick(page, first, 1)
    open_page(page, "Ensemble")
    search = page.get_by_placeholder("A name")
    for text, shown in ((second, 1), ("", 20)):
        search.fill(text)
        search.press("Enter")
        expect(page.get_by_role("row").get_by_role("checkbox")).to_have_count(shown)
        tick(page, second, 2)
    page.get_by_role("button", name="Next page").click()
    tick(page, last, 3)
    expect(page).to_have_url(re.compile(r"ticked=\w+\W\w+\W\w+"))
    page.reload()
    score = page.get_by_test_id("stMetric").filter(has_text="Blend of 3 runs")
    shown = score.get_by_test_id("stMetricValue").inner_text()

    page.get_by_role("textbox", name="Name", exact=True).fill("picked")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Command").click()
    command = shlex.split(page.locator("code", has_text="--name=picked").inner_text())
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Save blend").dblclick()
    expect(page.get_by_text("Saved picked, version 1.")).to_be_visible()
    page.get_by_test_id("stPopoverButton").filter(has_text="Download").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Test predictions").click()

    assert [blend.name for blend in ws.blends() if "picked" in blend.name] == ["picked"]
    again = json.loads(in_new_process(*command[1:], "--name=typed", "--json").stdout)
    assert set(again["members"]) == {first, second, last}
    assert (again["members"], again["estimate"]) == (
        ws.find("picked").members,
        ws.find("picked").estimate,
    )
    assert f"{again['estimate']:.4f}" == shown
    in_new_process("predict", "typed", "-o", tmp_path / "out.csv", "--proba", command[-1])
    assert download.value.path().read_text() == (tmp_path / "out.csv").read_text()


def test_a_name_shows_as_typed(page):
    expect(page.get_by_role("checkbox", name=ODD_NAME)).to_be_visible()
    caption = page.get_by_test_id("stCaptionContainer").filter(has_text="<b>").first
    assert caption.inner_text().replace("\u2060", "") == ODD_NAME
    assert caption.locator("p *").count() == 0


def test_a_link_leads_to_the_runs_metrics_in_mlflow(page, served):
    row = page.get_by_role("row").filter(has_text="run01")
    with page.expect_popup() as opened:
        row.get_by_role("link", name="MLflow").click()
    metric = opened.value.get_by_role("row").filter(has_text="cv_mean")
    expect(metric).to_contain_text(str(served[0].find("run01").cv)[:8])


def test_a_new_run_appears_without_a_reload(page, served):
    ws = served[0]
    expect(page.get_by_role("checkbox", name=ODD_NAME)).to_be_visible()
    log(ws, ws.data(), "newcomer", np.eye(4)[ws.data().labels])
    expect(page.get_by_role("checkbox", name="newcomer")).to_be_visible()
    ws.experiment().client.delete_run(ws.find("newcomer").run_id)
