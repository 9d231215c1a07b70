import re

import numpy as np
import pandas as pd

from tests.data.readers.saved import save


def test_the_summary_shows_class_counts_the_baseline_and_unused_groups(cli):
    table = pd.DataFrame({"label": ["rest"] * 95 + ["fall"] * 5, "who": np.arange(100) % 4})
    table.to_csv("labels.csv", index=False)
    printed = cli("data add d labels.csv").out
    assert "rest: 95, fall: 5" in printed
    assert "0.9500, by always guessing" in printed
    assert "could be the group: 'who'" in printed
    facts = cli("data show d --json")
    assert (facts["class_counts"], facts["baseline"]) == ({"fall": 5, "rest": 95}, 0.95)


def test_written_folds_keep_minus_one_and_leave_out_the_gaps_between_blocks(cli):
    pd.DataFrame({"label": [0, 1] * 3, "k": [-1, -1, 1, 1, 2, 2]}).to_csv("a.csv", index=False)
    assert "2 clips in fold -1" in cli("data add a a.csv --fold-column k").out
    cli("data folds a -o a-folds.csv")
    assert pd.read_csv("a-folds.csv")["fold"].tolist() == [-1, -1, 0, 0, 1, 1]

    signal = np.random.default_rng(0).normal(size=120)
    pd.DataFrame({"emg": signal, "label": np.arange(120) // 60}).to_csv("b.csv", index=False)
    facts = cli("data add b b.csv --window 8 --stride 4 --json")
    cli("data folds b -o b-folds.csv")
    assert facts["between_folds"] == 8
    assert np.bincount(pd.read_csv("b-folds.csv")["fold"]).tolist() == facts["fold_sizes"]


def test_a_dry_run_stores_nothing_and_its_proposal_can_be_typed(cli, ws, tmp_path):
    save(tmp_path / "rec", "{subject}/{subject}_{label}.csv")
    said = cli("data add d rec --dry-run --folds 2").out
    assert "labels   from the folders' names" in said
    pattern = re.search(r"--pattern '(\S+)'", said)[1]
    assert re.search(
        r"p01_lift +lift +p01 +24", cli(f"data add d rec --pattern {pattern} --dry-run").out
    )
    assert ws.datasets() == []
    added = cli(f"data add d rec --pattern {pattern} --json")
    assert (added["channels"], added["rate"], added["groups"]) == (3, None, 5)
