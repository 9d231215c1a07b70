import os
import signal
import subprocess
import time
from functools import partial
from threading import Event

import numpy as np
import psutil
import pytest

from sensemble import SensembleError
from sensemble.core.settings import to_yaml
from sensemble.platform.execution import local_workers
from sensemble.platform.execution.local_workers import LocalWorkers
from sensemble.trainers.runtime.hardware import Hardware
from sensemble.trainers.runtime.machine import Machine, ResourceEstimate
from tests.helpers import MISBEHAVING, QUICK, SMALL, TINY, Notes, command

GB = 10**9
LIGHT, HEAVY = (
    ResourceEstimate(GB, suits_cpu_bf16=False),
    ResourceEstimate(8 * GB, suits_cpu_bf16=True),
)


@pytest.mark.parametrize(
    ("machine", "estimate", "requested", "hardware", "slots"),
    [
        (Machine(2, 24 * GB), LIGHT, None, Hardware("cpu", 1), 2),
        (Machine(2, 24 * GB), LIGHT, 1, Hardware("cpu", 2), 1),
        (Machine(16, 64 * GB), LIGHT, None, Hardware("cpu", 3), 5),
        (Machine(8, 16 * GB), HEAVY, None, Hardware("cpu", 8), 1),
        (Machine(2, 64 * GB, native_bf16=True), LIGHT, None, Hardware("cpu", 1), 2),
        (Machine(2, 64 * GB, native_bf16=True), HEAVY, None, Hardware("cpu", 1, "bf16"), 2),
    ],
)
def test_threads_precision_and_slots_follow_fixed_rules(
    data, machine, estimate, requested, hardware, slots
):
    assert machine.hardware_for(estimate, 5, requested) == hardware
    assert LocalWorkers(requested, machine).slots_for(estimate, hardware) == slots


def test_the_last_three_of_five_fits_share_two_cores(monkeypatch):
    monkeypatch.setattr(local_workers, "_SECONDS_BEFORE_EXTRA_PROCESS", -1)
    workers, admitted, release = (
        LocalWorkers(machine=Machine(2, 64 * GB)),
        [],
        [Event() for _ in "12345"],
    )

    def hold():
        with workers.slot(LIGHT, Hardware("cpu", 1)):
            admitted.append(event := release[len(admitted)])
            event.wait(30)

    def settles_at(count):
        while len(admitted) < count:
            time.sleep(0.01)
        time.sleep(0.2)
        return len(admitted) == count

    def conduct():
        seen = [settles_at(2)]
        for done, count in enumerate((3, 5)):
            release[done].set()
            seen.append(settles_at(count))
        for event in release:
            event.set()
        return seen

    workers.expect(5)
    assert workers.run_parallel([conduct, *[hold] * 5])[0] == [True] * 3
    assert workers.rounds(5, LIGHT, Hardware("cpu", 1)) == 2.5


def test_after_an_error_no_more_tasks_are_begun():
    begun = []

    def task(number):
        begun.append(number)
        return 1 / number

    with pytest.raises(ZeroDivisionError):
        LocalWorkers(2).run_parallel((partial(task, number) for number in range(9)), at_most=1)
    assert begun == [0]


def test_workers_give_the_bytes_of_one_process_and_fit_each_thing_once(ws, data, new_workspace):
    other = new_workspace()
    other.add_data("sim", SMALL.source(), folds=3)
    plan = {
        "recipe": TINY,
        "members": {
            "a": {"seeds": 2, "refit": True},
            "b": {"soft_labels": 0.3},
            "c": {"soft_labels": 0.3},
        },
    }
    others = set(psutil.Process().children())  # which other tests have left
    alone, together = ws.train(plan, name="p"), other.train(plan, name="p", workers=3)

    assert alone.members == together.members
    for split in ("oof", "test"):
        np.testing.assert_array_equal(
            alone.predictions(split).probabilities, together.predictions(split).probabilities
        )
    everything = [
        experiment.client.search_runs([experiment.id])
        for experiment in (ws.experiment(), other.experiment())
    ]
    assert len(everything[0]) == len(everything[1])
    assert set(psutil.Process().children()) <= others


def test_a_study_on_workers_repeats_and_outlives_its_trials(ws, data, new_workspace, tmp_path):
    (tmp_path / "bad.py").write_text(MISBEHAVING)
    study = {
        "recipe": TINY | {"plugins": ["bad.py"]},
        "space": {
            "augment.always.misbehave.how": ["print", "die", "raise", "print again"],
            "optimizer.lr": [1e-2, 1e-9],
        },
    }
    (file := tmp_path / "mine.yaml").write_text(to_yaml(study))
    other = new_workspace()
    other.add_data("sim", SMALL.source(), folds=3)
    first = ws.search(file, trials=7, workers=2).trials
    other.search(file, trials=3, workers=2)
    second = other.search(file, trials=7, workers=2).trials

    assert [(t.params, t.state, t.folds) for t in first] == [
        (t.params, t.state, t.folds) for t in second
    ]
    errors = {trial.params["augment.always.misbehave.how"]: trial.error for trial in first}
    assert "died with status 9" in errors.pop("die")
    assert "KeyError: 'mine'" in errors.pop("raise")
    assert set(errors.values()) == {None}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_its_command(ws, data, stop, request):
    words = ("train", "lstm", "epochs=100000", "validations=100000", "--workers", 2)
    process = subprocess.Popen(
        command(*words, "--workspace", ws.folder.root),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's & ignores it
    )
    request.addfinalizer(process.kill)
    experiment = ws.experiment()
    while len(experiment.client.search_runs([experiment.id])) < 3:
        assert process.poll() is None
        time.sleep(0.5)
    children = psutil.Process(process.pid).children()
    os.kill(process.pid, stop)

    assert b"Traceback" not in process.communicate(timeout=60)[1]  # the workers hold its stderr
    assert len(children) == 2
    assert [run.status for run in experiment.runs()] == ["interrupted"]


def test_with_one_worker_a_training_stays_in_this_process_and_a_study_does_not(ws, data, tmp_path):
    class Children(Notes):
        def note(self, text):
            if " fold " in text:
                self.lines.append(len(set(psutil.Process().children()) - others))

    ws.progress, others = Children(), set(psutil.Process().children())
    ws.train(TINY, folds=[0], workers=1)
    (file := tmp_path / "seeds.yaml").write_text(to_yaml({"recipe": TINY, "space": {"seed": [1]}}))
    ws.search(file, trials=1, workers=1)
    assert ws.progress.lines == [0, 1, 1, 1]


def test_no_workers_is_refused(ws, data):
    with pytest.raises(SensembleError, match="workers= needs at least 1"):
        ws.train(QUICK, workers=0)
