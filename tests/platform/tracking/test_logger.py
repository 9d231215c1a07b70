"""Logging from threads and processes, and records that grow past MLflow's limits."""

import json
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import joblib
import numpy as np
import pytest

from sensemble import SensembleError
from sensemble.platform.storage.tags import Tag
from tests.helpers import log


@pytest.fixture
def labels(ws):
    return ws.add_data("labels", {"label": [0, 1] * 25}, test={"id": ["t"]})


def right_in_two_folds(data, fold):
    return np.eye(2)[(data.labels[fold.valid] + (fold.index > 1)) % 2]


def test_five_threads_store_the_true_score(ws, labels):
    together = Barrier(5)

    def log_fold(fold):
        together.wait()
        run.log_epoch(fold, 1, {"loss": 1.0})
        guesses = right_in_two_folds(labels, fold)
        run.log_fold(fold, guesses, classes=[0, 1], test=[[0.5, 0.5]], seconds=2.0)
        run.log_epoch(fold, 2, {"loss": 0.5})

    with ws.run(name="threads") as run, ThreadPoolExecutor(5) as pool:
        list(pool.map(log_fold, labels.folds))
    stored = ws.find("threads")
    assert (stored.status, stored.oof, stored.seconds) == ("complete", 0.4, 10.0)
    assert labels.score(stored.predictions()) == stored.entry.metrics["cv_mean"] == 0.4
    assert len(ws.experiment().tagged(Tag.PARENT, stored.run_id)) == 5


def test_of_threads_with_the_same_fold_one_stores_it(ws, labels):
    fold = labels.folds[0]
    guesses = right_in_two_folds(labels, fold)
    with ws.run(name="threads") as run, ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(run.log_fold, fold, guesses, classes=[0, 1]) for _ in range(3)]
    assert sorted("already has fold 0" in str(call.exception()) for call in calls) == [0, 1, 1]


def test_a_pickled_logger_says_what_to_do(ws, labels):
    with ws.run(name="copied") as run:
        calls = (joblib.delayed(run.log_fold)(fold, None) for fold in labels.folds)
        with pytest.raises(SensembleError, match="prefer='threads'"):
            joblib.Parallel(2, backend="loky")(calls)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_logger_neither_writes_nor_ends_the_run(ws, labels):
    def in_child():
        with pytest.raises(SensembleError, match="the process that started it"):
            run.log_fold(0, right_in_two_folds(labels, labels.folds[0]), classes=[0, 1])
        run.__exit__(None, None, None)

    with ws.run(name="forked") as run:
        (child := multiprocessing.get_context("fork").Process(target=in_child)).start()
        child.join()
        assert (child.exitcode, ws.find("forked").status, run.run.fold_scores) == (0, "running", {})


def test_a_thread_that_outlives_the_block_is_refused(ws, labels):
    with ws.run(name="late") as run:
        pass
    with pytest.raises(SensembleError, match="inside its block"):
        run.log_fold(0, right_in_two_folds(labels, labels.folds[0]), classes=[0, 1])


def test_a_run_keeps_any_number_of_trials(ws, labels):
    study = "a study's name: 100%" * 5
    with ws.run(name="popular") as run:
        for number in [*range(80), 7]:
            run.link_trial(study, number)
    assert ws.find("popular").trials == [{"study": study, "number": n} for n in range(80)]


@pytest.mark.parametrize(("lost", "whole"), [(0, 185), (1, 185), (2, 184), (3, 184), (20, 184)])
def test_a_released_list_of_trials_is_read_as_far_as_it_goes(ws, labels, lost, whole):
    trials = [{"study": "rates", "number": number} for number in range(185)]
    text = json.dumps(trials)[: -lost or None]
    run = log(ws, labels, "old", np.eye(2)[labels.labels])
    ws.store().client.set_tag(run.run_id, Tag.TRIALS, text)
    assert ws.leaderboard()[0].summary()["trials"] == trials[:whole]


def test_every_view_keeps_its_score_however_many_there_are(ws, labels):
    views, fold = [f"{'v' * 170}{number}" for number in range(45)], labels.folds[0]
    with ws.run(name="views") as run:
        for view in views:
            run.log_fold(fold, np.eye(2)[labels.labels[fold.valid]], classes=[0, 1], view=view)
        with pytest.raises(SensembleError, match="180 characters together"):
            run.log_fold(fold, None, view="v" * 200)
    assert [ws.find("views", view=view).oof for view in views] == [1.0] * 45


def test_released_totals_that_were_cut_still_give_the_score(ws, labels):
    run = log(ws, labels, "old", np.eye(2)[labels.labels * (labels.fold_of < 1)])
    ws.store().client.delete_tag(run.run_id, Tag.OOF)
    ws.store().client.set_tag(run.run_id, Tag.TOTALS, '{"train_seconds": 3.0, "oof": 0')
    assert (ws.find("old").oof, ws.find("old").seconds) == (0.6, 3.0)


def test_long_params_stay_distinct_and_long_errors_keep_their_traceback(ws, labels):
    params = {"k" * 300 + end: "v" * 7000 + end for end in "ab"}
    with pytest.raises(ValueError, match="boom"), ws.run(name="long", params=params):
        raise ValueError("boom at x://ann:secret@host " * 100)
    (run,) = ws.unranked()
    assert len(set(run.params.values())) == 2
    assert run.error.startswith("boom at x://ann:***@host")
    assert "in test_long_params_stay_distinct" in run.traceback
    assert "secret@host boom" not in run.traceback
