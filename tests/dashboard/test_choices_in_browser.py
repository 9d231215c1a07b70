"""Choices and the registry's buttons, in headless Chromium."""

import re
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.browsing import choose, figure, open_page, settle, tick
from tests.helpers import SMALL, in_new_process, noisy_probabilities, serving
from tests.platform.sharing import sharing

pytestmark = pytest.mark.browser


def fill(ws, name):
    data, rng = ws.data(name), np.random.default_rng(len(name))
    for number in range(6):
        values = noisy_probabilities(data.labels, 4, 0.8, rng)
        with ws.run(data, name=f"{name}{number}", family=f"kind{number % 2}") as run:
            for fold in data.folds:
                for step in range(2):
                    run.log_metric("loss", number, step=step, fold=fold)
                for view in ("all", "imu"):
                    run.log_fold(fold, values[fold.valid], classes=data.classes, view=view)
    for blend, top in (("old", 1), ("new", 2)):
        ws.blend(data, name=blend, top=top)


@pytest.fixture(scope="module")
def served(new_workspace):
    ws = new_workspace()
    for name in ("run", "walk"):
        ws.add_data(name, SMALL.source(), folds=3)
        fill(ws, name)
    with serving("dashboard", ws.folder.root, "_stcore/health") as url:
        yield ws, url


@contextmanager
def mirrored(tab):
    """Wait until the URL has taken what the block chose."""
    settle(tab)
    before = tab.url
    yield
    expect(tab).not_to_have_url(before)
    settle(tab)


def choose_all(tab, boxes):
    for label, option in boxes.items():
        with mirrored(tab):
            choose(tab, label, option)


def expect_all(tab, boxes):
    for label, option in boxes.items():
        expect(tab.get_by_role("combobox", name=label)).to_have_value(option)


def test_every_choice_survives_a_reload_and_stays_with_its_dataset(tab, served):
    ws, url = served
    boxes = {
        "Leaderboard": {"Family": "kind1", "Run A": "run3", "Run B": "run1", "Fold": "Fold 2"},
        "Ensemble": {"Saved blend": "new"},
        "Errors": {"Run or blend": "run3"},
        "Data": {"Class": ws.data("run").classes[2], "Recipe or run": "radar-tiny"},
    }
    name = tab.get_by_role("textbox", name="Name")
    champion = tab.get_by_role("checkbox", name="As champion")
    estimate = f"{ws.try_blend('run', method='greedy').scores.estimate:.4f}"

    tab.goto(url)
    for title, chosen in boxes.items():
        open_page(tab, title)
        choose_all(tab, chosen)
    open_page(tab, "Registry")
    with mirrored(tab):
        tab.get_by_role("radio", name="new").check()
    open_page(tab, "Ensemble")
    with mirrored(tab):
        tab.get_by_role("button", name="Greedy picks").click()
    with mirrored(tab):
        name.fill("mine & yours")
        name.press("Enter")
    with mirrored(tab):
        tab.get_by_text("As champion").click()

    choose_all(tab, {"Dataset": "walk"})
    expect(tab.get_by_text("0 ticked")).to_be_visible()
    tick(tab, "walk2", 1)
    expect(name).to_have_value("blend")
    expect(champion).not_to_be_checked()
    choose_all(tab, {"Sensors": "imu"})
    tab.reload()
    expect_all(tab, {"Dataset": "walk", "Sensors": "imu"})
    expect(tab.get_by_role("checkbox", name="walk2")).to_be_checked()

    choose_all(tab, {"Dataset": "run"})
    tab.reload()
    expect(figure(tab, "Blend of")).to_have_text(estimate)
    expect(tab.get_by_text("picked by hand")).to_have_count(0)
    expect(name).to_have_value("mine & yours")
    expect(champion).to_be_checked()
    for title, chosen in boxes.items():
        open_page(tab, title)
        expect_all(tab, chosen | {"Sensors": "all"})
    open_page(tab, "Registry")
    expect(tab.get_by_role("radio", name="new")).to_be_checked()


def test_back_and_forward_go_through_the_pages_and_keep_the_choices(tab, served):
    tab.goto(f"{served[1]}/?data=walk")
    tick(tab, "walk1", 1)
    open_page(tab, "Ensemble")
    with mirrored(tab):
        tick(tab, "walk2", 2)
    tab.reload()
    open_page(tab, "Scaling")
    steps = [(tab.go_back, "Ensemble"), (tab.go_back, "Leaderboard"), (tab.go_forward, "Ensemble")]
    for step, title in steps:
        step()
        expect(tab.get_by_role("heading", name=f"{title}: walk")).to_be_visible()
        expect(tab.get_by_text("2 ticked").first).to_be_visible()
        expect(tab).to_have_url(re.compile(r"ticked=\w+\+\w+"))
        settle(tab)


def test_a_new_dataset_or_blend_moves_nothing(tab, served):
    ws, url = served
    tab.goto(f"{url}/ensemble")
    expect_all(tab, {"Dataset": "run", "Saved blend": "old"})
    ws.add_data("amble", {"label": np.arange(40) % 2})
    ws.blend("run", name="newest", top=3, champion=True)
    expect(tab.get_by_role("cell", name="newest")).to_be_visible()
    settle(tab)
    expect_all(tab, {"Dataset": "run", "Saved blend": "old"})
    ws.rollback("run")
    ws.rm("newest", "run")
    ws.rm_data("amble")


def promote_and_roll_back(tab, ws, data):
    open_page(tab, "Registry")
    tab.get_by_role("radio", name="new").check()
    expect(tab.get_by_role("heading", name="new", exact=True)).to_be_visible()
    settle(tab)
    tab.get_by_role("button", name="Promote").click()
    tab.get_by_role("textbox", name="Why?").fill("A **trial**")
    tab.get_by_role("button", name="Make champion").click()
    expect(tab.get_by_role("cell", name="A **trial**", exact=True)).to_be_visible()
    expect(figure(tab, "Champion")).to_have_text(f"{ws.find('new', data).estimate:.4f}")
    assert ws.champion(data).name == "new"
    settle(tab)
    tab.get_by_role("button", name="Roll back").click()
    tab.get_by_role("button", name="Return to old").dblclick()
    expect(tab.get_by_role("cell", name="by a rollback", exact=True)).to_be_visible()
    assert [(change.name, change.reason) for change in ws.promotions(data)] == [
        ("old@1", None),
        ("new@1", "A **trial**"),
        ("old@1", None),
    ]


def test_a_blend_is_promoted_rolled_back_and_removed(tab, served):
    ws, url = served
    tab.goto(f"{url}/?data=walk")
    promote_and_roll_back(tab, ws, "walk")
    settle(tab)
    tab.get_by_role("button", name="Remove").click()
    expect(tab.get_by_text("This removes the blend new.")).to_be_visible()
    assert len(ws.blends("walk")) == 2
    tab.get_by_role("button", name="Remove for good").dblclick()
    expect(tab.get_by_role("radio", name="new")).to_have_count(0)
    assert [blend.name for blend in ws.blends("walk")] == ["old"]


def test_the_suspect_labels_are_downloaded_as_the_command_writes_them(tab, served, tmp_path):
    ws, url = served
    tab.goto(f"{url}/errors?data=run")
    expect(tab.get_by_text("Confused pairs")).to_be_visible()
    settle(tab)
    with tab.expect_download() as download:
        tab.get_by_test_id("stDownloadButton").get_by_role("button").click()
    in_new_process(
        "analyze", "labels", "-o", tmp_path / "out.csv", "--data=run", "--workspace", ws.folder.root
    )
    assert download.value.path().read_bytes() == (tmp_path / "out.csv").read_bytes()


@pytest.mark.hardship
def test_on_a_tracking_server_a_blend_is_saved_and_its_link_leads_there(tab, team, tmp_path):
    ws = sharing(team.tracking, tmp_path / "member", "walk")
    fill(ws, "walk")
    with serving("dashboard", ws.folder.root, "_stcore/health") as url:
        tab.goto(f"{url}/ensemble?name=shared")
        tab.get_by_role("button", name="Best three").click()
        tab.get_by_role("button", name="Save blend").dblclick()
        row = tab.get_by_role("row").filter(has_text="shared")
        with tab.expect_popup() as opened:
            row.get_by_role("link", name="MLflow").click()
        (saved,) = (blend for blend in ws.blends() if "shared" in blend.name)
        metric = opened.value.get_by_role("row").filter(has_text="estimate").first
        expect(metric).to_contain_text(str(saved.estimate)[:5])
        assert opened.value.url.startswith(f"http://{team.tracking.partition('@')[2]}/#/")
        opened.value.close()
        promote_and_roll_back(tab, ws, "walk")
