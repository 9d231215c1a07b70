"""A study's life, from the form to its results, in headless Chromium."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.browsing import settle
from tests.endless import assert_gone, ended, hanging_process, stopping_tasks, write_endless
from tests.helpers import serving

pytestmark = pytest.mark.browser


@pytest.fixture
def url(ws, data, tmp_path, monkeypatch):
    write_endless(tmp_path)
    monkeypatch.chdir(tmp_path)
    with stopping_tasks(ws), serving("dashboard", ws.folder.root, "_stcore/health") as address:
        yield f"{address}/studies"


def button(tab, name):
    return tab.get_by_test_id("stMain").get_by_role("button", name=name, exact=True)


def test_a_typed_study_outlives_its_tab_stops_and_resumes(tab, url, ws, tmp_path):
    first = tab.context.new_page()
    first.goto(url)
    expect(button(first, "Launch")).to_be_visible()
    settle(first)
    first.get_by_role("textbox", name="Or your own study file").fill("mine.yaml")
    button(first, "Launch").dblclick()
    expect(button(first, "Stop").first).to_be_visible()
    first.close()

    worker = hanging_process(tmp_path, ws)
    assert [task.title for task in ws.background().tasks()] == ["Study mine.yaml"]
    tab.goto(url)
    expect(tab.get_by_text("1 running")).to_be_visible()
    settle(tab)
    button(tab, "Stop").click()
    expect(tab.get_by_text("1 interrupted")).to_be_visible()
    assert_gone(worker)
    (run,) = ws.leaderboard()
    assert (run.status, len(run.fold_scores)) == ("interrupted", 1)

    (tmp_path / "hang").unlink()
    tab.reload()
    expect(tab.get_by_text("1 interrupted")).to_be_visible()
    settle(tab)
    button(tab, "Resume").click()
    expect(button(tab, "Resume")).to_have_count(0)
    assert [task.state for task in ended(ws)] == ["finished"]
    expect(tab.get_by_text("2 of 2")).to_be_visible()
    # Under the default rule, the trial that learns nothing would have been pruned.
    assert (ws.studies(), ws.study("mine").tally) == (["mine"], "2 complete")
    assert ws.study("mine").trials[0].run.run_id == run.run_id
