import numpy as np
import pytest
from mlflow import MlflowClient

from sensemble import SensembleError
from sensemble.platform.execution import recipe_training
from sensemble.platform.storage.databases import sqlite_uri
from tests.helpers import QUICK, Notes


def plain_client(ws):
    return MlflowClient(sqlite_uri(ws.folder.mlflow_db))


def test_what_a_plain_mlflow_client_sees(trained):
    client, run = plain_client(trained), trained.find("a")
    parent = client.get_run(run.run_id)
    children = client.search_runs(
        [parent.info.experiment_id], f"tags.mlflow.parentRunId = '{run.run_id}'"
    )

    assert client.get_experiment(parent.info.experiment_id).name == "sim (simulated)"
    assert (parent.info.status, parent.data.params["model.backbone"]) == ("FINISHED", "test_resnet")
    scores = [child.data.metrics["score"] for child in children]
    assert parent.data.metrics["cv_mean"] == pytest.approx(np.mean(scores))
    assert parent.data.metrics["cv_std"] == pytest.approx(np.std(scores))
    assert "version.torch" in parent.data.tags
    assert {file.path for file in client.list_artifacts(run.run_id)} == {
        "oof",
        "plots",
        "test",
        "recipe.yaml",
    }
    assert sorted(child.info.run_name for child in children) == ["a fold 0", "a fold 1", "a fold 2"]
    assert [
        point.step for point in client.get_metric_history(children[0].info.run_id, "train_loss")
    ] == [1, 2, 3]
    assert client.get_model_version("sim.a", "1").run_id == run.run_id


def test_stored_predictions_agree_with_the_folds(trained):
    run, data = trained.find("a"), trained.data()
    assert run.predictions().ids.tolist() == data.ids.tolist()
    assert data.score(run.predictions()) == run.oof
    folds = [run.predictions("test", [fold]).probabilities for fold in range(3)]
    np.testing.assert_allclose(
        run.predictions("test").probabilities, np.mean(folds, axis=0), atol=1e-6
    )


def test_scouting_then_completing_equals_one_run_elsewhere(ws, data, trained):
    scout = ws.train(QUICK, folds=[1], name="mine", seed=0, epochs=3)
    assert (scout.status, list(scout.fold_scores)) == ("partial", [1])
    assert set(scout.predictions().ids) == set(data.ids[data.folds[1].valid])

    ws.progress = Notes()
    run = ws.train(QUICK, seed=0, epochs=3)
    assert (run.run_id, run.name, run.status, run.version) == (scout.run_id, "mine", "complete", 1)
    assert ws.progress.lines[0] == "2 fits to run on sim (simulated); 1 fold already on record."
    assert len(ws.progress.lines) == 3
    assert (
        run.predictions().probabilities.tobytes()
        == trained.find("a").predictions().probabilities.tobytes()
    )


def test_a_finished_recipe_is_renamed_not_retrained(ws, data):
    first, second = ws.train(QUICK, name="first"), ws.train(QUICK, name="second")
    assert (second.name, second.run_id) == ("second", first.run_id)
    assert ws.find("first").run_id == first.run_id
    assert len(ws.leaderboard()) == 1


def test_a_name_used_again_gets_a_new_version(ws, data):
    old, new = (ws.train(QUICK, name="mine", folds=[0], seed=seed) for seed in (1, 2))
    with pytest.raises(SensembleError, match="NaN"):
        ws.train(QUICK, name="mine", overrides={"optimizer.lr": 1e30})
    assert {run.name: run.run_id for run in ws.leaderboard()} == {
        "mine@1": old.run_id,
        "mine": new.run_id,
    }
    assert ws.find("mine").run_id == ws.find("mine@2").run_id == new.run_id


def test_another_trainer_version_trains_again(ws, data, monkeypatch):
    old = ws.train(QUICK, folds=[0])
    monkeypatch.setattr(recipe_training, "TRAINER_VERSION", recipe_training.TRAINER_VERSION + 1)
    assert ws.train(QUICK, folds=[0]).run_id != old.run_id


def test_the_default_name_says_what_was_changed(ws, data):
    changes = {"epochs": 1, "optimizer.lr": 0.001, "features.resize": [16, 16]}
    run = ws.train("radar-tiny", folds=[0], overrides=changes)
    assert run.name == "radar-tiny+epochs=1+lr=0.001+resize=16x16"


def test_stopping_on_the_validation_fold_is_on_record(ws, data):
    assert ws.train(QUICK, early_stopping=True).stopped_on_validation
    assert "stopping on the validation fold" in ws.try_blend().scores.uncorrected


def test_a_run_deleted_in_mlflow_is_gone_though_its_version_stays(ws, data):
    run = ws.train(QUICK, name="mine")
    plain_client(ws).delete_run(run.run_id)
    assert ws.leaderboard() == []
    with pytest.raises(SensembleError, match="Unknown run or blend 'mine'"):
        ws.find("mine")


@pytest.mark.parametrize("name", ["../a/b: 'c' \"d\" %", "**a** <b>[x](y)"])
def test_any_printable_name_is_only_a_name(ws, data, name):
    ws.train(QUICK, name=name, folds=[0])
    assert list(ws.blend(members=[name], name=f"{name}!").blend.members) == [name]
    assert ws.find("champion").name == f"{name}!"
