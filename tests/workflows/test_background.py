import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sensemble import SensembleError
from sensemble.core.settings import to_yaml
from tests.endless import (
    HOLD_PYTHONS_LOCK,
    assert_gone,
    ended,
    hanging_process,
    stopping_tasks,
    write_endless,
)
from tests.helpers import QUICK, log, wait_until


@pytest.fixture
def background(ws, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with stopping_tasks(ws):
        yield ws.background()


def released_task(ws, method, what, state="stopped", **options):
    """Store a task as the first release did."""
    folder = ws.folder.root / "tasks" / "sim" / str(time.time_ns())
    folder.mkdir(parents=True)
    call = {"method": method, "arguments": [what, "sim"], "options": options}
    files = {
        "request.json": {"title": what, "workspace": "/moved/since", **call},
        "progress.json": {"message": "Starting", "share": 0},
        "outcome.json": {"state": state, "message": "Launch it again to go on."},
        "log.txt": "",
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))


def states(background):
    return {task.title: task.state for task in background.tasks()}


def test_stop_ends_a_native_call_in_the_tasks_own_process(ws, background, tmp_path):
    write_endless(tmp_path, HOLD_PYTHONS_LOCK)
    task = background.train("slow.yaml", workers=1, epochs=2)
    fitting = hanging_process(tmp_path, ws)
    assert str(task.folder) in fitting.cmdline()
    family = [fitting, *fitting.children()]
    task.stop()
    assert_gone(*family)
    assert [task.state for task in ended(ws)] == ["stopped"]
    (run,) = wait_until(lambda: [run for run in ws.leaderboard() if run.status == "interrupted"])
    assert list(run.fold_scores) == [0]

    (tmp_path / "hang").unlink()
    ws.train(run.name)
    assert [task.state for task in background.tasks()] == ["finished"]


def test_a_killed_study_leaves_no_worker_and_resumes_only_as_itself(
    ws, background, tmp_path, monkeypatch
):
    write_endless(tmp_path)
    background.search("mine.yaml", workers=1, trials=1, name="kept")
    worker = hanging_process(tmp_path, ws)
    stamp = ws.stamp()
    assert ws.study("kept").tally == "1 running"
    worker.parent().kill()
    assert_gone(worker)
    (killed,) = ended(ws)
    assert (killed.state, killed.study) == ("failed", "kept")
    wait_until(lambda: ws.study("kept").tally == "1 interrupted")
    assert (ws.stamp() != stamp, len(ws.study("kept").trials[0].folds)) == (True, 1)

    monkeypatch.chdir(ws.folder.root)
    recipe = (tmp_path / "slow.yaml").read_text()
    (tmp_path / "slow.yaml").write_text(recipe + "seed: 5\n")
    background.resume(killed)
    (refused,) = ended(ws)
    assert "has changed since" in refused.message
    (tmp_path / "slow.yaml").unlink()
    background.resume(refused)
    (refused,) = ended(ws)
    assert "There is no file" in refused.message

    (tmp_path / "slow.yaml").write_text(recipe + "# A comment changes nothing.\n")
    (tmp_path / "hang").unlink()
    background.resume(refused)
    (finished,) = ended(ws)
    assert (finished.state, finished.message) == ("finished", "Trials of kept: 1 complete.")
    assert ws.studies() == ["kept"]
    assert (finished.folder / "log.txt").read_text().count("kept-t0 fold 0:") == 1


def test_a_double_launch_starts_one_task_which_stops_while_it_starts(ws, background, tmp_path):
    write_endless(tmp_path)
    with ThreadPoolExecutor() as pool:
        launches = [pool.submit(background.search, path) for path in ("mine.yaml", "./mine.yaml")]
    assert sorted("running already" in str(its.exception()) for its in launches) == [False, True]
    background.tasks()[0].stop()
    assert [task.state for task in ended(ws)] == ["stopped"]

    newer = background.search("mine.yaml", trials=5)
    assert [task.folder for task in background.tasks()] == [newer.folder]


def test_a_study_whose_every_trial_failed_is_a_failed_task(ws, background, tmp_path):
    study = {"recipe": QUICK, "trials": 2, "space": {"optimizer.lr": [1e30, 1e31]}}
    (tmp_path / "mine.yaml").write_text(to_yaml(study))
    background.search("mine.yaml")
    (task,) = ended(ws)
    assert (task.state, task.message) == ("failed", ws.study("mine").failure)
    assert task.message.startswith("Every trial failed. Trial 0: ")
    assert "NaN" in task.message


def test_a_task_is_finished_by_later_work_but_not_by_earlier_work(ws, data, background):
    def objective(trial, run):
        trial.suggest_float("x", 0, 1)
        for fold in data.folds:
            run.log_fold(fold, answers[fold.valid], classes=data.classes)

    answers = np.eye(4)[data.labels]
    ws.search(objective, name="mine", trials=1)
    log(ws, data, "old", answers)
    released_task(ws, "search", "mine.yaml", trials=2)
    for name in ("old", "new", "new"):
        released_task(ws, "train", name, "failed")
    assert len(background.tasks()) == 3
    assert states(background) == {"mine.yaml": "stopped", "old": "failed", "new": "failed"}
    with pytest.raises(SensembleError, match="An earlier release"):
        background.resume(background.tasks()[-1])

    ws.search(objective, name="mine", trials=2)
    log(ws, data, "new", answers)
    assert states(background) == {"mine.yaml": "finished", "old": "failed", "new": "finished"}
