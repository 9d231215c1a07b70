"""Errors that the work outlives are still warned of, logged and kept with their tracebacks."""

import logging

import pytest

from sensemble.core.progress import SensembleWarning
from sensemble.core.settings import to_yaml
from sensemble.platform.execution.workers import Workers
from sensemble.search import recipe_objective
from tests.helpers import TINY, in_new_process, misbehaving


def study_file(folder, recipe):
    study = {"recipe": recipe, "space": {"seed": [1, 2]}, "trials": 1}
    (folder / "study.yaml").write_text(to_yaml(study))
    return folder / "study.yaml"


def test_a_trial_that_fails_in_a_worker_keeps_its_traceback(ws, data, tmp_path, caplog):
    caplog.set_level(logging.INFO, "sensemble")
    with pytest.warns(SensembleWarning, match="Trial 0 failed: .*KeyError: 'mine'"):
        (trial,) = ws.search(study_file(tmp_path, misbehaving("raise")), workers=2).trials
    for text in (trial.run.traceback, caplog.text):
        assert 'bad.py", line 13, in draw\n    raise KeyError("mine")' in text
    assert "1 trial to run" in caplog.text


def test_a_study_that_cannot_be_sized_says_so(ws, data, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(Workers, "has_gpus", True)
    monkeypatch.setattr(recipe_objective, "adapted_to_data", lambda recipe, data: 1 / 0)
    with pytest.warns(SensembleWarning, match="count as small: ZeroDivisionError"):
        assert ws.search(study_file(tmp_path, TINY)).trials[0].state == "COMPLETE"
    assert "in _typical_estimate" in caplog.text


@pytest.mark.parametrize("flags", [[], ["--verbose"]])
def test_a_command_shows_tracebacks_on_request(tmp_path, flags):
    done = in_new_process(*flags, "leaderboard", "--workspace", tmp_path)
    assert (done.returncode, "has no data" in done.stderr) == (1, True)
    assert ("Traceback" in done.stderr) == bool(flags)
