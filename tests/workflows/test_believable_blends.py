"""What flatters a score stays out of automatic blends, and every estimate has its baseline."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers import QUICK, Notes, log


def import_without_folds(ws, data, probabilities, tmp_path):
    table = pd.DataFrame(probabilities, columns=data.classes).assign(id=data.ids)
    table.to_csv(tmp_path / "oof.csv", index=False)
    return ws.import_oof(tmp_path / "oof.csv", data, name="leaky")


@pytest.mark.parametrize("pick", [{}, {"top": 2}, {"method": "greedy"}, {"match": "*"}])
def test_unverified_imports_are_taken_only_when_named_or_alone(ws, table, model, tmp_path, pick):
    assert not import_without_folds(ws, table, model(9), tmp_path).verified
    assert list(ws.try_blend(**pick).members) == ["leaky"]
    sound, ws.progress = log(ws, table, "sound", model(1)), Notes()
    blend = ws.try_blend(**pick)
    assert (list(blend.members), blend.scores.estimate) == (["sound"], pytest.approx(sound.oof))
    assert "leaky" in ws.progress.lines[0]
    assert ws.analysis().rehearse("cv", members=["sound"]).additions == []
    assert "unverified folds" in ws.analysis().compare("sound", "leaky").verdict
    assert set(ws.try_blend(members=["sound", "leaky"]).members) == {"sound", "leaky"}


def test_a_run_that_stopped_on_its_validation_fold_is_left_out(ws, data):
    assert ws.train(QUICK, name="stopped", early_stopping=True).stopped_on_validation
    log(ws, data, "sound", np.full((len(data), 4), 0.25))
    assert list(ws.try_blend(top=2).members) == ["sound"]


def test_an_estimate_comes_with_the_score_of_always_guessing(ws):
    data = ws.add_data("rare", {"id": range(100), "label": ["fall"] * 5 + ["walk"] * 95})
    log(ws, data, "guess", np.tile([0.1, 0.9], (100, 1)))
    summary = ws.blend().summary()
    assert (summary["estimate"], summary["baseline"]) == (0.95, 0.95)
