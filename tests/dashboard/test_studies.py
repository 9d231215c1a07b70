"""The Studies page, without a browser."""

import numpy as np
import pytest

from sensemble import Background, SensembleError
from sensemble.core.settings import to_yaml
from sensemble.data.simulator import RadarSimulator
from tests.dashboard.drawn import charts, figures, labelled, press
from tests.helpers import QUICK, noisy_probabilities


def in_url(app):
    return {name: its for (_, name), its in app.session_state["choices"].items() if any(its)}


def search(ws, data, name, trials=1):
    def objective(trial, run):
        trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        guesses = noisy_probabilities(data.labels, len(data.classes), 2, np.random.default_rng(0))
        for fold in data.folds:
            run.log_fold(fold, guesses[fold.valid], classes=data.classes)

    return ws.search(objective, data, name=name, trials=trials)


@pytest.fixture
def launches(monkeypatch):
    calls = []
    monkeypatch.setattr(Background, "search", lambda _, study, **how: calls.append((study, how)))
    return calls


def test_the_form_leaves_to_the_study_what_is_not_filled_in(page, ws, data, launches):
    app = page(ws, "studies")
    press(app, "Launch")
    labelled(app.text_input, "Or your own study file").set_value(" mine.yaml ")
    labelled(app.text_input, "Changes to its recipe").set_value("epochs=3")
    labelled(app.number_input, "Trials in all").set_value(7)
    labelled(app.selectbox, "Pruning").set_value("strict")
    press(app, "Launch")
    press(page(ws, "studies", **in_url(app)), "Launch")
    typed = "mine.yaml", {"trials": 7, "pruning": "strict", "overrides": {"epochs": 3}}
    unset = {"trials": None, "pruning": None, "overrides": {}}
    assert launches == [("radar-augment", unset), typed, typed]

    labelled(app.text_input, "Changes to its recipe").set_value("epochs")
    press(app, "Launch")
    assert (len(app.toast), len(launches)) == (1, 3)


def test_the_shown_study_and_its_charts_stay_as_chosen(page, ws):
    data = ws.add_data("labels", {"label": np.arange(40) % 2}, folds=2, metric="log_loss")
    search(ws, data, "first")
    app = page(ws, "studies")
    app.multiselect[0].unselect("x").run()
    search(ws, data, "second")
    assert "Trials of first" in figures(app.run())
    app = page(ws, "studies", **in_url(app))
    assert ("Trials of first" in figures(app), app.multiselect[0].value) == (True, ["y"])
    assert ["lower is better" in str(chart) for chart in charts(app)] == [True, True]


def test_a_pruned_trial_that_is_completed_can_become_the_best(page, ws, tmp_path, monkeypatch):
    def refuse(*_):
        raise SensembleError("No room.")

    ws.add_data("sim", RadarSimulator(72, 0, classes=4, subjects=6, bins=16).source(), folds=3)
    study = {"recipe": QUICK | {"epochs": 6}, "space": {"optimizer.lr": [1e-2, 1e-9]}, "seed": 0}
    (tmp_path / "mine.yaml").write_text(to_yaml(study))
    monkeypatch.setattr("sensemble.search.running_trial.should_prune", lambda *_: True)
    before = ws.search(tmp_path / "mine.yaml", trials=2)
    assert (before.tally, before.fits_saved) == ("1 complete, 1 pruned", 2)
    assert before.trials[1].params == {"optimizer.lr": 1e-2}

    monkeypatch.setattr(Background, "train", refuse)
    app = page(ws, "studies")
    press(app, "Train its other folds")
    assert "No room" in app.toast[0].value

    ws.train("mine-t1", folds=[2])
    assert (ws.study("mine").trials[1].status, ws.study("mine").fits_saved) == ("pruned", 1)
    run, after = ws.train("mine-t1"), ws.study("mine")
    assert (after.best.name, after.best_trial.score, after.fits_saved) == ("mine-t1", run.cv, 0)
    assert after.to_frame()["state"][1] == after.summary()["trials"][1]["state"] == "COMPLETE"
    assert after.trials[1].drawn == before.trials[1].drawn  # all that later trials depend on
    app.run()
    assert app.dataframe[-1].value["State"].tolist() == ["complete", "complete"]
    assert figures(app)["Best CV"] == f"{run.cv:.4f}"
    assert "Train its other folds" not in [button.label for button in app.button]


@pytest.mark.filterwarnings("ignore:Trial . failed")
def test_a_study_of_failures_says_so_and_starts_again(page, ws, data, tmp_path, monkeypatch):
    def run_out(*_):
        raise SensembleError("No memory")

    file = tmp_path / "mine.yaml"
    file.write_text(to_yaml({"recipe": QUICK, "space": {"optimizer.lr": [1e-2]}, "trials": 1}))
    with monkeypatch.context() as patch:
        patch.setattr("sensemble.platform.execution.process_pool.ProcessPool.fit", run_out)
        assert ws.search(file).failure == "Every trial failed. Trial 0: No memory"
    page(ws, "studies", error="No memory")
    again = ws.search(file)
    assert (again.name, again.tally, again.failure) == ("mine", "1 complete", None)
