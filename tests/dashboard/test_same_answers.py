"""Each page's figures equal its command's, on a workspace as untidy as real ones get."""

import numpy as np
import pandas as pd
import pytest

from tests.dashboard.drawn import charts, column, figures, labelled, table, words
from tests.helpers import TINY, log, noisy_probabilities
from tests.layouts import wrist_table

MARKS = {"best": "best", "better": ">", "worse": "", "noise": "≈", "too few subjects": "~"}


@pytest.fixture(scope="module")
def ws(new_workspace):
    ws, rng = new_workspace(), np.random.default_rng(0)
    data = ws.add_data("untidy", wrist_table(), folds=3, metric="log_loss")

    def model(skill):
        return noisy_probabilities(data.labels, len(data.classes), skill, rng)

    def objective(trial, run):
        values = model(trial.suggest_float("skill", 1, 1.2) * (1, -1, 1.2, -2)[trial.number])
        for fold in data.folds:
            run.log_fold(fold, values[fold.valid], classes=data.classes)

    ws.train(TINY, name="net", refit=True)
    for name, skill in [("mine", 4), ("mine", 1.3), ("tree", 1.5), ("forest", 1.4)]:
        log(ws, data, name, model(skill))
    log(ws, data, "early", model(0.2), folds=1)
    ws.search(objective, name="study", trials=4, pruning="strict")
    for name in ("wrist", "wrist-2"):
        log(ws, data, name, model(0.8), view="imu")
    ws.blend(name="small", view="imu", method="cv")
    ws.blend(name="full", method="greedy", champion=True)
    ws.experiment().client.update_run(ws.find("tree").run_id, name="renamed")

    runs = ws.leaderboard()
    assert {"complete", "partial", "pruned"} == {run.status for run in runs}
    assert (runs[0].name, any(run.cv_run_id for run in runs)) == ("mine@1", True)
    return ws


def text(number):
    return f"{number:.4f}"


@pytest.mark.parametrize("view", ["all", "imu"])
def test_leaderboard(page, ws, cli, view):
    app, runs = page(ws, "leaderboard", view=view), cli(f"leaderboard --view {view} --json")
    assert [(row["name"], row["cells"]["CV"], row["cells"]["Tied"]) for row in table(app)] == [
        (run["name"], text(run["cv"]), MARKS[run["against_best"]]) for run in runs
    ]
    best, rival = cli(f"scaling --view {view} --json")["members"][:2]
    assert [box.format_func(box.value) for box in app.selectbox[-2:]] == [best, rival]
    assert figures(app)["Best run"] == text(cli(f"show {best} --json")["score"]["cv"])
    assert figures(app)["Blend to ship"] == text(cli("show champion --json")["score"]["estimate"])
    assert "Lower is better" in words(app)


def test_every_mark_is_the_verdict_of_the_panel_and_of_compare(page, ws, cli):
    app = page(ws, "leaderboard")
    marks, ids = column(app, "Run", "Tied"), {row["name"]: row["id"] for row in table(app)}
    best = next(name for name, mark in marks.items() if mark == "best")
    verdicts = {">": "A is better", "": "B is better", "≈": "Within noise", "~": "Too few subjects"}
    assert len(set(marks.values())) > 3
    labelled(app.selectbox, "Run B").select(ids[best])
    for name in marks.keys() - {best}:
        compared = cli(f"compare {name} {best} --json")
        shown = words(labelled(app.selectbox, "Run A").select(ids[name]).run())
        assert marks[name] == MARKS[compared["outcome"]]
        assert f"**{verdicts[marks[name]]}" in shown
        assert f"A leads B by {compared['difference']:+.4f}" in shown


@pytest.mark.parametrize("view", ["all", "imu"])
def test_scaling(page, ws, cli, view):
    app, curve = page(ws, "scaling", view=view), cli(f"scaling --view {view} --json")
    shown = figures(app)
    assert shown[f"All {len(curve['members'])} members"] == text(
        curve["points"][-1]["score"]["mean"]
    )
    assert shown["Oracle"] == text(curve["oracle"])
    assert ", ".join(curve["smallest"]) in words(app)
    assert not {"mine@1", "early"} & set(curve["members"])


@pytest.mark.parametrize(
    ("choices", "options"),
    [
        ({"suggestion": "Best three"}, "--top 3"),
        ({"suggestion": "Greedy picks", "method": "greedy"}, "--method greedy"),
        ({"suggestion": "Best of each model", "view": "imu"}, "--per-family 1 --view imu"),
        ({"ticked": ["renamed", "mine", "early"]}, "--members renamed,mine,early"),
    ],
)
def test_ensemble(page, ws, cli, choices, options):
    app = page(ws, "ensemble", **choices | {"ticked": map(ws.find, choices.get("ticked", ()))})
    blend = cli(f"blend --name typed {options} --json")
    members = cli("analyze members typed --json")["members"]
    ws.rm("typed")
    assert app.metric[0].value == text(blend["estimate"])
    assert {
        row["name"].partition(". ")[2]: (row["cells"]["Weight"]["text"], row["cells"]["Alone"])
        for row in table(app, "Member")
    } == {member["name"]: (f"{member['weight']:.3f}", text(member["alone"])) for member in members}
    assert set(column(app, "Member", "Adds").values()) == {
        "" if member["contribution"] is None else f"{member['contribution']:+.4f}"
        for member in members
    }
    offered = {line.value.split()[1] for line in app.text}
    assert offered <= set(cli(f"scaling --view {choices.get('view', 'all')} --json")["members"])
    assert ("Alone is on a member's own folds" in words(app)) == ("early" in options)


@pytest.mark.parametrize(("view", "blend"), [("all", "full"), ("imu", "small")])
def test_errors(page, ws, cli, view, blend):
    app, data = page(ws, "errors", view=view, judged=ws.find(blend).run_id[:12]), ws.data()
    assert {"full", "small"} & set(labelled(app.selectbox, "Run or blend").options) == {blend}
    mistakes = cli(f"analyze mistakes {blend} --json")
    cli(f"oof {blend} --cross-fitted -o oof.csv")
    written = pd.read_csv("oof.csv", dtype={"id": str}, index_col="id").loc[data.ids]
    wrong = int((written[list(data.classes)].idxmax(axis=1) != data.y).sum())
    assert wrong == round((1 - mistakes["accuracy"]) * mistakes["rows"])
    assert f"It gets **{wrong} of {len(data)}**" in words(app)

    worst = [part["name"] for part in mistakes["classes"] if part["accuracy"] < 1]
    assert charts(app)[1]["layer"][0]["encoding"]["y"]["sort"] == worst
    labels = cli(f"analyze labels {blend} --json")
    assert list(column(app, "Clip", "Suggested").items()) == [
        (clip["id"], clip["suggested"]) for clip in labels["clips"][: labels["disputed"]]
    ]


def test_registry(page, ws, cli):
    app = page(ws, "registry")
    shown = {name: cli(f"show {name} --json") for name in ("full", "small")}
    assert column(app, "Blend", "Estimate") == {
        f"{name}@1": text(lineage["score"]["estimate"]) for name, lineage in shown.items()
    }
    assert column(app, "Blend", "Sensors") == {"full@1": "", "small@1": "imu only"}
    assert [row["name"] for row in table(app, "Champion")] == [
        change["name"] for change in cli("promotions --json")[::-1]
    ]
    printed, sections = " ".join(cli("show full").out.split()), column(app, "", "")
    assert {"Score", "Members", "Data"} < sections.keys()
    assert all(" ".join(f"{label} {lines}".split()) in printed for label, lines in sections.items())
    rows = table(page(ws, "registry", kind="Run"))
    assert {row["id"]: row["cells"]["CV"] for row in rows} == {
        run["run_id"][:12]: text(run["cv"]) for run in cli("leaderboard --json")
    }
    assert {"mine@1", "mine@2", "renamed"} < {row["name"] for row in rows}


def test_studies(page, ws):
    app, study = page(ws, "studies"), ws.study("study")
    assert figures(app)["Best CV"] == text(study.best.cv)
    assert f"{text(study.summary()['estimate'])} once corrected" in words(app)
    assert figures(app)["Pruning saved"] == f"{study.fits_saved} fits"


def test_data(page, ws, cli):
    app, facts = page(ws, "data"), cli("data show --json")
    assert f"{facts['samples']} clips" in words(app)
    assert f"Always guessing scores {text(facts['baseline'])}" in words(app)
