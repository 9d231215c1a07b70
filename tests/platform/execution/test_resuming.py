"""Commands that are stopped, starved of disk, or started all at once."""

import errno
import json
import os
import signal
import subprocess

import psutil
import pytest

from benchmarks import faults
from sensemble import Workspace
from sensemble.core.errors import Outage
from sensemble.core.settings import to_yaml
from sensemble.platform.storage import artifacts, folder
from sensemble.platform.storage.tags import Tag
from sensemble.platform.tracking.experiment import Experiment
from tests.helpers import (
    SMALL,
    TINY,
    Notes,
    command,
    in_new_process,
    misbehaving,
    same_bytes,
    wait_until,
)

OFTEN = {"SENSEMBLE_CHECKPOINT_SECONDS": "0"}
SLOW = misbehaving("dawdle", epochs=12, batch_size=32)


@pytest.fixture(scope="module")
def undisturbed(new_workspace):
    ws = new_workspace()
    ws.add_data("sim", SMALL.source(), folds=2)
    return ws.train(SLOW | {"augment.always.misbehave.how": "print"})


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL, "a full disk"])
def test_a_stopped_command_goes_on_inside_its_fold(ws, tmp_path, undisturbed, stop):
    ws.add_data("sim", SMALL.source(), folds=2)
    (file := tmp_path / "slow.yaml").write_text(to_yaml(SLOW))
    words = command("train", file, "--workspace", ws.folder.root)
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    process = subprocess.Popen(words, env=os.environ | OFTEN, text=True, **pipes)
    wait_until(lambda: ws.leaderboard() and list(ws.folder.checkpoints.glob("*")), process)
    assert ws.find("slow").status == "running"
    if stop == "a full disk":
        psutil.Process(process.pid).rlimit(psutil.RLIMIT_FSIZE, (1, 1))
    else:
        process.send_signal(stop)
    said = process.communicate(timeout=60)[1]

    assert process.returncode != 0
    assert "Traceback" not in said
    assert ("Repeat the command" in said) == (stop == "a full disk")
    assert [(run.status, list(run.fold_scores)) for run in ws.leaderboard()] == [
        ("interrupted", [0])
    ]
    ws.progress = Notes()
    run = ws.train(file)
    assert "slow fold 1 goes on from its checkpoint." in ws.progress.lines
    assert run.status == "complete"
    assert same_bytes(run, undisturbed)
    assert not list(ws.folder.checkpoints.glob("*"))
    assert len(ws.experiment().tagged(Tag.PARENT, run.run_id)) == 2
    curve = ws.store().client.get_metric_history(run.fold_entry(1).run_id, "train_loss")
    assert {point.step for point in curve} == set(range(2, 13, 2))


@pytest.mark.parametrize("where", [artifacts, folder])
def test_a_full_disk_fails_no_trial(ws, data, tmp_path, monkeypatch, where):
    def full(draft, place):
        if draft.name != "recipe.yaml" and place.suffix != ".db":
            raise OSError(errno.ENOSPC, "No space left on device")
        publish(draft, place)

    publish, file = folder.publish, tmp_path / "study.yaml"
    file.write_text(to_yaml({"recipe": TINY, "space": {"seed": [1, 2]}, "trials": 1}))
    monkeypatch.setenv("SENSEMBLE_CHECKPOINT_SECONDS", "0")
    with monkeypatch.context() as patch:
        patch.setattr(where, "publish", full)
        with pytest.raises(Outage, match="No space left"):
            ws.search(file)
    assert [run.status for run in ws.unranked()] == ["interrupted"]
    assert [trial.state for trial in ws.search(file).trials] == ["COMPLETE"]


def test_a_fold_that_was_cut_off_as_it_was_stored_counts_for_nothing(ws, data, monkeypatch):
    def cut_off(self, run_id, **what):
        if f"{Tag.FOLD_RUN}1" in (what.get("tags") or ()):
            raise Outage("the power is off")
        log(self, run_id, **what)

    log, first = Experiment.log, ws.train(TINY, name="mine", folds=[0])
    with monkeypatch.context() as patch:
        patch.setattr(Experiment, "log", cut_off)
        with pytest.raises(Outage):
            ws.train(TINY)
    run = ws.find("mine")
    assert (run.oof, run.cv, run.megabytes) == (first.oof, first.cv, first.megabytes)
    assert ws.train(TINY).megabytes == pytest.approx(3 * first.megabytes)


def test_on_one_core_too_a_crashing_trial_fails_alone(ws, data, tmp_path):
    space = {"augment.always.misbehave.how": ["die", "print"]}
    study = {"recipe": misbehaving("print"), "space": space, "trials": 2, "seed": 1}
    (file := tmp_path / "study.yaml").write_text(to_yaml(study))
    assert in_new_process("search", file, "--workspace", ws.folder.root).returncode == 0
    assert {trial.state for trial in ws.study("study").trials} == {"FAIL", "COMPLETE"}


@pytest.mark.hardship
def test_a_study_loses_nothing_to_a_few_kills():
    outcome = faults.measure(kills=3, trials=2, workers=1)
    assert (outcome["kills"], outcome["lost"]) == (3, 0)
    assert outcome["folds"] >= 4


def test_eight_commands_start_together_on_an_empty_workspace(tmp_path):
    script = f"""
import json, sensemble
from tests.helpers import SMALL, TINY, Notes
ws = sensemble.Workspace({str(tmp_path / "new")!r}, Notes())
import sensemble.workflows.train, sensemble.platform.storage.mlflow_client, torch._dynamo
import os
go, started = os.pipe()
for number in range(8):
    if os.fork() == 0:
        os.read(go, 1)
        ws.add_data("sim", SMALL.source(), folds=3)
        ws.train(TINY, name="shared")
        ws.train(TINY, name=f"own{{number}}", seed=number, folds=[0])
        ws.blend(name="all")
        os.write(1, (json.dumps(ws.progress.lines) + "\\n").encode())
        os._exit(0)
os.write(started, bytes(8))
assert [os.wait()[1] for _ in range(8)] == [0] * 8
"""
    done = subprocess.run([command()[0], "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    notes = [note for line in done.stdout.splitlines() for note in json.loads(line)]
    assert sum(note.startswith("shared fold") for note in notes) == 3
    ws = Workspace(tmp_path / "new")
    assert len(ws.leaderboard()) == 9
    assert sorted(blend.version for blend in ws.blends()) == list(range(1, 9))
    assert ws.doctor() == []


def test_neither_a_wrong_setting_nor_a_full_log_uses_up_a_trial(ws, data, tmp_path, monkeypatch):
    class FullLog(Notes):
        def note(self, text):
            if " fold " in text:
                raise OSError(errno.ENOSPC, "No space left on device")

    (file := tmp_path / "s.yaml").write_text(
        to_yaml({"recipe": TINY, "space": {"seed": [1]}, "trials": 1})
    )
    with monkeypatch.context() as patch:
        patch.setenv("SENSEMBLE_CHECKPOINT_SECONDS", "30s")
        with pytest.raises(Outage, match="must be a number"):
            ws.search(file)
    with pytest.raises(OSError, match="No space"):
        Workspace(ws.folder.root, FullLog()).search(file)
    assert [trial.state for trial in ws.search(file).trials] == ["COMPLETE"]
