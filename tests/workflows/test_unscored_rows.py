"""A fold of -1 is trained on and never scored, as in scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import PredefinedSplit

from sensemble import SensembleError
from sensemble.analysis.ablation_effects import effects
from sensemble.analysis.scaling import scaling
from sensemble.ensemble.pool import Pool
from tests.helpers import TINY, log, random_members

FOLDS = np.repeat([-1, 0, 1, 2], 12)


@pytest.fixture
def data(ws):
    X = np.random.default_rng(0).normal(size=(48, 2, 8))
    return ws.add_data("d", {"X": X, "y": [0, 1] * 24, "k": FOLDS * 1.0}, fold_column="k")


def test_the_folds_are_those_of_a_predefined_split(data):
    expected = [(train.tolist(), valid.tolist()) for train, valid in PredefinedSplit(FOLDS).split()]
    assert [(fold.train.tolist(), fold.valid.tolist()) for fold in data.folds] == expected
    assert data.rows_in([1, 2]).tolist() == list(range(24, 48))


def test_one_scored_fold_is_refused(ws):
    with pytest.raises(SensembleError, match="names 1 fold to score; two are needed"):
        ws.add_data("d", {"y": [0, 1] * 24, "k": FOLDS.clip(max=0)}, fold_column="k")


def test_blends_and_analyses_see_only_the_scored_rows(ws, data):
    members = random_members(data, [1, 2])
    runs = [log(ws, data, member.name, member.probabilities) for member in members]
    right = members[0].probabilities[12:].argmax(axis=1) == data.labels[12:]
    assert data.score(runs[0].predictions()) == pytest.approx(right.mean())
    assert ws.blend(name="both").predictions().ids.tolist() == data.ids[12:].tolist()
    assert scaling(Pool(data, members), subsets=2).rows == 36
    (effect,) = effects(data, {"one": [runs[0].predictions()]}, {}).variants
    assert effect.mean == pytest.approx(right.mean())


def test_an_import_may_hold_anything_for_them(ws, data, tmp_path):
    table = pd.DataFrame({"id": data.ids, "fold": FOLDS, "0": 1 - data.labels, "1": data.labels})
    table.loc[FOLDS < 0, ["0", "1"]] = np.nan
    table.to_csv(tmp_path / "oof.csv", index=False)
    run = ws.import_oof(tmp_path / "oof.csv", name="mine")
    assert (run.verified, run.fold_scores) == (True, {0: 1, 1: 1, 2: 1})


def test_training_with_soft_labels_takes_them_in(ws, data):
    run = ws.train(TINY, name="student", soft_labels=0.5, epochs=1, folds=[0])
    assert run.predictions().ids.tolist() == data.ids[12:24].tolist()
