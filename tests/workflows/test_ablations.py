import csv

import numpy as np
import pytest

from sensemble import SensembleError
from sensemble.analysis import ablation_tables
from sensemble.scoring.intervals import paired_difference, seeded_difference
from sensemble.scoring.metrics import Accuracy
from tests.helpers import Notes
from tests.layouts import wrist_table

QUICK = {"extends": "conv1d", "epochs": 2, "features.resample": 8, "model.width": 8}
ODD_NAME = "+ a_b | 5% <i>"
VARIANTS = {"ema": {"ema": 0.9}, ODD_NAME: {"ema": 0.9, "epochs": 4, "against": "ema"}}


@pytest.fixture(scope="module")
def ablated(new_workspace):
    ws = new_workspace()
    ws.add_data("wrist", wrist_table(), metric="accuracy")
    return ws, ws.ablate({"recipe": QUICK, "variants": VARIANTS}, seeds=2)


def test_every_figure_comes_from_complete_runs(ablated):
    ws, (base, ema, odd) = ablated[0], ablated[1].variants
    assert [run.status for run in ws.leaderboard()] == ["complete"] * 6
    ws.progress = Notes()
    runs = [ws.train(QUICK, ema=0.9, seed=seed) for seed in (42, 43)]
    assert ws.progress.lines[0].startswith("0 fits")
    assert ema.scores == [run.oof for run in runs]
    assert ema.spread == pytest.approx(np.std(ema.scores, ddof=1))
    assert ema.difference.gain == pytest.approx(ema.mean - base.mean)
    assert odd.difference.gain == pytest.approx(odd.mean - ema.mean)
    by_fold = np.mean([list(run.fold_scores.values()) for run in runs], axis=0)
    assert list(ema.subjects.values()) == pytest.approx(by_fold)  # one subject a fold


def test_names_stay_text_in_every_format(ablated, tmp_path):
    for suffix in (".md", ".tex", ".csv"):
        ablation_tables.write([ablated[1]], tmp_path / f"table{suffix}")
    assert r"| + a_b \| 5% \<i> (against ema) |" in (tmp_path / "table.md").read_text()
    assert r"{+ a\_b $|$ 5\% $<$i$>$ (against ema)} &" in (tmp_path / "table.tex").read_text()
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert (len(rows), rows[-1]["variant"]) == (3 * 4, f"'{ODD_NAME}")
    assert float(rows[4]["gain"]) == ablated[1].variants[1].difference.gain


@pytest.mark.parametrize(
    ("variants", "message"),
    [
        ({}, "needs variants"),
        ({"a": {"ema": 0.5, "against": "b"}}, "Unknown variant 'b'"),
        ({"a": {"epochs": 2}}, "'a' is the same recipe as 'base'"),
    ],
)
def test_mistakes_are_named(ablated, variants, message):
    with pytest.raises(SensembleError, match=message):
        ablated[0].ablate(QUICK, variants=variants)


def test_intervals_cover_a_true_gain_of_zero_where_one_seed_would_not():
    """Two equal recipes, each of whose seeds is lucky or unlucky on all the subjects at once."""
    rng, subjects, labels = (
        np.random.default_rng(0),
        np.arange(600) // 100,
        np.zeros(600, dtype=int),
    )

    def seed():
        return np.eye(2)[(rng.random(600) > rng.normal(0.8, 0.04)).astype(int)]

    covered = []
    for _ in range(300):
        firsts, seconds = ([seed() for _ in range(3)] for _ in range(2))
        several = seeded_difference(Accuracy(), labels, firsts, seconds, subjects)
        one = paired_difference(Accuracy(), labels, firsts[0], seconds[0], subjects)
        covered.append((several.is_noise, one.is_noise))
    with_seeds, without = np.mean(covered, axis=0)
    assert with_seeds > 0.9 > without
