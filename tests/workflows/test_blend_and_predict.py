from dataclasses import replace

import numpy as np
import pytest

from sensemble import SensembleError
from sensemble.core.settings import to_yaml
from sensemble.scoring.calibration import tempered
from tests.helpers import QUICK, SMALL


def test_the_complete_runs_are_weighted_by_cv(trained):
    cv = {name: trained.find(name).cv for name in "abc"}
    expected = {name: score / sum(cv.values()) for name, score in cv.items()}
    assert trained.try_blend(method="cv").members == pytest.approx(expected)
    assert set(trained.try_blend(top=9).members) == set("abc")
    assert list(trained.try_blend(top=1).members) == [max(cv, key=cv.get)]
    assert set(trained.analysis().scaling().members) == set("abc")


def test_a_saved_blend_is_pinned_and_its_live_models_give_its_stored_predictions(ws, data):
    full, scout = ws.train(QUICK, name="full"), ws.train(QUICK, name="scout", seed=1, folds=[0])
    saved = ws.blend(members=["full", "scout"], name="final")
    weights = saved.blend.members
    expected = sum(
        weights[run.name] * run.predictions("test").probabilities for run in (full, scout)
    )
    expected = tempered(expected, saved.blend.temperature)
    assert data.score(saved.predictions()) == saved.oof

    ws.train("scout")
    ws.train(QUICK, name="full", seed=2, folds=[0])
    stored, live = ws.predict("final"), ws.predict("final", SMALL.source())
    np.testing.assert_allclose(stored.predictions.probabilities, expected, atol=1e-6)
    np.testing.assert_allclose(live.predictions.probabilities, expected, atol=1e-6)
    assert stored.score is None
    assert live.score == np.mean(live.predictions.labels == SMALL.source().test.labels)


def test_there_is_one_champion(ws, data):
    ws.train(QUICK, name="run")
    first = ws.blend(name="first")
    ws.blend(name="second")
    assert ws.champion().run_id == first.run_id
    again = ws.blend(name="second", champion=True)
    assert (ws.find("champion").run_id, again.version) == (again.run_id, 2)
    with pytest.raises(SensembleError, match="A run is already named 'run'"):
        ws.blend(name="run")


@pytest.mark.filterwarnings("ignore::sensemble.SensembleWarning")
def test_a_class_that_the_models_never_saw_counts_as_an_error(trained):
    test = SMALL.source().test
    answers = trained.predict("a").predictions.labels.tolist()
    assert trained.predict("a", replace(test, labels=["new"] * 3 + answers[3:])).score == 0.75
    assert trained.predict("a", replace(test, labels=["-1"] * 12)).score is None


def test_input_of_another_shape_is_refused(trained):
    with pytest.raises(SensembleError, match=r"8 bins\), but the training data has X"):
        trained.predict("a", replace(SMALL, bins=8).source())


def test_a_plan_trains_its_members_and_blends_them(ws, data, tmp_path):
    members = {"one": None, "two": {"seed": 1, "folds": [0, 1]}}
    (tmp_path / "plan.yaml").write_text(to_yaml({"recipe": QUICK, "members": members}))
    saved = ws.train(tmp_path / "plan.yaml", name="both", batch_size=8)
    assert set(saved.blend.members) == {"both-one", "both-two"}
    assert list(ws.find("both-two").fold_scores) == [0, 1]
    assert ws.find("both-one").recipe()["batch_size"] == 8
