"""Seeds, refits, teachers and other targets, as the registry sees them."""

import numpy as np
import pytest

from sensemble import SensembleError
from sensemble.platform.execution import local_workers
from sensemble.platform.tracking.logger import RunLogger
from tests.helpers import Notes
from tests.layouts import wrist_table

QUICK = {"extends": "conv1d", "epochs": 1, "features.resample": 8, "model.width": 8}


@pytest.fixture(scope="module")
def clips():
    return wrist_table()


@pytest.fixture
def jobs(ws, clips, monkeypatch):
    """Every job that is run on a dataset of three folds."""
    ws.add_data("wrist", clips, test=clips)
    ws.progress, seen, fit = Notes(), [], local_workers.fit
    monkeypatch.setattr(
        local_workers, "fit", lambda job, *rest: seen.append(job) or fit(job, *rest)
    )
    return seen


def assert_live_equals_stored(ws, run, clips):
    live = ws.predict(run.name, clips).predictions.probabilities
    np.testing.assert_allclose(live, run.predictions("test").probabilities, atol=1e-6)


def test_seeds_are_averaged(ws, jobs, clips):
    both = ws.train(QUICK, name="both", seeds=2, seed=5)
    each = [ws.train(QUICK, seed=seed).predictions().probabilities for seed in (5, 6)]
    np.testing.assert_allclose(both.predictions().probabilities, np.mean(each, axis=0), atol=1e-6)
    assert ws.progress.lines[0].startswith("6 fits to run")
    assert_live_equals_stored(ws, both, clips)


def test_a_refit_shows_its_twins_score_and_predicts_with_its_own_model(ws, jobs, clips):
    twin = ws.train(QUICK, name="twin")
    refit = ws.train(QUICK, name="refit", refit=True)
    assert [(job.name, len(job.train_ids)) for job in jobs[3:]] == [("refit", 24)]
    assert (refit.cv, refit.cv_run_id, refit.summary()["refit"]) == (twin.cv, twin.run_id, True)
    assert not np.allclose(*(run.predictions("test").probabilities for run in (twin, refit)))
    assert_live_equals_stored(ws, refit, clips)
    assert ws.blend().members == {"refit": 1}
    assert ws.train(QUICK, refit=True).run_id == refit.run_id
    assert len(jobs) == 4


def test_a_refit_waits_for_every_fold(ws, jobs):
    assert ws.train(QUICK, name="a", refit=True, folds=[0]).name == "a-cv"
    assert ws.train(QUICK, name="a", refit=True).name == "a"
    counts = [line.split()[0] for line in ws.progress.lines if "to run" in line]
    assert (counts, len(jobs)) == (["1", "3"], 4)


def test_teachers_leave_out_two_folds_and_are_trained_once(ws, jobs):
    ws.train(QUICK, soft_labels=0.3)
    assert ws.progress.lines[0].startswith("6 fits to run")
    assert sorted(len(job.train_ids) for job in jobs) == [8, 8, 8, 16, 16, 16]
    ws.train(QUICK, soft_labels=0.5, refit=True)
    assert [job.name for job in jobs[6:]] == ["fold 0", "fold 1", "fold 2", "refit"]
    np.testing.assert_allclose(jobs[-1].soft_labels.sum(axis=1), 1, atol=1e-5)
    assert len(ws.leaderboard()) == 3


def test_a_coarser_target_has_a_leaderboard_of_its_own(ws, jobs, clips):
    run = ws.train(QUICK, target="class_group", soft_labels=0.3)
    assert (run.status, run.predictions().classes) == ("complete", ("target", "non-target"))
    assert (ws.leaderboard(), len(ws.leaderboard(head="class_group"))) == ([], 1)
    assert ws.train(run.name).run_id == run.run_id
    assert len(jobs) == 6
    assert set(ws.predict(run.name, clips, head="class_group").labels) <= {"target", "non-target"}


def test_a_recipe_may_mention_a_sensor_that_it_does_not_read(ws, jobs):
    mentions = {"augment.raw.sensor_drop.of": "thm", "features.standardize": {"tof": "clip"}}
    assert ws.train(QUICK, folds=[0], overrides=mentions | {"features.sensors": "imu"}).fold_scores


def test_a_fold_that_was_cut_off_between_its_outputs_is_finished(ws, jobs, monkeypatch):
    log_fold = RunLogger.log_fold

    def interrupted(self, *arguments, view, **more):
        if view == "all":
            raise KeyboardInterrupt
        return log_fold(self, *arguments, view=view, **more)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(RunLogger, "log_fold", interrupted)
        ws.train(QUICK, views={"imu": "imu"})
    run = ws.train(QUICK, views={"imu": "imu"})
    assert [run.for_output(output).status for output in run.outputs] == ["complete"] * 2


def test_a_study_searches_over_models_and_parts(ws, jobs, tmp_path):
    space = "{model.kind: [lstm, bert], ema: [0, 0.9], augment.raw.tilt.degrees: {low: 0, high: 9}}"
    (tmp_path / "study.yaml").write_text(f"recipe: conv1d\nspace: {space}")
    result = ws.search(tmp_path / "study.yaml", trials=3, epochs=1, pruning="none")
    assert [trial.state for trial in result.trials] == ["COMPLETE"] * 3
    assert [its.run.family for its in result.trials] == [
        its.params["model.kind"] for its in result.trials
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"heads.orientaton": {}},
            "heads.orientaton does not suit 'wrist'.* Did you mean 'orientation'",
        ),
        ({"features.handedness.values": 1}, "Unknown column 'handedness'"),
        ({"features.upside_down.values": "s9"}, "No clip's 'subject' is s9"),
        ({"features.sensors": "landmarks"}, "asks for landmarks"),
        ({"views.bare": ["acc", "tfo"]}, "Unknown sensor 'tfo'"),
        ({"target": "phase"}, "changes within a clip"),
        ({"augment.transforms.noise.of": "tmh"}, "Unknown sensor 'tmh'"),
        ({"features.standardize": {"tmh": "none"}}, "Unknown sensor 'tmh'"),
    ],
)
def test_a_recipe_that_does_not_suit_the_data_leaves_no_run(ws, jobs, changes, message):
    with pytest.raises(SensembleError, match=message):
        ws.train(QUICK, overrides=changes)
    assert not ws.experiment().runs(None)
