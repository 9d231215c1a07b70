"""Runs' records and files on PostgreSQL, an MLflow server and Dask."""

from itertools import count

import mlflow
import numpy as np
import pytest

from sensemble import SensembleError
from sensemble.platform.storage.tags import Tag
from tests.helpers import SMALL, TINY, log, misbehaving, same_bytes
from tests.platform.sharing import sharing
from tests.platform.storage.test_damage import zero_half
from tests.platform.unreliable import FAILURES, unreliable
from tests.platform.verbs import VERBS, fill, is_killed, state

pytestmark = pytest.mark.hardship

NUMBERS = count()


@pytest.fixture
def member(team, tmp_path):
    return sharing(team.tracking, tmp_path / "member", f"sim{next(NUMBERS)}")


def perfect(ws, name):
    return log(ws, ws.data(), name, np.eye(4)[ws.data().labels])


def test_a_damaged_copy_is_fetched_again_and_a_damaged_original_refused(member, team):
    run = perfect(member, "a")
    zero_half(cached := run.path("oof/probabilities.npy"))
    assert member.data().score(run.predictions()) == 1.0
    cached.unlink()
    zero_half(next(team.server.folder.rglob(f"{run.run_id}/artifacts/oof/probabilities.npy")))
    with pytest.raises(SensembleError, match="'a' has a damaged oof/probabilities"):
        run.predictions()


@pytest.mark.parametrize("how", FAILURES)
def test_a_server_that_fails_within_any_kind_of_request_does_it_once(team, tmp_path, ws, how):
    def work(ws):
        fill(ws)
        for verb in ("tag", "rename a member", "promote", "rollback", "rm"):
            VERBS[verb](ws)
        return state(ws), len(ws.store().client.search_runs([ws.experiment().id]))

    ws.add_data("sim", SMALL.source(), folds=2)
    with unreliable(team.tracking, how) as (address, failed):
        member = sharing(address, tmp_path / "member", f"sim{next(NUMBERS)}")
        assert work(member) == work(ws)
        assert not member.doctor()
        VERBS["data rm"](member)
    assert {"runs/create", "model-versions/create", "experiments/create", "runs/delete-tag"} < {
        path.rpartition("mlflow/")[2] for _, path in failed
    }


def test_long_names_and_descriptions_fit_postgresql(member):
    names = [f"{number:02}{':' * 118}" for number in range(39)]
    for name in names:
        with member.run(name=name) as run:
            run.log_fold(
                0,
                np.full((len(member.data().folds[0].valid), 4), 0.25),
                classes=member.data().classes,
            )
    assert len(member.blend(members=names, method="cv").members) == 39
    version = member.store().client.get_model_version(f"{member.data().name}.blend", "1")
    *lines, rest = version.description.splitlines()
    assert (lines[0][-120:], rest.strip()) == (names[0], f"and {39 - len(lines)} more")
    with pytest.raises(ValueError, match="binary"), member.run(name="failing"):
        raise ValueError("binary \0")
    assert member.unranked()[0].status == "failed"


def test_everything_may_be_renamed_on_a_server(member):
    run, blend, client = perfect(member, "a"), member.blend(), member.store().client
    client.update_run(run.run_id, name="best")
    client.update_run(blend.run_id, name="shipped")
    client.delete_experiment_tag(run.entry.experiment_id, Tag.NAME)  # as a release left it
    client.rename_experiment(run.entry.experiment_id, "Spring study")
    assert member.champion().name == "shipped"
    client.set_experiment_tag(run.entry.experiment_id, Tag.NAME, member.data().title)
    client.rename_registered_model(f"{member.data().name}.blend", "Production")
    assert member.champion().name == "shipped"
    second = member.blend(champion=True)
    assert (second.members, second.version, member.champion().run_id) == (
        {"best": 1.0},
        2,
        second.run_id,
    )


def test_a_teammates_plugin_needs_trust_by_uri_too(member, team, tmp_path, monkeypatch):
    name = member.data().name
    member.train(misbehaving("print"), folds=[0], name="a")
    member.blend(members=["a"])
    colleague = sharing(team.tracking, tmp_path / "colleague", name)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", team.tracking)
    monkeypatch.setenv("SENSEMBLE_WORKSPACE", str(colleague.folder.root))
    with pytest.raises(SensembleError, match=r"bad\.py.*trust_plugins=True"):
        mlflow.pyfunc.load_model(f"models:/{name}.blend@champion")
    expected = colleague.predict("blend", SMALL.source(), trust_plugins=True).predictions
    model = mlflow.pyfunc.load_model(f"models:/{name}.blend@champion")
    np.testing.assert_array_equal(model.predict(SMALL.source()).iloc[:, 2:], expected.probabilities)


def test_dask_gets_modules_mends_its_data_and_sends_tracebacks(member, team, ws, tmp_path):
    (tmp_path / "parts.py").write_text("import helper")
    (tmp_path / "helper.py").write_text(misbehaving("raise")["plugins"][0]["source"])
    recipe = misbehaving("raise") | {"plugins": [str(tmp_path / "parts.py")]}
    with pytest.raises(RuntimeError, match="KeyError: 'mine'"):
        member.train(recipe, cluster=team.cluster)
    assert 'helper.py", line 13, in draw' in member.unranked()[0].traceback

    copies = [file for worker in team.workers for file in worker.folder.rglob("train/sensor-0.bin")]
    assert len(list(map(zero_half, copies))) == 2
    ws.add_data("sim", SMALL.source(), folds=2)
    assert same_bytes(member.train(TINY, cluster=team.cluster), ws.train(TINY))


def test_every_verb_outlasts_kills_on_a_server_as_on_sqlite(member, ws):
    ws.add_data("sim", SMALL.source(), folds=2)
    fill(member), fill(ws)
    order = ["tag", "note", "rollback", "promote", "rm", "rename the champion", "rename a member"]
    for name in [*order, "promote a run", "data rm"]:
        VERBS[name](ws)
        for writes in count(1):
            if not is_killed(VERBS[name], member, writes):
                break
            assert member.doctor() == [], name
            if name not in ("rm", "data rm") and state(member) == state(ws):
                break
        assert state(member) == state(ws), name
    again = member.add_data(f"sim{next(NUMBERS) - 1}", {"label": [0, 1] * 4}, folds=2)
    assert (member.leaderboard(again), member.doctor()) == ([], [])


def test_curves_and_files_come_back_from_a_server_and_go_with_rm(member, team, tmp_path):
    (file := tmp_path / "epoch=3 (best).txt").write_text("mine")
    with member.run(name="mine") as run:
        for step in range(1100):
            run.log_metric("loss", np.nan if step == 1099 else step, fold=1)
        run.log_artifact(file, fold=1)
        run.log_weights({"coef": np.ones(2)})
        with run.active():
            mlflow.log_text("theirs", "notes/a.txt")
    saved = member.find("mine")
    assert (len(saved.curves()), np.isnan(saved.metrics["loss"])) == (1100, True)
    assert saved.artifact(file.name, fold=1).read_text() == "mine"
    assert saved.artifact("notes/a.txt").read_text() == "theirs"
    assert (saved.weights(as_numpy=True)["coef"].sum(), member.doctor()) == (2, [])
    assert len(list(team.server.folder.rglob(file.name))) == 1
    member.rm("mine")
    assert list(team.server.folder.rglob(file.name)) == []


def test_a_function_is_searched_on_a_server_and_its_study_goes_with_the_data(member):
    data = member.data()

    def objective(trial, run):
        shift = trial.suggest_int("shift", 0, 1)
        for fold in data.folds:
            run.log_metric("loss", shift, fold=fold)
            run.log_fold(fold, np.eye(4)[data.labels[fold.valid] - shift], classes=data.classes)

    study = member.search(objective, trials=5)
    assert (study.best_params, study.best.cv, member.doctor()) == ({"shift": 0}, 1, [])
    assert "PRUNED" in [trial.state for trial in study.trials]
    assert member.rm_data(data, from_store=True).studies == ["objective"]
    assert member.studies(member.add_data(data.name, SMALL.source(), folds=2)) == []
