"""Metrics, files, weights and provenance that a user's own training loop logs."""

import argparse
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import mlflow
import numpy as np
import optuna
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from mlflow.utils import validation
from sklearn.linear_model import LogisticRegression

from sensemble import SensembleError
from sensemble.core.errors import Outage
from sensemble.core.secrets import starred_command, starred_setting
from sensemble.platform.storage.tags import is_valid_key
from sensemble.platform.tracking.metric_buffer import MetricBuffer
from tests.helpers import contents


@pytest.fixture
def labels(ws):
    return ws.add_data("labels", {"label": [0, 1] * 10}, folds=2)


def finish(run, labels, **extras):
    for fold in labels.folds:
        run.log_fold(fold, np.eye(2)[labels.labels[fold.valid]], classes=[0, 1], **extras)


class Elsewhere(torch.Tensor):
    """Stands in for a tensor on a GPU, which NumPy cannot read until it is copied."""

    def numpy(self):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")

    def cpu(self):
        return self.as_subclass(torch.Tensor)


def test_curves_come_back_by_fold_and_step_and_can_be_searched(ws, labels):
    with ws.run(name="mine", params=argparse.Namespace(width=8)) as run:
        with ThreadPoolExecutor(2) as threads:
            for step in range(1200):  # more than one batch
                list(
                    threads.map(
                        lambda k, step=step: run.log_metric("loss", k + step, fold=k), [0, 1]
                    )
                )
        finish(run, labels)
        run.log_metrics({"lr": torch.tensor([0.5], requires_grad=True), "gap": math.nan}, step=7)
        run.log_metric("lr", 0.75, step=7), run.log_metric("lr", 0.5, step=7)  # the later counts
        run.log_metric("after", np.float32(2), np.int64(3), fold=labels.folds[1])
    saved = ws.find("mine")
    curves = saved.curves()
    loss = curves.query("name == 'loss' and fold == 1")
    assert (loss["step"].tolist(), loss["value"].tolist()) == ([*range(1200)], [*range(1, 1201)])
    assert curves.query("name == 'lr'")["fold"].isna().all()
    assert math.isnan(curves.query("name == 'gap'")["value"].item())
    assert saved.metrics == pytest.approx(
        {"loss": 1199.5, "after": 2, "lr": 0.5, "gap": math.nan}, nan_ok=True
    )
    assert [len(ws.leaderboard(search=term)) for term in ("loss>1000,width=8", "gap<1")] == [1, 0]
    assert len(ws.leaderboard(search="params.width='8' AND metrics.loss>1000 and cv>0.9")) == 1
    with pytest.raises(SensembleError, match="needs a number"):
        ws.leaderboard(search="cv>90%")
    assert ws.leaderboard().to_frame().loc[0, "metrics.loss"] == 1199.5
    assert ws.show("mine").summary()["metrics"]["gap"] is None
    with pytest.raises(SensembleError, match="Unknown key 'loss'"):
        ws.try_blend(where="loss>0")  # a choice that the estimate could not repeat


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fold_0", 1), "stores the metric"),
        (("acc@1", 1), "cannot name a metric"),
        (("loss", [1, 2]), "one number"),
        (("loss", torch.ones(2)), "one number"),
        (("loss", None), "one number"),
        (("loss", 1, 0.5), "whole number"),
    ],
)
def test_a_bad_point_is_refused_at_its_call_and_spoils_no_other(ws, labels, arguments, message):
    with ws.run(name="mine") as run:
        run.log_metric("fine", 1)
        with pytest.raises(SensembleError, match=message):
            run.log_metric(*arguments)
    assert ws.find("mine").metrics == {"fine": 1}
    with pytest.raises(SensembleError, match="inside its block"):
        run.log_metric("late", 1)


@given(st.text(alphabet="a./ :_é(\n", max_size=6))
def test_mlflow_accepts_every_name_that_we_do(name):
    if is_valid_key(name):
        validation._validate_metric_name(name)
    assert is_valid_key("val/loss 1.é")


def test_points_outlast_a_store_that_fails_once():
    written, failures = [], [Outage("away")]

    def write(run_id, points):
        if failures:
            raise failures.pop()
        written.extend(points)

    buffer = MetricBuffer(write)
    with pytest.raises(Outage):
        buffer.add("run", range(1000))
    buffer.add("run", [1000])
    buffer.flush()
    assert written == list(range(1001))


@pytest.mark.parametrize(
    ("error", "status"), [(optuna.TrialPruned, "pruned"), (ValueError, "failed")]
)
def test_an_error_passes_through_and_the_last_points_are_kept(ws, labels, error, status):
    def train():
        with ws.run(name="mine") as run:
            run.log_fold(0, np.full((10, 2), 0.5), classes=[0, 1])
            run.log_metric("loss", 1, fold=1)
            raise error

    with pytest.raises(error):
        train()
    assert (ws.find("mine").status, ws.find("mine").curves()["fold"].tolist()) == (status, [1])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_log_fold_takes_tensors_from_any_device(ws, labels, dtype):
    with ws.run(name="mine") as run:
        for fold in labels.folds:
            logits = torch.eye(2, dtype=dtype, requires_grad=True)[labels.labels[fold.valid]]
            values = (logits * 3).softmax(1).as_subclass(Elsewhere)
            classes = torch.arange(2).as_subclass(Elsewhere)
            test = {"test": list(values[:2]), "test_ids": classes}
            assert run.log_fold(fold, values, classes=classes, embeddings=values, **test) == 1
    assert ws.find("mine").predictions("test").ids.tolist() == ["0", "1"]


def test_weights_and_files_come_back_here_and_after_a_pull(ws, labels, tmp_path, new_workspace):
    model = torch.nn.Sequential(
        torch.nn.Linear(2, 2), torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2)
    )
    model[1].weight = model[0].weight
    (tmp_path / "plots" / "deep").mkdir(parents=True)
    (odd := tmp_path / "plots" / "deep" / "epoch=3 (best) #1.txt").write_text("first")
    with ws.run(name="mine", tags={"idea": "tied"}, note="Two layers.") as run:
        run.log_artifact(odd.parents[1])
        odd.write_text("second")
        run.log_artifact(odd.parents[1])
        run.log_artifact(odd, "log.txt", fold=1)
        run.log_figure(Figure().add_subplot(), "lr=0.1")
        run.log_weights({"coef": np.arange(4.0).reshape(2, 2).T})
        run.log_metric("loss", 0.5, fold=1)
        run.log_metric("lr", 0.1)
        finish(run, labels, weights=model)
    with ws.run(name="clash") as run:
        run.log_artifact(odd, "a/b")
        for name in ("a", "a/b/c"):
            with pytest.raises(SensembleError, match="both a file and a folder"):
                run.log_artifact(odd, name)
    (other := new_workspace()).pull(ws.folder.root)
    for each in (ws, other):
        saved = each.find("mine")
        assert saved.artifacts() == ["lr=0.1.png", f"plots/deep/{odd.name}", "weights.safetensors"]
        assert saved.artifact(f"plots/deep/{odd.name}").read_text() == "second"
        assert saved.artifact("log.txt", fold=1).read_text() == "second"
        assert saved.artifact("lr=0.1.png").read_bytes()[1:4] == b"PNG"
        torch.testing.assert_close(saved.weights(fold=0), dict(model.state_dict()))
        assert saved.weights(as_numpy=True)["coef"].tolist() == [[0, 2], [1, 3]]
        assert (saved.user_tags, saved.note) == ({"idea": "tied"}, "Two layers.")
        assert (saved.metrics, len(saved.curves())) == ({"loss": 0.5, "lr": 0.1}, 2)
        assert each.doctor() == []
    saved.artifact(f"plots/deep/{odd.name}").write_text("changed")
    assert odd.name in other.doctor()[0].problem
    with pytest.raises(SensembleError, match=r"Did you mean 'lr=0\.1\.png'"):
        saved.artifact("lr=0.1.jpg")


@pytest.mark.parametrize("name", ["../x", "/tmp/x", "", "oof", "oof/index.json", "recipe.yaml"])
def test_an_artifact_stays_in_its_run_and_replaces_nothing_of_ours(ws, labels, name):
    with ws.run(name="mine") as run:
        finish(run, labels)
        before = contents(ws.folder.artifacts)
        with pytest.raises(SensembleError, match="name"):
            run.log_artifact(__file__, name, fold=0)
        assert contents(ws.folder.artifacts) == before


def test_a_model_that_needs_a_pickle_is_refused_before_anything_is_stored(ws, labels):
    with ws.run(name="mine") as run:
        with pytest.raises(SensembleError, match="log_artifact"):
            finish(run, labels, weights=LogisticRegression())
        finish(run, labels)
    with pytest.raises(SensembleError, match="no stored weights"):
        ws.find("mine").weights(0)


def test_autologging_writes_into_the_run_and_mlflow_is_left_as_it_was(
    ws, labels, team_database, set_tracking_uri, monkeypatch
):
    set_tracking_uri(team_database)
    monkeypatch.setattr(mlflow.tracking.fluent, "_active_experiment_id", "0")
    X = labels.labels[:, None] + 0.0
    mlflow.sklearn.autolog(log_models=False, log_post_training_metrics=False, log_datasets=False)
    try:
        with mlflow.start_run() as theirs, ws.run(name="mine") as run:
            with run.active(0):
                LogisticRegression(C=3).fit(X, labels.labels)
            finish(run, labels)
            with run.active():
                mlflow.log_metric("fold_0", 0.123, step=99)
                mlflow.log_text("hello", "notes/a.txt")
            assert mlflow.active_run().info.run_id == theirs.info.run_id
            assert ws.store().client.get_run(run.run_id).info.status == "RUNNING"
    finally:
        mlflow.sklearn.autolog(disable=True)
    assert (mlflow.get_tracking_uri(), os.environ["MLFLOW_TRACKING_URI"]) == (team_database,) * 2
    saved = ws.find("mine")
    assert (saved.metrics["training_accuracy_score"], saved.fold_scores) == (1, {0: 1, 1: 1})
    assert saved.params["C"] == "3"
    assert (saved.artifact("notes/a.txt").read_text(), ws.doctor()) == ("hello", [])


def test_another_client_can_log_to_a_fold_and_end_it(ws, labels):
    with ws.run(name="mine") as run:
        client = mlflow.MlflowClient(run.tracking_uri)
        for fold in labels.folds:
            client.log_metric(run.run_id_of(fold), "val_loss", fold.index, step=4)
            client.set_terminated(run.run_id_of(fold))
        finish(run, labels)
    assert (ws.find("mine").status, ws.find("mine").metrics) == ("complete", {"val_loss": 0.5})


@pytest.mark.parametrize(
    "words",
    [
        "--token hunter2",
        "--api-key=hunter2",
        "--hf_token -hunter2",
        "db.password=hunter2",
        "--db postgresql://ann:hunter2@host/x",
        "--url https://host/x?sig=hunter2",
        '--config {"password":"hunter2"}',
        "--with hf_hunter2hunter2hunter2hunter2",
        "-e WANDB_API_KEY=hunter2",
        "--env=AWS_SECRET_ACCESS_KEY=hunter2",
    ],
)
def test_secrets_are_starred_out_and_the_rest_stays(words):
    shown = starred_command(["python", "train.py", *words.split(), "--epochs", "3", "lr=1e-3"])
    assert "hunter2" not in shown
    assert shown.startswith("python train.py ") & shown.endswith(" --epochs 3 lr=1e-3")


def test_settings_that_only_sound_secret_are_kept():
    settings = {"cls_token": True, "sort_key": "time", "low_pass": 20, "password": "x"}
    assert [starred_setting(*pair) for pair in settings.items()] == ["True", "time", "20", "***"]
    secrets = {"hf.token": "abc", "auth": ("ann", "abc"), "db_password": 1234, "key": "a" * 20}
    assert {starred_setting(*pair) for pair in secrets.items()} == {"***"}
    assert starred_setting("pad_token", "<pad>") == "<pad>"


SCRIPT = """
import sys, sensemble
ws = sensemble.Workspace(sys.argv[1])
for name in ("plain", "with diff"):
    with ws.run(name=name, params={"api_key": sys.argv[3]}, store_diff=name != "plain") as run:
        for fold in (0, 1):
            run.log_fold(fold, [[0.5, 0.5]] * 10, classes=[0, 1])
"""


def test_the_command_commit_and_changed_files_are_traced_but_no_secret(ws, labels, tmp_path):
    def git(*words):
        person = "-c", "user.name=test", "-c", "user.email=test@example.com"
        return subprocess.check_output(["git", *person, *words], cwd=repository, text=True)

    (repository := tmp_path / "project").mkdir()
    (script := repository / "my train.py").write_text(SCRIPT)
    git("init"), git("add", "."), git("commit", "-m", "First")
    script.write_text(SCRIPT + "# a private change\n")
    (repository / ".env").write_text("untracked-content")
    words = [sys.executable, script, ws.folder.root, "--token", "hunter2"]
    subprocess.run(words, cwd=tmp_path, check=True)

    code = ws.show("plain").code
    assert code["command"].endswith(f"my train.py' {ws.folder.root} --token ***")
    assert code["commit"] == git("rev-parse", "HEAD").strip()
    assert (code["changed_files"], ws.find("plain").artifacts()) == (["my train.py", ".env"], [])
    assert "+# a private change" in ws.find("with diff").artifact("uncommitted.diff").read_text()
    stored = b"".join(contents(ws.folder.root).values())
    assert (b"hunter2" in stored, b"untracked-content" in stored) == (False, False)

    ws.note(ws.promote("with diff").name, "A private note")
    exported = ws.export("champion", tmp_path / "shipped").folder
    shipped = b"".join(contents(exported).values())
    for private in ("a private change", "A private note", str(ws.folder.root)):
        assert private.encode() not in shipped
    assert ws.show(exported).members[0].code["commit"] == code["commit"]
