"""Exports, the registry's models, submissions and retraining."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import mlflow
import numpy as np
import pandas as pd
import pytest

from sensemble import SensembleError, Workspace
from sensemble.data import source
from sensemble.platform.storage.databases import sqlite_uri
from tests.helpers import MISBEHAVING, SMALL, TINY, answers, free_port, log, misbehaving, wait_until
from tests.layouts import recordings
from tests.services import Service

AXES = ["acc_x", "acc_y", "acc_z"]
NEW = recordings(6, 1, "n")
CLIPS = dict(iter(NEW.groupby("sequence_id")))


@pytest.fixture(scope="module")
def shipped(new_workspace):
    ws = new_workspace()
    data = ws.add_data("wrist", recordings(), folds=2)
    plugins = [{"file": "mine.py", "source": "import sensemble.trainers\n" + MISBEHAVING}]
    ws.train(misbehaving("print", plugins=plugins, heads={"orientation": {}}), name="plugged")
    ws.train(TINY, name="raw", refit=True, overrides={"features.resample": None})
    ws.train("rocket", name="rocket", overrides={"model.groups": 2})
    log(ws, data, "forest", np.eye(2)[data.labels])
    ws.blend(name="final", members=["plugged", "raw", "rocket"])
    ws.blend(name="mixed", members=["raw", "forest"], method="uniform", calibrate=False)
    return ws


@pytest.fixture(scope="module")
def expected(shipped):
    return shipped.predict("final", NEW).predictions.probabilities


@pytest.fixture(scope="module")
def export(shipped, tmp_path_factory):
    """From a workspace that is gone afterwards."""
    folder = tmp_path_factory.mktemp("export")
    Workspace(shutil.copytree(shipped.folder.root, folder / "gone")).export(
        "champion", folder / "first"
    )
    shutil.rmtree(folder / "gone")
    return (folder / "first").rename(folder / "gestures")


def load(folder, **options):
    return runpy.run_path(str(folder / "__init__.py"))["load"](**options)


def test_an_export_served_over_http_gives_the_probabilities_of_predict(export, expected, tmp_path):
    def post(body, kind="application/json"):
        request = Request(f"{url}/invocations", body.encode(), {"Content-Type": kind})
        return pd.DataFrame(json.load(urlopen(request))["predictions"])

    url = f"http://127.0.0.1:{(port := free_port())}"
    words = (
        "models",
        "serve",
        "-m",
        export,
        "--env-manager=local",
        "--host=127.0.0.1",
        f"--port={port}",
    )
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    server = Service(tmp_path, sys.executable, "-m", "mlflow", *words, env=os.environ | path)
    try:
        wait_until(lambda: answers(f"{url}/ping"), server.process)
        records = [
            {"id": name, "acc": its[AXES].to_numpy().tolist()} for name, its in CLIPS.items()
        ]
        for found in (
            post(json.dumps({"dataframe_records": records})),
            post(json.dumps({"dataframe_records": NEW.to_dict("records")})),
            post(NEW.to_csv(index=False), "text/csv"),
        ):
            assert found["id"].tolist() == list(CLIPS)
            np.testing.assert_allclose(found[["clap", "wave"]], expected, atol=1e-6)
        with pytest.raises(HTTPError) as refusal:
            post(json.dumps({"dataframe_records": [{"gyro": [[1, 2, 3]]}]}))
        assert "lacks the sensor 'acc'" in refusal.value.read().decode()
    finally:
        server.stop()


def test_it_runs_where_nothing_but_its_requirements_is_installed(export, expected):
    script = f"""
import json, socket, sys
for name in "sensemble mlflow optuna streamlit sklearn scipy psutil sqlalchemy".split():
    sys.modules[name] = None
socket.socket.connect = None
from gestures import load
print(json.dumps(load().predict_clip({CLIPS["n00"][AXES].to_dict("list")})))
"""
    output = subprocess.check_output([sys.executable, "-B", "-c", script], cwd=export.parent)
    assert json.loads(output) == pytest.approx(
        dict(zip(["clap", "wave"], expected[0], strict=True)), abs=1e-6
    )
    kinds = {file.suffix for file in export.rglob("*.*") if "__pycache__" not in file.parts}
    assert kinds <= {".py", ".json", ".yaml", ".txt", ".safetensors"}


def test_a_clip_may_come_in_any_form_and_of_any_length(export, expected):
    model, clip = load(export), CLIPS["n01"]
    values = clip[AXES].to_numpy()
    back = clip.iloc[::-1, ::-1]
    for form in (
        back,
        back.to_dict("list"),
        back.to_dict("records"),
        back.set_index("frame"),
        clip[AXES],
        {"ACC": values.tolist()},
        values,
    ):
        assert list(model.predict_clip(form).values()) == pytest.approx(expected[1], abs=1e-6)
    for frames in (1, 2000):
        assert sum(model.predict_clip(np.resize(values, (frames, 3))).values()) == pytest.approx(1)
    with pytest.raises(Exception, match=r"has shape \(3, 21\), not frames × 3"):
        model.predict_clip(values.T)
    with pytest.raises(Exception, match="holds 6 clips"):
        model.predict_clip(NEW)


def test_mlflow_loads_it_and_opens_no_file_on_request(export, expected, tmp_path):
    model = mlflow.pyfunc.load_model(str(export))
    np.testing.assert_allclose(model.predict(NEW)[["clap", "wave"]], expected, atol=1e-6)
    NEW.to_csv(file := tmp_path / "secret.csv")
    for request in ([str(file)], pd.DataFrame({"file": [str(file)]})):
        with pytest.raises(
            Exception, match=r"no path|lacks the training data's channels|no sensors"
        ):
            model.predict(request)


def test_maps_keep_the_axes_of_their_files(trained, tmp_path):
    model = load(trained.export("a", tmp_path / "radar").folder)
    clips = [clip["X"].swapaxes(0, 1) for clip in SMALL.source().test.clips()]
    stored = trained.find("a").predictions("test").probabilities
    np.testing.assert_allclose(model.predict(clips).probabilities, stored, atol=1e-6)
    with pytest.raises(SensembleError, match="is not empty"):
        trained.export("a", tmp_path / "radar")


def test_an_imported_member_is_a_callable(shipped, tmp_path):
    assert shipped.export("mixed", tmp_path / "mixed").needs_callables == ["forest"]
    seen, clip = [], CLIPS["n00"]
    model = load(
        tmp_path / "mixed",
        members={"forest": lambda its: seen.append(its) or {"wave": 1, "clap": 0}},
    )
    raw = shipped.predict("raw", clip).predictions.probabilities[0]
    assert list(model.predict_clip(clip).values()) == pytest.approx((raw + np.array([0, 1])) / 2)
    assert (seen[0]["acc"].shape, seen[0]["subject"]) == ((20, 3), "n-s0")
    for members, message in (
        ({}, "Give a callable for each"),
        ({"forest": lambda _: [2, 3]}, "outside 0 to 1"),
    ):
        with pytest.raises(Exception, match=message):
            load(tmp_path / "mixed", members=members).predict_clip(clip)


def test_a_blend_of_imported_members_alone_passes_them_whatever_it_is_given(
    ws, table, model, tmp_path
):
    log(ws, table, "a", model())
    ws.export("a", tmp_path / "a")
    found = load(tmp_path / "a", members={"a": lambda clip: clip["X"]}).predict_clip([0, 0, 1, 0])
    assert found == dict(zip(table.classes, [0, 0, 1, 0], strict=True))


def test_the_champion_loads_by_its_uri_even_after_a_move(shipped, expected, tmp_path, monkeypatch):
    moved = Workspace(shutil.copytree(shipped.folder.root, tmp_path / "moved"))
    moved.leaderboard()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_uri(moved.folder.mlflow_db))
    found = mlflow.pyfunc.load_model("models:/wrist.final@champion").predict(NEW)
    np.testing.assert_allclose(found[["clap", "wave"]], expected, atol=1e-6)


def test_predict_takes_several_inputs_a_few_clips_at_a_time(
    shipped, expected, tmp_path, monkeypatch
):
    monkeypatch.setattr(source, "_VALUES_A_PART", 100)
    for name, clip in CLIPS.items():
        clip.drop(columns="sequence_id").to_csv(tmp_path / f"{name}.csv")
    found = shipped.predict("final", sorted(tmp_path.iterdir(), reverse=True)).predictions
    assert found.ids.tolist() == list(CLIPS)[::-1]
    np.testing.assert_allclose(found.probabilities, expected[::-1], atol=1e-6)


def test_a_sample_submission_gives_the_columns_and_the_order(shipped, expected, tmp_path):
    def like(sample):
        (tmp_path / "sample.csv").write_text(sample)
        result.save(tmp_path / "out.csv", like=tmp_path / "sample.csv", force=True)
        return pd.read_csv(tmp_path / "out.csv")

    result = shipped.predict("final", NEW)
    assert like("Clip,Pred\nn03,0\nn01,0").to_dict("list") == {
        "Clip": ["n03", "n01"],
        "Pred": result.labels[[3, 1]].tolist(),
    }
    assert like("wave,id,Clap\n0,n02,0").iloc[0].tolist() == pytest.approx(
        [expected[2, 1], "n02", expected[2, 0]]
    )
    for sample, message in {
        "id,y\nn9,0": "asks for the ids n9",
        "id,a,b\nn01,0,0": "one for each class",
        "id,clap,wav\nn01,0,0": "one for each class",
    }.items():
        with pytest.raises(SensembleError, match=message):
            like(sample)


def test_a_saved_blend_is_retrained_on_newer_data(shipped, tmp_path):
    ws, old = (
        Workspace(shutil.copytree(shipped.folder.root, tmp_path / "ws")),
        shipped.find("final"),
    )
    newer = ws.add_data("newer", recordings(30, 5), folds=2)
    assert ws.train("raw", newer).recipe() == shipped.find("raw").recipe()
    new = ws.train("final", newer)
    assert (new.name, new.members) == ("final", pytest.approx(old.members))
    assert new.predictions().fingerprint == newer.fingerprint
    assert "chosen on wrist" in new.blend.scores.uncorrected[0]
    assert ws.train("final", newer).run_id == new.run_id
    third = ws.add_data("third", recordings(seed=6), folds=2)
    with pytest.raises(SensembleError, match="Say which: newer/final, wrist/final"):
        ws.train("final", third)
    with pytest.raises(SensembleError, match="'forest' was not trained by Sensemble"):
        ws.train("wrist/mixed", third)
