"""Runs, blends, registered models and experiments that were renamed in MLflow."""

import numpy as np
import pytest

from sensemble import SensembleError
from sensemble.platform.storage.tags import Tag
from tests.helpers import log, noisy_probabilities


@pytest.fixture
def labels(ws):
    return ws.add_data("labels", {"label": [0, 1] * 10}, folds=2)


@pytest.fixture
def add(ws, labels):
    rng = np.random.default_rng(0)
    return lambda name: log(ws, labels, name, noisy_probabilities(labels.labels, 2, 1, rng))


def rename(ws, record, name):
    ws.store().client.update_run(record.run_id, name=name)


def picked(ws, **limits):
    return set(ws.try_blend(method="cv", top=9, **limits).members)


@pytest.mark.parametrize("is_released", [False, True])
def test_a_renamed_run_stays_in_picks_and_answers_to_both_names(ws, add, is_released):
    add("a"), add("b")
    newest = add("a")
    if is_released:
        ws.store().client.delete_tag(newest.run_id, Tag.NAME)
    rename(ws, newest, "best")
    assert {ws.find(name).run_id for name in ("best", "a", "a@2")} == {newest.run_id}
    assert (picked(ws), picked(ws, match="be*")) == ({"best", "b"}, {"best"})
    saved = ws.blend(members=["a"])
    assert ws.blend(tree=saved.path("blend.yaml")).tree == saved.tree


@pytest.mark.parametrize("name", ["a", "best"])
def test_a_new_run_under_either_name_is_a_version_of_that_name_alone(ws, add, name):
    rename(ws, renamed := add("a"), "best")
    new = add(name)
    assert (ws.find(name).run_id, ws.find("best@1").run_id) == (new.run_id, renamed.run_id)
    assert picked(ws) == {"best", name}


@pytest.mark.parametrize(
    "name", ["x, y", "me@home", " padded", "champion", "b", "final", "n" * 200]
)
def test_a_name_that_is_invalid_or_taken_displaces_nothing(ws, add, name):
    run, other, blend = add("a"), add("b"), ws.blend(name="final")
    rename(ws, run, name)
    assert picked(ws) == {"a", "b"}
    expected = {"b": other, "final": blend, "champion": blend}.get(name, run)
    assert (ws.find(name).run_id, ws.find("a").run_id) == (expected.run_id, run.run_id)
    assert ws.blend(name="final").version == 2


def test_a_run_that_is_renamed_while_it_runs_keeps_both_names(ws, labels):
    with ws.run(name="a") as run:
        rename(ws, run, "best")
        for fold in labels.folds:
            run.log_fold(fold, np.eye(2)[labels.labels[fold.valid]], classes=[0, 1])
    assert (ws.find("a").name, ws.find("a").version, picked(ws)) == ("best", 1, {"best"})


def test_a_renamed_blend_stays_champion_and_is_pulled_with_both_names(ws, add, new_workspace):
    member, blend = add("a"), ws.blend(name="final")
    rename(ws, blend, "shipped")
    rename(ws, member, "x, y")
    assert (ws.champion().name, ws.find("final").run_id) == ("shipped", blend.run_id)
    ws.blend(name="other", champion=True)
    ws.make_champion("shipped")
    assert (ws.champion().run_id, ws.doctor()) == (blend.run_id, [])
    with pytest.raises(SensembleError, match="A blend is already named"):
        add("shipped")
    (mine := new_workspace()).pull(ws.folder.root, ["shipped"])
    assert (mine.champion().name, mine.find("final").members) == ("shipped", {"a": 1.0})


def test_a_renamed_registered_model_goes_on_with_its_versions(ws, add):
    add("a")
    first, client = ws.blend(name="final"), ws.store().client
    client.rename_registered_model("labels.final", "Production")
    assert ws.champion().run_id == first.run_id
    second = ws.blend(name="final", champion=True)
    assert (second.version, ws.find("final@1").run_id) == (2, first.run_id)
    assert client.get_model_version_by_alias("Production", "champion").run_id == second.run_id
    assert ws.blend(name="other", champion=True).run_id == ws.champion().run_id
    assert client.get_registered_model("Production").aliases == {}


@pytest.mark.parametrize("is_released", [False, True])
def test_a_renamed_experiment_keeps_its_runs(ws, add, is_released):
    run, client = add("a"), ws.store().client
    if is_released:
        client.delete_experiment_tag(run.entry.experiment_id, Tag.NAME)
    client.rename_experiment(run.entry.experiment_id, "Spring study")
    assert add("b").entry.experiment_id == run.entry.experiment_id
    assert picked(ws) == {"a", "b"}
    assert ws.leaderboard(ws.add_data("again", {"label": [0, 1] * 10}, folds=2)) == []
