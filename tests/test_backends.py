"""One suite runs on SQLite with local workers, and on PostgreSQL, an MLflow server and Dask."""

import os
import signal
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import count

import mlflow
import numpy as np
import psutil
import pytest

from sensemble import SensembleError, Workspace
from sensemble.core.errors import Outage
from sensemble.core.settings import to_yaml
from sensemble.platform.storage.addresses import Addresses
from sensemble.platform.storage.databases import connect
from sensemble.platform.storage.locks import PostgresLocks
from sensemble.platform.storage.tags import Tag
from sensemble.platform.tracking.logger import RunLogger
from tests.helpers import (
    SMALL,
    TINY,
    Notes,
    contents,
    free_port,
    in_new_process,
    log,
    misbehaving,
    noisy_probabilities,
    same_bytes,
    wait_until,
)
from tests.services import PASSWORD

pytestmark = pytest.mark.hardship

PLAN = {"recipe": TINY, "members": {"a": {"seeds": 2, "refit": True}, "b": {"soft_labels": 0.3}}}
NUMBERS = count()


@dataclass
class Backend:
    ws: Workspace
    colleague: Workspace
    """This second workspace shares the store."""
    on: dict


def on_servers(team, folder, name, runs=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", runs or team.tracking)
        patch.setenv("SENSEMBLE_STUDIES_URI", team.studies)
        ws = Workspace(folder, Notes())
    ws.add_data(name, SMALL.source(), folds=3)
    return ws


@pytest.fixture
def shared(team, tmp_path):
    name = f"sim{next(NUMBERS)}"
    return Backend(
        *(on_servers(team, tmp_path / user, name) for user in "ab"), {"cluster": team.cluster}
    )


@pytest.fixture(params=["local", "team"])
def backend(request, new_workspace):
    if request.param == "team":
        return request.getfixturevalue("shared")
    ws = Workspace(new_workspace().folder.root, Notes())
    ws.add_data("sim", SMALL.source(), folds=3)
    return Backend(ws, Workspace(ws.folder.root, Notes()), {"workers": 2})


@pytest.fixture(scope="module")
def alone(new_workspace):
    """This workspace trains in one process, to give the expected bytes."""
    ws = new_workspace()
    ws.add_data("sim", SMALL.source(), folds=3)
    return ws


def test_a_plan_gives_the_bytes_of_one_process_to_all_who_share_the_store(
    backend, alone, monkeypatch
):
    expected = alone.train(PLAN, name="p")
    backend.ws.train(PLAN, name="p", **backend.on)
    other = backend.colleague
    assert same_bytes(other.champion(), expected)
    assert same_bytes(other.champion(), expected, "test")
    predicted = other.predict("champion", SMALL.source()).predictions.probabilities
    np.testing.assert_allclose(predicted, expected.predictions("test").probabilities, atol=1e-6)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", other.store().uri)
    registered = mlflow.pyfunc.load_model(f"models:/{other.data().name}.p@champion")
    np.testing.assert_array_equal(registered.predict(SMALL.source()).iloc[:, 2:], predicted)
    other.train(PLAN, name="p")
    assert other.progress.lines[-1].startswith("0 fits to run")
    assert other.doctor() == []


def test_a_study_has_one_driver_and_outlives_its_trials(backend, tmp_path):
    space = {"augment.always.misbehave.how": ["print", "die", "raise"]}
    study = {"recipe": misbehaving("print"), "space": space, "trials": 3, "seed": 6}
    (file := tmp_path / "mine.yaml").write_text(to_yaml(study))
    other = backend.colleague
    with ThreadPoolExecutor() as pool:
        search = pool.submit(backend.ws.search, file, **backend.on)
        wait_until(lambda: search.done() or (other.studies() and other.study("mine").is_running))
        with pytest.raises(SensembleError, match="Another command is running the study 'mine'"):
            other.search(file)
    errors = {
        trial.params["augment.always.misbehave.how"]: trial.error
        for trial in search.result().trials
    }
    assert "died with status 9" in errors.pop("die")
    assert "KeyError: 'mine'" in errors.pop("raise")
    assert errors == {"print": None}
    stamp = other.stamp()
    assert [trial.state for trial in other.search(file).trials] == [
        trial.state for trial in search.result().trials
    ]
    assert (other.stamp(), other.study("mine").is_running) == (stamp, False)


def test_a_run_is_alive_for_as_long_as_its_writer_is(backend):
    def statuses():
        return [run.status for run in backend.colleague.unranked()]

    logger = backend.ws.run(name='it\'s "100%"', params={"db": f"x://a:{PASSWORD}@b"})
    with suppress(Outage), logger:
        assert statuses() == ["running"]
        raise Outage("it leaves without a word, as a killed process does")
    assert statuses() == ["interrupted"]
    assert backend.colleague.unranked()[0].params == {"db": "x://a:***@b"}
    with pytest.raises(SensembleError, match="A run is already named"):
        backend.colleague.blend(name='it\'s "100%"')


def test_pull_gc_and_doctor(backend, trained):
    ws = backend.ws
    assert len(ws.pull(trained.folder.root, ["a", "b"])) == 2
    ws.blend(members=["a"])
    ws.gc(keep=0).free()
    assert {run.name: run.has_models for run in backend.colleague.leaderboard()} == {
        "a": True,
        "b": False,
    }
    store, child = ws.store(), ws.find("b").fold_entry(0)
    assert "weights.safetensors" not in [
        file.path for file in store.client.list_artifacts(child.run_id)
    ]
    store.artifacts.delete(child, "oof/index.json")
    assert [finding.problem for finding in backend.colleague.doctor()] == [
        "Fold 0: oof/index.json is missing."
    ]


def test_auto_runs_on_the_cluster_whose_workers_keep_the_data(shared, team):
    blend = shared.ws.auto(budget=12, **shared.on)
    assert any(name.startswith("auto-rocket") for name in blend.members)
    for worker in team.workers:
        (cached,) = worker.folder.rglob(f"{shared.ws.data().identity}/train/sensor-0.bin")
        assert cached.stat().st_mtime < blend.entry.started / 1000
    assert not shared.ws.folder.mlflow_db.exists()


def test_a_dead_worker_and_a_server_that_is_down_for_30_s_lose_nothing(
    shared, team, alone, monkeypatch
):
    monkeypatch.setenv("SENSEMBLE_CHECKPOINT_SECONDS", "0")
    ws, keys = shared.ws, {"epochs": 30, "validations": 30}
    with ThreadPoolExecutor() as pool:
        training = pool.submit(ws.train, misbehaving("dawdle", **keys), **shared.on)
        wait_until(lambda: training.done() or len(list(ws.folder.checkpoints.glob("*"))) == 2)
        orphans = psutil.Process(team.workers[0].process.pid).children()
        team.workers[0].stop()
        wait_until(lambda: training.done() or ws.leaderboard())
        team.server.stop()
        time.sleep(30)
        has_waited = not training.done()
        team.server.start()  # whatever has happened, since the other tests need it
        team.workers[0].start()
    run = training.result()

    assert has_waited
    assert same_bytes(run, alone.train(misbehaving("print", **keys)))
    assert not [child for child in orphans if child.is_running() and child.status() != "zombie"]
    assert len(ws.experiment().tagged(Tag.PARENT, run.run_id)) == 3
    for fold in range(3):
        curve = ws.store().client.get_metric_history(run.fold_entry(fold).run_id, "train_loss")
        assert {point.step for point in curve} == set(range(1, 31))


def test_a_worker_that_is_told_to_leave_hands_its_fit_on(shared, team, monkeypatch):
    monkeypatch.setenv("SENSEMBLE_CHECKPOINT_SECONDS", "0")
    with ThreadPoolExecutor() as pool:
        slow = misbehaving("dawdle", epochs=30)
        training = pool.submit(shared.ws.train, slow, folds=[0, 1], **shared.on)
        wait_until(
            lambda: training.done() or len(list(shared.ws.folder.checkpoints.glob("*"))) == 2
        )
        team.workers[1].stop(signal.SIGTERM)
        team.workers[1].start()
    assert list(training.result().fold_scores) == [0, 1]


def test_a_cluster_stops_the_fits_of_a_driver_that_has_gone(shared):
    class GivesUp(Notes):
        def task(self, title, steps):
            return nullcontext(lambda status: sys.exit())

    shared.ws.progress = GivesUp()
    with pytest.raises(SystemExit):
        shared.ws.train(TINY, epochs=10**6, **shared.on)
    assert shared.colleague.train(TINY, **shared.on).status == "complete"


def test_locks_are_taken_again_after_the_database_hung_up(team):
    ours, theirs = PostgresLocks(team.studies), PostgresLocks(team.studies)
    with ours.holding("study"):
        with ours.holding("run"), connect(team.studies).connect() as connection:
            connection.exec_driver_sql(
                "SELECT pg_terminate_backend(pid, 9000) FROM pg_locks WHERE locktype = 'advisory'"
            )
        with ours.holding("next run"):
            assert (theirs.is_held("study"), theirs.is_held("run")) == (True, False)


def test_runs_can_go_straight_to_postgresql(team, tmp_path):
    ws = on_servers(team, tmp_path, "direct", runs=team.database)
    data = ws.data()
    log(ws, data, "a", noisy_probabilities(data.labels, 4, 1, np.random.default_rng(0)))
    assert ws.blend().run_id == ws.champion().run_id


def test_a_workspace_moves_to_the_servers_and_back(team, ws, monkeypatch):
    data = ws.add_data(f"sim{next(NUMBERS)}", SMALL.source(), folds=2)
    run = ws.train(TINY, name="a")
    ws.blend(name="final")
    with pytest.raises(SensembleError, match="Could not use"):  # it answers, but not as MLflow
        ws.move_store(f"{team.tracking}/typo")
    assert ws.addresses == Addresses()

    copied = ws.move_store(team.tracking, studies=team.studies)
    assert {record.name: record.outcome for record in copied} == {"a": "copied", "final": "copied"}
    assert PASSWORD not in (ws.folder.root / "workspace.json").read_text()
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    later = Workspace(ws.folder.root)
    assert later.addresses.server == team.tracking.replace(f"ann:{PASSWORD}@", "")
    assert same_bytes(later.find("a"), run)
    log(later, data, "b", noisy_probabilities(data.labels, 4, 1, np.random.default_rng(0)))
    later.blend(name="newer", champion=True)

    later.move_store("local", studies="local")
    assert ws.addresses == Addresses()
    assert ({run.name for run in ws.leaderboard()}, ws.champion().name) == ({"a", "b"}, "newer")
    assert ws.doctor() == []


def test_without_shared_locks_a_fold_still_has_one_writer(team, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", team.tracking)
    name, (ann, bob) = f"sim{next(NUMBERS)}", [Workspace(tmp_path / who) for who in "ab"]
    for ws in (ann, bob):
        ws.add_data(name, SMALL.source(), folds=2)
    scout = ann.train(TINY, name="scout", folds=[0])
    with RunLogger(ann.experiment(), scout.run_id):
        assert bob.train(TINY, name="mine").run_id != scout.run_id
    assert list(ann.find("scout").fold_scores) == [0]


def test_other_data_under_the_same_name_stays_out(shared, team, tmp_path):
    shared.ws.leaderboard()
    other = on_servers(team, tmp_path / "c", "unused")
    name = shared.ws.data().name
    other.add_data(name, SMALL.source(), test=replace(SMALL, seed=1).source(), folds=3)
    with pytest.raises(SensembleError, match="about other clips, folds or settings"):
        other.leaderboard(name)


def test_commands_name_their_store_and_never_its_password(shared, team):
    settings = {"MLFLOW_TRACKING_URI": team.tracking, "SENSEMBLE_STUDIES_URI": team.studies}
    shared.ws.train(TINY, name="a")
    done = in_new_process("blend", "--workspace", shared.ws.folder.root, env=os.environ | settings)
    assert done.returncode == 0
    assert "Runs are kept in http://ann:***@127.0.0.1" in done.stderr
    assert "studies in postgresql://ann:***@127.0.0.1" in done.stderr
    stored = b"".join(
        [*contents(shared.ws.folder.root).values(), *contents(team.server.folder).values()]
    )
    assert PASSWORD not in done.stdout + done.stderr + repr(
        shared.ws.find("a").entry
    ) + stored.decode("latin-1")


@pytest.mark.parametrize(
    ("setting", "uri", "message"),
    [
        ("MLFLOW_TRACKING_URI", "http://ann:{password}@127.0.0.1:{port}", "Could not use http"),
        ("MLFLOW_TRACKING_URI", "postgresql://ann:{password}@127.0.0.1:{port}/x", "refused"),
        ("SENSEMBLE_STUDIES_URI", "postgresql://127.0.0.1:{port}/x?password={password}", "refused"),
        ("SENSEMBLE_STUDIES_URI", "postgresql://ann:a@{password}@127.0.0.1/x", "as %40"),
        ("SENSEMBLE_STUDIES_URI", "sqlite:///{workspace}/mlflow.db", "Give studies their own"),
        (
            "SENSEMBLE_STUDIES_URI",
            "postgresql+psycopg2://a@b.c:{password}@127.0.0.1:{port}/x",
            "refused",
        ),
        ("SENSEMBLE_STUDIES_URI", "postgresql://ann:a {password}@127.0.0.1/x", "as %20"),
        ("MLFLOW_TRACKING_URI", "http://{password}@127.0.0.1:{port}", "Could not use http"),
        ("MLFLOW_TRACKING_URI", "http://a/{password}@127.0.0.1:{port}", "as %2F"),
        ("MLFLOW_TRACKING_URI", "ann:{password}@127.0.0.1:{port}", "Set it to an address such as"),
        ("MLFLOW_TRACKING_URI", "./mlruns", "Set it to an address such as"),
    ],
)
def test_a_wrong_address_is_explained_and_not_recorded(ws, monkeypatch, setting, uri, message):
    def first_steps():
        new = Workspace(ws.folder.root)
        new.add_data("sim", SMALL.source(), folds=3)
        new.studies()

    monkeypatch.setenv(
        setting, uri.format(password=PASSWORD, port=free_port(), workspace=ws.folder.root)
    )
    with pytest.raises(SensembleError, match=message) as caught:
        first_steps()
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))
    monkeypatch.delenv(setting)
    assert Workspace(ws.folder.root).addresses == Addresses()
