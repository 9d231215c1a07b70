import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import optuna
import pytest

from sensemble import SensembleError, Workspace
from sensemble.core.progress import SensembleWarning
from sensemble.search.storage import Studies
from tests.helpers import noisy_probabilities

pytestmark = pytest.mark.filterwarnings("error:.*resume=")
LABELS = {"label": np.arange(300) % 2}


@pytest.fixture
def data(ws):
    return ws.add_data("sim", LABELS, folds=3)


def log_folds(run, data, skill, order=(0, 1, 2), **output):
    guesses = noisy_probabilities(data.labels, 2, skill, np.random.default_rng(0))
    for fold in order:
        run.log_fold(fold, guesses[data.folds[fold].valid], classes=data.classes, **output)


def first_is_best(trial):
    return 0 if trial.number else 3


def tuned(trial, run, data, between=lambda trial: None):
    skill = trial.suggest_float("skill", 0, 3)
    between(trial)
    if trial.suggest_categorical("model", ["plain", "boosted"]) == "boosted":
        skill += trial.suggest_int("rounds", 1, 100, log=True) / 100
    log_folds(run, data, skill, [0])
    between(trial)
    log_folds(run, data, skill, [1, 2])


def outcomes(study):
    return [(trial.params, trial.state, trial.folds) for trial in study.trials]


def test_a_function_is_searched_pruned_and_blended(ws, data):
    study = ws.search(partial(tuned, data=data), name="mine", trials=6)

    assert {trial.state for trial in study.trials} == {"COMPLETE", "PRUNED"}
    for trial in study.trials:
        assert trial.run.params == {key: str(value) for key, value in trial.params.items()}
        assert (trial.run.name, trial.run.family) == (f"mine-t{trial.number}", "mine")
        assert trial.run.status == trial.state.lower()
    assert study.fits_saved == 18 - sum(len(trial.run.fold_scores) for trial in study.trials) > 0
    best = max((t for t in study.trials if t.state == "COMPLETE"), key=lambda t: t.run.cv)
    assert (study.best.name, study.best_params) == (best.run.name, best.params)
    assert study.scores.estimate == ws.try_blend(study="mine", top=1).scores.estimate
    assert list(ws.try_blend(study="mine", per_family=1).members) == [best.run.name]

    frame = ws.study("mine").to_frame()
    assert frame["score"].tolist() == [trial.run.cv for trial in study.trials]
    assert frame["rounds"].isna().tolist() == (frame["model"] == "plain").tolist()
    assert f"best {best.run.name}" in repr(study)
    assert "model=" in study._repr_html_()
    with pytest.raises(SensembleError, match="no recipe"):
        ws.train("mine-t1")


def in_reverse(trial, run, data):
    log_folds(run, data, first_is_best(trial), [2, 1, 0])


def from_threads(trial, run, data):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda fold: log_folds(run, data, first_is_best(trial), [fold]), range(3)))


def with_another_view(trial, run, data):
    log_folds(run, data, 3 - first_is_best(trial), view="imu")
    log_folds(run, data, first_is_best(trial))


def swallowing(trial, run, data):
    for fold in range(3):
        with suppress(Exception):
            log_folds(run, data, first_is_best(trial), [fold])
    return 1.0


def wrapping(trial, run, data):
    try:
        log_folds(run, data, first_is_best(trial))
    except Exception as error:
        raise RuntimeError("training failed") from error


@pytest.mark.parametrize(
    "objective", [in_reverse, from_threads, with_another_view, swallowing, wrapping]
)
def test_a_trailing_trial_ends_after_one_fold_however_it_logs(ws, data, objective):
    study = ws.search(partial(objective, data=data), trials=2)
    assert study.name == objective.__name__
    assert [(t.state, t.run.status, len(t.run.fold_scores)) for t in study.trials] == [
        ("COMPLETE", "complete", 3),
        ("PRUNED", "pruned", 1),
    ]


def test_an_objective_written_for_plain_optuna_keeps_its_habits(ws, data):
    def objective(trial, run):
        assert isinstance(trial, optuna.Trial)
        assert threading.current_thread() is threading.main_thread()
        trial.set_user_attr("error", "none")
        trial.report(99.0, 0)
        if trial.should_prune() or trial.number == 1:
            raise optuna.TrialPruned
        with pytest.raises(SensembleError, match="process that started it"):
            log_folds(pickle.loads(pickle.dumps(run)), data, 1)
        log_folds(run, data, 1)
        return -5.0

    first, second = ws.search(objective, trials=2).trials
    assert (first.drawn.value, first.error) == (first.run.cv, None)
    assert first.drawn.intermediate_values == first.run.fold_scores
    assert first.run.entry.metrics["reported"] == 99
    assert (second.state, second.run.status, second.folds) == ("PRUNED", "pruned", [])


@pytest.mark.filterwarnings("ignore:Trial . failed")
def test_a_typo_stops_the_study_early_and_the_mended_one_takes_its_name(ws, data):
    def objective(trial, run):
        trial.suggest_float("skill", 0, 3)
        run.log_flod()

    with pytest.raises(SensembleError, match=r"stopped after 5 trials.*log_flod") as caught:
        ws.search(objective, name="mine", trials=30)
    assert isinstance(caught.value.__cause__, AttributeError)
    assert [list(trial.run.params) for trial in ws.study("mine").trials] == [["skill"]] * 5

    mended = ws.search(lambda trial, run: log_folds(run, data, 1), name="mine", trials=1)
    assert (ws.studies(), mended.best.name) == (["mine"], "mine-t0")


@pytest.mark.filterwarnings("ignore:Trial . failed")
def test_a_trial_that_lacks_folds_fails_and_says_why(ws, data):
    def objective(trial, run):
        log_folds(run, data, 1, range([0, 2, 3][trial.number]))
        return 0.9

    none, some, every = ws.search(objective, trials=3).trials
    assert [none.run.status, some.run.status, every.state] == ["failed", "failed", "COMPLETE"]
    assert "these folds: 2." in some.error
    assert "not by what the objective returns" in none.error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"study": lambda trial: 0}, r"objective\(trial, run\)"),
        ({"trials": 0}, "trials"),
        ({"pruning": "harsh"}, "forgiving"),
        ({"epochs": 3}, "Unknown key 'epochs'"),
        ({"workers": 0}, "at least 1"),
        ({"cluster": "tcp://127.0.0.1:1"}, "workers="),
        ({"name": "a,b"}, "cannot name"),
        ({"study": "radar-demo", "resume": True}, "for functions"),
    ],
)
def test_a_wrong_call_creates_nothing(ws, data, options, message):
    with pytest.raises(SensembleError, match=message):
        ws.search(**{"study": lambda trial, run: 0, **options})
    assert (ws.studies(), ws.experiment().runs()) == ([], [])


def test_threads_and_interruptions_change_no_trial(ws, data, new_workspace):
    pauses, visits = np.random.default_rng(0), []

    def disturb(trial):
        time.sleep(pauses.uniform(0, 0.1))
        visits.append(trial.number)
        if (trial.number, visits.count(trial.number)) in [(0, 2), (9, 1)]:
            raise KeyboardInterrupt

    disturbed = partial(ws.search, partial(tuned, data=data, between=disturb), trials=10, workers=2)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            disturbed()
    resumed, other = disturbed(), new_workspace()
    calm = partial(tuned, data=other.add_data("sim", LABELS, folds=3))

    assert outcomes(resumed) == outcomes(other.search(calm, trials=10, workers=2))
    assert sorted(run.name for run in ws.experiment().runs()) == [f"tuned-t{n}" for n in range(10)]
    assert ws.doctor() == []


@pytest.mark.hardship
@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGKILL")
def test_a_killed_script_resumes_and_never_imports_torch(ws, data):
    script = """
import os, signal, sys, numpy as np, sensemble
ws = sensemble.Workspace(sys.argv[1])
data = ws.data()
def objective(trial, run):
    trial.suggest_float("x", 0, 1)
    for fold in data.folds:
        run.log_fold(fold, np.eye(2)[data.labels[fold.valid]], classes=data.classes)
        if trial.number == 1 and "DIE" in os.environ:
            os.kill(os.getpid(), signal.SIGKILL)
ws.search(objective, trials=3)
assert "torch" not in sys.modules
"""
    words = [sys.executable, "-W", "error::UserWarning", "-c", script, ws.folder.root]
    assert subprocess.run(words, env=os.environ | {"DIE": ""}).returncode == -signal.SIGKILL
    killed = ws.study("objective").trials[1]
    assert (killed.run.status, killed.run.params) == ("interrupted", {"x": str(killed.params["x"])})

    subprocess.run(words, check=True)
    assert ws.study("objective").trials[1].params == killed.params
    assert sorted(run.name for run in ws.leaderboard()) == [f"objective-t{n}" for n in range(3)]
    assert (ws.unranked(), ws.doctor()) == ([], [])


def test_changed_code_starts_another_study_unless_told_to_resume(ws, data):
    search = partial(ws.search, name="mine", trials=1)
    first = search(lambda trial, run: log_folds(run, data, 1))
    assert search(lambda t, logger: log_folds(logger, data, 1)).best.run_id == first.best.run_id
    with pytest.warns(SensembleWarning, match="new study starts as 'mine-2'"):
        assert search(lambda trial, run: log_folds(run, data, 2)).name == "mine-2"
    assert search(lambda trial, run: log_folds(run, data, 2.0), resume=True).name == "mine-2"
    for resume in ("mine", False):
        edited = search(lambda trial, run: log_folds(run, data, 2), resume=resume)
        assert edited.best.run_id == first.best.run_id


def test_a_changed_variable_is_pointed_out_but_the_objectives_own_state_is_not(ws, data):
    skill, counts = 1, {"calls": 0}

    def objective(trial, run):
        counts["calls"] += 1
        log_folds(run, data, skill)

    for _ in range(2):
        ws.search(objective, trials=1)
    skill = 2
    with pytest.warns(SensembleWarning, match="since 'objective' began: skill\\."):
        ws.search(objective, trials=1)
    for resume in (True, False):
        ws.search(objective, trials=1, resume=resume)
    assert counts["calls"] == 1


def test_a_study_outlives_its_best_run(ws, data):
    def objective(trial, run):
        log_folds(run, data, [1, 3, 2][trial.number])

    first, best = ws.search(objective, trials=2).trials
    ws.store().client.delete_run(best.run.run_id)
    ws.store().client.update_run(first.run.run_id, name="kept")
    reopened = ws.study("objective")
    assert (reopened.best.name, reopened.trials[1].run) == ("kept", None)
    assert reopened.trials[1].folds == best.folds
    assert ws.search(objective, trials=3).best.name == "objective-t2"


def test_all_of_one_datasets_studies_are_removed(ws, data):
    studies = Studies(ws.experiment())
    studies.remove_all()
    assert not ws.folder.optuna_db.exists()

    def objective(trial, run):
        if "b" in studies.names():
            with pytest.raises(SensembleError, match="running the study 'b'"):
                studies.remove_all()
        log_folds(run, data, 1)

    ws.search(objective, ws.add_data("sim2", LABELS, folds=3), name="kept", trials=1)
    for name in "ab":
        ws.search(objective, data, name=name, trials=1)
    assert ws.studies(data) == ["b", "a"]
    for _ in range(2):
        studies.remove_all()
    assert (ws.studies(data), ws.studies("sim2")) == ([], ["kept"])
    Studies(ws.experiment("sim2")).remove_all()
    assert Workspace(ws.folder.root).doctor() == []
