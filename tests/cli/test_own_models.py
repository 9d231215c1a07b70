import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.helpers import noisy_probabilities


@pytest.fixture
def files(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(120) % 3
    rows = pd.DataFrame({"key": np.arange(120) + 1000, "split": np.arange(120) // 30 + 1})
    rows.assign(move=labels, subject=np.arange(120) // 15).to_csv(
        tmp_path / "labels.csv", index=False
    )
    (tmp_path / "schema.yaml").write_text("class_groups: {target: [0, 1]}")
    for name, skill in {"a": 2, "b": 1.5, "c": 0}.items():
        oof = pd.DataFrame(noisy_probabilities(labels, 3, skill, rng)).assign(
            id=rows["key"], fold=rows["split"]
        )
        oof.to_csv(tmp_path / f"{name}.csv")
        oof.head(4).drop(columns="fold").to_csv(tmp_path / f"{name}-test.csv", index=False)


ADD = "data add d labels.csv --id key --label move --fold-column split"


def test_from_loose_files_to_a_blend_and_its_analysis(cli, files):
    assert "imported predictions" in cli(f"{ADD} --metric grouped_f1 --schema schema.yaml").out
    for name in "abc":
        run = cli(f"import {name}.csv --name {name} --test {name}-test.csv depth=3 --json")
        assert (run["verified"], len(run["folds"])) == (True, 4)
    cli("import c.csv --name a --view imu")
    assert "--view imu" in cli("leaderboard").out
    assert [row["tied_with_best"] for row in cli("leaderboard --json")][::2] == [True, False]

    blend = cli("blend --name final --method greedy --where depth=3")
    assert "cannot predict new data: b, a" in blend.err
    assert "on new people" in blend.out
    Path("tree.yaml").write_text("mean: [{mean: [a, b]}, {run: a, view: imu}]")
    assert "view: imu" in cli("blend --tree tree.yaml").out
    assert cli("compare a c --json")["noise"] is False
    assert "is noise" in cli("compare a a").out

    lines = [
        "scaling",
        "analyze members",
        "analyze mistakes",
        "analyze scouting",
        "analyze decoding --quota 5 --by subject",
    ]
    for line, words in zip(
        lines, ["greedy", "contribution", "A as B", "Rank correlation", "a gain of"], strict=True
    ):
        assert words in cli(line).out
        assert cli(f"{line} --json")

    cli("oof a -o oof.csv")
    assert Path("oof.csv").read_text().startswith("id,fold,0,1,2\n1000,0,")
    assert cli("predict final -o out.csv --json")["rows"] == 4
    assert "no sensors" in cli("train radar-tiny", code=1).err


def test_none_of_it_imports_torch(ws, files, tmp_path):
    lines = [
        ADD,
        "import a.csv --name a --test a-test.csv",
        "import b.csv --name b --test b-test.csv",
    ]
    lines += [
        "leaderboard",
        "blend",
        "scaling",
        "compare a b",
        "analyze mistakes",
        "oof a -o o.csv",
        "predict blend -o p.csv",
    ]
    script = f"""
import sys
from sensemble.cli import app
for line in {lines}:
    app([*line.split(), "--workspace", {str(ws.folder.root)!r}], standalone_mode=False)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "p.csv").exists()
