import optuna
import pytest

from sensemble import SensembleError, recipes
from sensemble.core.settings import to_yaml
from sensemble.data.simulator import RadarSimulator
from sensemble.platform.storage.databases import sqlite_uri
from sensemble.search.study import Study
from tests.helpers import QUICK, Notes

RATES = {"optimizer.lr": {"low": 1e-3, "high": 1e-2, "log": True}}


@pytest.fixture
def study(tmp_path):
    def write(space, **keys):
        (tmp_path / "mine.yaml").write_text(to_yaml({"recipe": QUICK, "space": space, **keys}))
        return tmp_path / "mine.yaml"

    return write


def test_a_pruned_trial_stays_on_record_and_can_be_completed(ws, study):
    ws.add_data("sim", RadarSimulator(180, 0, classes=4, subjects=3, bins=16).source())
    file = study({"optimizer.lr": [1e-2, 1e-9], "seed": {"low": 0, "high": 999}})
    result = ws.search(file, trials=5, epochs=6)
    pruned = next(
        trial for trial in result.trials if trial.state == "PRUNED" and len(trial.folds) == 1
    )
    assert result.best.cv == max(t.run.cv for t in result.trials if t.state == "COMPLETE")
    complete = [trial.run.name for trial in result.trials if trial.state == "COMPLETE"]
    assert result.scores.estimate == ws.try_blend(members=complete, top=1).scores.estimate
    assert result.fits_saved == 15 - sum(len(trial.folds) for trial in result.trials)

    stored = optuna.load_study(study_name="sim/mine", storage=sqlite_uri(ws.folder.optuna_db))
    for frozen in stored.trials:
        assert ws.find(frozen.user_attrs["mlflow_run_id"]).trials == [
            {"study": "mine", "number": frozen.number}
        ]

    assert pruned.run.status == "pruned"
    assert pruned.run.name not in ws.try_blend(top=9).members
    assert pruned.run.name in ws.try_blend(members=[pruned.run.name, result.best.name]).members

    ws.progress = Notes()
    completed = ws.train(pruned.run.name)
    assert (completed.run_id, completed.status) == (pruned.run.run_id, "complete")
    assert completed.fold_path(0) == pruned.run.fold_path(0)
    assert ws.progress.lines[0].startswith("2 fits to run")


@pytest.mark.filterwarnings("ignore:Trial . failed")
def test_a_failed_trial_is_marked_and_the_study_goes_on(ws, data, study):
    file = study({"optimizer.lr": [1e-2, 1e30], "seed": {"low": 0, "high": 999}}, pruning="none")
    trials = ws.search(file, trials=5).trials
    failed = [trial for trial in trials if trial.params["optimizer.lr"] == 1e30]

    assert 0 < len(failed) < 5
    assert all(
        (t.state, t.run.status, ws.store().client.get_run(t.run.run_id).info.status)
        == ("FAIL", "failed", "FAILED")
        for t in failed
    )
    assert "NaN" in failed[0].error
    good = {trial.run.name for trial in trials if trial not in failed}
    assert {run.name for run in ws.leaderboard()} == set(ws.try_blend(top=9).members) == good
    with pytest.raises(SensembleError, match="failed, so it cannot be used"):
        ws.blend(members=[failed[0].run.name])


def test_an_interrupted_study_resumes_as_if_undisturbed(ws, data, new_workspace, study):
    class CtrlC(Notes):
        def note(self, text):
            if text.startswith("mine-t1 fold 0"):
                raise KeyboardInterrupt

    file, other = study(RATES, pruning="none"), new_workspace()
    ws.progress = CtrlC()
    with pytest.raises(KeyboardInterrupt):
        ws.search(file, trials=3)
    ws.progress = Notes()
    resumed = ws.search(file, trials=3).trials

    assert not any(line.startswith(("mine-t0", "mine-t1 fold 0")) for line in ws.progress.lines)
    other.add_data("sim", RadarSimulator(72, 12, 4, 6, 16).source(), folds=3)
    undisturbed = other.search(file, trials=3).trials
    assert [(t.params, t.folds) for t in resumed] == [(t.params, t.folds) for t in undisturbed]
    assert len({trial.params["optimizer.lr"] for trial in resumed}) == 3


def test_another_base_recipe_is_another_study(ws, data, study):
    names = [ws.search(study(RATES), trials=1, seed=seed).name for seed in (1, 2, 1)]
    assert names == ["mine", "mine-2", "mine"]
    assert ws.search(study(RATES), name="named", trials=1, seed=1).name == "named"
    assert len(ws.leaderboard()) == 2


def test_a_study_has_one_driver(ws, data, study):
    with (
        ws.folder.lock("study sim/mine"),
        pytest.raises(SensembleError, match="Another command"),
    ):
        ws.search(study(RATES))


def test_the_keys_type_decides_between_whole_and_real_numbers(study):
    space = {
        "augment.enabled": {"low": 0, "high": 13},
        "loss.triplet.weight": {"low": 0, "high": 1},
        "features.resize": [[16, 16], [32, 16]],
        "epochs": [1, 2],
    }
    loaded = Study.load(recipes.find(study(space)), {"epochs": 3}, {})
    kinds = [type(distribution).__name__ for distribution in loaded.distributions.values()]
    assert kinds == ["IntDistribution", "FloatDistribution", "CategoricalDistribution"]
    recipe = loaded.recipe(
        {"augment.enabled": 2, "loss.triplet.weight": 0.5, "features.resize": "[32, 16]"}
    )
    assert (recipe.features.resize, recipe.epochs) == ((32, 16), 3)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"optimizer.lrr": [1]}, "Did you mean 'lr'"),
        ({"mixing.mixup": {"low": 0, "high": 2}}, "mixing.mixup"),
        ({"epochs": {"low": 1}}, "both low and high"),
        ({"epochs": {"low": 5, "high": 1}}, "space.epochs"),
    ],
)
def test_a_bad_space_is_refused_before_any_trial(ws, data, study, space, message):
    with pytest.raises(SensembleError, match=message):
        ws.search(study(space))
    assert not ws.experiment().runs()
