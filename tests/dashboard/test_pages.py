"""Every page in every state of a workspace, without a browser."""

import json
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import streamlit as st
from streamlit import net_util
from streamlit.web.server.server_util import is_url_from_allowed_origins

from sensemble.dashboard.__main__ import keep_to_this_machine
from sensemble.dashboard.text import literal
from sensemble.dashboard.training_curves import mean_curves
from tests.dashboard.drawn import charts, column, figures, labelled, press, table, words
from tests.helpers import QUICK, log, noisy_probabilities
from tests.layouts import wrist_table, write_asl

PAGES = ["leaderboard", "ensemble", "registry", "scaling", "studies", "errors", "data"]


def guess(ws, data, name, skill=1.5, **options):
    rng = np.random.default_rng(len(ws.leaderboard(data)))
    return log(
        ws, data, name, noisy_probabilities(data.labels, len(data.classes), skill, rng), **options
    )


@pytest.mark.parametrize("name", PAGES)
def test_an_empty_workspace_says_what_to_do(page, ws, name):
    assert "no data yet" in page(ws, name).info[0].value


def test_every_page_helps_from_no_run_to_a_deleted_one(page, ws, data):
    def every_page(ticked=()):
        return {name: page(ws, name, ticked) for name in PAGES}

    assert "sensemble auto --budget" in every_page()["errors"].code[0].value

    with pytest.raises(ZeroDivisionError), ws.run(data, name="broken"):
        raise ZeroDivisionError("no luck")
    with ws.run(data, name="starting"):
        unranked = every_page()["leaderboard"].dataframe[0].value
    assert unranked[["Run", "Status"]].to_numpy().tolist() == [
        ["starting", "running"],
        ["broken", "failed"],
    ]
    assert unranked["Why"][1] == "no luck"

    with ws.run(data, name="running") as running:
        running.log_fold(0, np.full((24, 4), 0.25), classes=data.classes)
        pages = every_page([running.run])
    assert table(pages["leaderboard"])[0]["cells"]["Status"] == "running"
    assert figures(pages["leaderboard"])["Is its lead real?"] == "No rival yet"
    assert "need two complete runs" in pages["scaling"].info[0].value

    kept, gone = guess(ws, data, "kept"), guess(ws, data, "gone")
    ws.blend(data, members=["kept", "gone"])
    ws.experiment().client.delete_run(gone.run_id)
    pages = every_page([kept, gone])
    assert [row["name"] for row in table(pages["leaderboard"])] == ["kept", "running"]
    assert "Left out: 1 ticked run" in pages["ensemble"].warning[0].value
    assert "Blend of 1 run" in figures(pages["ensemble"])

    shutil.rmtree(kept.path())
    st.cache_resource.clear()
    page(ws, "leaderboard", error="has lost")
    assert column(page(ws, "ensemble", [kept], error="has lost"), "Blend", "Members") == {
        "blend": 2
    }
    ws.experiment().client.delete_experiment(ws.experiment().id)
    page(ws, "leaderboard", error="was deleted in MLflow")


def test_the_leaderboard_shows_what_each_run_costs(page, trained):
    app = page(trained, "leaderboard")
    assert [row["name"] for row in table(app)] == [run.name for run in trained.leaderboard()]
    best = table(app)[0]["cells"]
    assert (best["Latency"][-3:], best["Size"][-3:]) == (" ms", " MB")
    assert app.dataframe[0].value["Setting"].tolist() == ["seed"]
    assert len(charts(app)) == 4

    app.text_input[0].set_value("seed>=1, epochs=3").run()
    assert {row["name"] for row in table(app)} == {"b", "c"}
    app.text_input[0].set_value("sed>=1").run()
    assert "Did you mean" in app.warning[0].value


def test_the_score_follows_the_ticks_and_the_method(page, trained):
    for names in (["a"], ["b", "c", "scout"]):
        app = page(trained, "ensemble", map(trained.find, names))
        for method in ("cv", "greedy"):
            app.segmented_control[0].set_value(method)
            expected = trained.try_blend(members=names, method=method).scores.estimate
            assert app.run().metric[0].value == f"{expected:.4f}"


def test_a_suggestion_is_scored_and_saved_as_the_rule_that_made_it(page, ws, data):
    for number in range(12):
        guess(ws, data, f"luck{number}", skill=0)
    app = page(ws, "ensemble")
    press(app, "Best three")
    ticked = [row["name"] for row in table(app) if row["ticked"]]
    corrected, flattered = ws.try_blend(top=3).scores, ws.try_blend(members=ticked).scores
    assert app.metric[0].value == f"{corrected.estimate:.4f}" != f"{flattered.estimate:.4f}"
    assert "--top=3" in app.code[0].value
    press(app, "Save blend")
    assert ws.champion().estimate == corrected.estimate

    press(app, "Add")
    assert "Blend of 4 runs" in figures(app)
    app.text_input[1].set_value("wider")
    press(app, "Save blend")
    press(app, "Make champion")
    assert (ws.champion().name, len(ws.champion().members)) == ("wider", 4)

    app.text_input[1].set_value("shipped")
    labelled(app.checkbox, "As champion").check()
    press(app, "Save blend")
    app.text_input[1].set_value("experiment")
    press(app, "Save blend")
    assert (ws.blends()[0].name, ws.champion().name) == ("experiment", "shipped")


def test_scaling_draws_two_charts_and_ticks_its_smallest_ensemble(page, trained):
    app, curve = page(trained, "scaling"), trained.analysis().scaling()
    assert len(app.get("vega_lite_chart")) == 2
    assert figures(app)["Oracle"] == f"{curve.oracle:.4f}"
    press(app, "Tick the smallest ensemble")
    assert set(app.session_state["choices"]["sim", "ticked"][0].split()) == {
        trained.find(name).run_id[:12] for name in curve.smallest
    }


def test_a_study_shows_what_pruning_saved(page, ws, data, tmp_path):
    space = {"augment.enabled": {"low": 0, "high": 8}, "features.resize": [[16, 16], [8, 8]]}
    (tmp_path / "mine.yaml").write_text(json.dumps({"recipe": QUICK, "space": space}))
    result = ws.search(tmp_path / "mine.yaml", trials=6, pruning="strict")
    app = page(ws, "studies")
    assert figures(app)["Trials of mine"] == "6 of 6"
    assert figures(app)["Pruning saved"].startswith(f"{result.fits_saved} fit")
    assert len(app.get("vega_lite_chart")) == 3
    assert len(app.multiselect[0].select("features.resize").run().get("vega_lite_chart")) == 4


def test_a_study_of_a_function_is_shown_with_its_conditional_parameters(page, ws):
    data = ws.add_data("labels", {"label": np.arange(200) % 2}, folds=2)

    def objective(trial, run):
        if trial.suggest_categorical("depth", [None, 3]):
            trial.suggest_float("rate", 0.01, 1, log=True)
        guesses = noisy_probabilities(
            data.labels, 2, 3 - trial.number / 2, np.random.default_rng(0)
        )
        for fold in data.folds[:: -1 if trial.number == 5 else 1]:
            run.log_fold(fold, guesses[fold.valid], classes=data.classes)

    assert ws.search(objective, trials=6).trials[5].fold_scores.keys() == {1}
    app = page(ws, "studies")
    assert figures(app)["Trials of objective"] == "6 of 6"
    assert len(app.get("vega_lite_chart")) == 4
    assert {"depth", "rate"} < set(app.dataframe[-1].value)
    assert "Train its other folds" not in [button.label for button in app.button]


@pytest.mark.parametrize("layout", [lambda _: wrist_table(), write_asl])
def test_every_kind_of_sensor_is_drawn(page, ws, tmp_path, layout):
    data = ws.add_data("mine", layout(tmp_path))
    guess(ws, data, "poor", skill=0.5)
    assert page(ws, "errors").get("image")
    shown = page(ws, "data")
    assert (len(shown.get("image")), len(shown.warning)) == (3, 0)


def test_many_classes_without_sensors_and_with_a_loss(page, ws):
    data = ws.add_data("labels", {"label": np.arange(630) % 126}, metric="log_loss")
    runs = [guess(ws, data, name, skill=3) for name in "ab"]
    pages = {name: page(ws, name, runs) for name in PAGES}
    assert any(
        "The 16 most confused classes" in caption.value for caption in pages["errors"].caption
    )
    assert not pages["errors"].toggle[0].set_value(True).run().exception


def test_rows_that_are_never_scored_trouble_no_page(page, ws):
    rows = np.arange(48)
    table = {"label": rows % 2, "subj": rows // 6, "k": rows // 12 - 1}
    data = ws.add_data("labels", table, fold_column="k")
    runs = [guess(ws, data, name) for name in "ab"]
    pages = {name: page(ws, name, runs) for name in PAGES}
    assert "Training only" in str([chart.proto for chart in pages["data"].get("vega_lite_chart")])


def test_the_ticks_follow_a_suggestion_until_one_is_changed(page, ws, data):
    for name in "abcd":
        guess(ws, data, name)
    press(app := page(ws, "ensemble"), "Best three")
    guess(ws, data, "newcomer", skill=5)
    assert app.run().metric[0].value == f"{ws.try_blend(top=3).scores.estimate:.4f}"
    assert [row["ticked"] for row in table(app)] == [True] * 3 + [False] * 2
    assert "picked by hand" not in words(app)


def test_recordings_are_not_called_subjects(page, ws):
    table = wrist_table().drop(columns="subject")
    data = ws.add_data("windows", table, window=4, folds=2)
    guess(ws, data, "poor", skill=0.5)
    shown = words(page(ws, "data")) + words(page(ws, "errors"))
    assert "Each recording is in one fold" in shown
    assert "The worst recordings" in shown
    assert "subject" not in shown


def test_the_curves_of_ticked_runs_are_overlaid(page, ws, data):
    for name, loss in (("steep", 1.0), ("flat", 2.0)):
        with ws.run(data, name=name) as run:
            for fold in data.folds:
                for step, value in enumerate([loss, np.nan, np.inf, loss / 2]):
                    run.log_metric("val.loss", value + fold.index, step=step, fold=fold)
                run.log_fold(fold, np.full((len(fold.valid), 4), 0.25), classes=data.classes)
    guess(ws, data, "imported")

    def drawn(app):
        (dataset,) = app.get("vega_lite_chart")[0].proto.datasets
        points = pa.ipc.open_stream(dataset.data.data).read_pandas()
        return points.groupby("Run")["value"].agg(list).to_dict()

    app = page(ws, "leaderboard", ws.leaderboard())
    assert drawn(app) == {"steep": [2.0, 1.5], "flat": [3.0, 2.0]}
    assert "No curves were logged for imported" in words(app)
    assert drawn(labelled(app.selectbox, "Fold").select("0").run())["steep"] == [1.0, 0.5]


def test_a_long_curve_is_thinned_and_keeps_its_ends():
    points = pd.DataFrame({"Run": "a", "step": np.arange(10**5), "value": np.arange(10**5) % 2})
    thinned = mean_curves(points)
    assert (len(thinned), thinned["step"].max(), set(thinned["value"])) == (400, 10**5 - 1, {0.5})


def test_the_registry_renames_annotates_and_keeps_what_a_blend_needs(page, ws, data):
    member = guess(ws, data, "a")
    ws.blend()
    app = page(ws, "registry", registered=member.run_id[:12])
    labelled(app.text_input, "New name").set_value("a, b")
    press(app, "Save name")
    assert "cannot name a run" in words(app)
    labelled(app.text_input, "New name").set_value("best")
    press(app, "Save name")
    labelled(app.text_input, "Tag").set_value("idea")
    labelled(app.text_input, "Value").set_value("wider")
    press(app, "Set tag")
    app.text_area[0].set_value("For the pilot.")
    press(app, "Save note")
    assert (ws.find("best").user_tags, ws.find("best").note) == (
        {"idea": "wider"},
        "For the pilot.",
    )
    press(app, literal("idea=wider"))
    assert not ws.find("best").user_tags

    app.session_state[f"remove {member.run_id}"] = True
    assert "`sensemble rm blend best --data sim`" in app.run().info[0].value
    assert "Remove for good" not in [button.label for button in app.button]


def test_a_change_from_elsewhere_neither_redirects_a_rollback_nor_replaces_the_note_being_typed(
    page, ws, data
):
    guess(ws, data, "a")
    first, second, _ = (ws.blend(name=name, champion=name != "z") for name in "xyz")
    app = page(ws, "registry")
    ws.promote("z")
    ws.note("y", "Theirs.")
    press(app, f"Return to {first.name}")
    assert f"would now return to '{second.name}'" in words(app)
    assert (ws.champion().name, app.text_area[0].value) == ("z", "")
    assert "Theirs" in app.warning[0].value


def test_a_run_has_one_name_in_every_view(page, ws, data):
    guess(ws, data, "plain", view="imu")
    guess(ws, data, "plain")
    assert [row["name"] for row in table(page(ws, "leaderboard", view="imu"))] == ["plain@1"]
    assert ws.find("plain", view="imu").version == 1


def test_text_that_can_be_copied_gains_no_hidden_character():
    assert "\u2060" not in literal("rm a --data x:y http://host a->b")


def test_a_foreign_page_does_not_make_streamlit_look_up_our_address(monkeypatch):
    for lookup in ("get_external_ip", "get_internal_ip"):
        monkeypatch.setattr(net_util, lookup, lambda: pytest.fail("it looked"))
    keep_to_this_machine()
    assert not is_url_from_allowed_origins("http://elsewhere.invalid")
