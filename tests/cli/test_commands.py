import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import in_new_process

QUICKLY = "epochs=1 features.resize=[16,16]"


def rows(path):
    return list(csv.reader(Path(path).read_text().splitlines()))


@pytest.fixture
def arrays(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(30, 2, 9, 8)), np.array(["wave", "a,b", "é"] * 10)
    np.savez(tmp_path / "train.npz", X=X, y=y)
    np.savez(tmp_path / "test.npz", X=X[:3], y=y[:3], id=["z", "007", "m"])
    np.savez(tmp_path / "flat.npz", X=X[:, 0, 0, 0], y=y)


def test_the_whole_loop(cli, arrays):
    assert "not grouped" in cli("data add radar train.npz --test test.npz --folds 3").out
    shown = cli("data show radar --json")
    assert [shown[key] for key in ("samples", "classes", "groups", "folds")] == [
        30,
        ["a,b", "wave", "é"],
        None,
        3,
    ]
    cli("data folds radar -o folds.csv")
    assert rows("folds.csv")[0] == ["id", "fold"]
    assert len(rows("folds.csv")) == 31

    scout = cli(f"train radar-tiny --name mine --fold 0 {QUICKLY} --json")
    run = cli(f"train radar-tiny --data radar {QUICKLY} --json")
    assert (scout["status"], run["status"], run["run_id"]) == (
        "partial",
        "complete",
        scout["run_id"],
    )
    assert run["cv"] == pytest.approx(np.mean(run["folds"]))

    study = cli(f"search radar-demo --trials 2 --pruning none {QUICKLY} --json")
    assert [(t["number"], t["state"], len(t["folds"])) for t in study["trials"]] == [
        (0, "COMPLETE", 3),
        (1, "COMPLETE", 3),
    ]
    assert "0 trials to run" in cli(f"search radar-demo --trials 2 {QUICKLY}").err

    board = [row["cv"] for row in cli("leaderboard --json")]
    assert board == sorted(board, reverse=True)
    blend = cli("blend --name final --top 2 --json")
    assert sum(blend["members"].values()) == pytest.approx(1)
    assert blend["interval"][0] < blend["estimate"] < blend["interval"][1]
    assert "picked by hand" in cli("blend --members mine,radar-demo-t0").out
    assert "champion" in cli("leaderboard").out
    assert [point["size"] for point in cli("scaling --json")["points"]] == [1, 2, 3]
    assert "agreement" in cli("scaling --top 2").out

    assert "accuracy against the input's labels" in cli("predict final test.npz -o live.csv").out
    cli("predict final -o stored.csv --proba")
    assert rows("stored.csv")[0] == ["id", "label", "a,b", "wave", "é"]
    assert rows("live.csv") == [row[:2] for row in rows("stored.csv")]
    assert [row[0] for row in rows("live.csv")] == ["id", "z", "007", "m"]


def test_from_a_competition_folder_to_its_submission(cli):
    cli("data simulate -o files --clips 24 --test-clips 4 --classes 3 --subjects 2 --bins 16")
    assert "signs (simulated)" in cli("data add signs files").out
    plan = cli("train signeval-1st-small --name all model.pretrained=false epochs=1 --json")
    cli("predict all files -o submission.csv --label-column Pred")
    header, *lines = rows("submission.csv")
    assert (header, len(plan["members"])) == (["id", "Pred"], 3)
    assert [int(line[0]) for line in lines] == [24, 25, 26, 27]
    assert {int(line[1]) for line in lines} <= {0, 1, 2}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train radar-tiny epoch=1", "Did you mean 'epochs'?"),
        ("train radar-tiny epochs", "Write key=value"),
        ("train absent.yaml", "no file 'absent.yaml'"),
        ("train radar-augment", "`sensemble search`"),
        ("train radar-tiny --fold 7", "the folds 0 to 2, and no 7"),
        ("train radar-tiny --data simm", "Did you mean 'sim'?"),
        ("train radar-tiny --name a,b", "cannot name a run"),
        ("train radar-tiny model.backbone=resnet10t model.pretrained=true", "pretrained weights"),
        (f"train radar-tiny optimizer.lr=1e30 {QUICKLY}", "loss turned NaN"),
        (f"search radar-demo --trials 1 optimizer.lr=1e30 {QUICKLY}", "Every trial failed"),
        ("search radar-cnn", "`sensemble train`"),
        ("search radar-demo --pruning harsh", "'forgiving', 'strict' or 'none'"),
        ("data add new absent.npz", "no file or folder 'absent.npz'"),
        ("data add new flat.npz", "X has shape (30,)"),
        ("data folds sim -o train.npz/folds.csv", "train.npz"),
        ("predict any test.npz -o ./test.npz", "would replace the input"),
        ("blend", "no complete run"),
        ("predict nobody -o out.csv", "Unknown run or blend 'nobody'"),
    ],
)
def test_a_mistake_gets_a_short_message(cli, data, arrays, line, message):
    assert message in cli(line, code=1).err


def test_the_demo_prunes_blends_predicts_and_points_to_both_pages(cli, ws):
    out = cli("demo --trials 2").out
    assert "1 pruned" in out
    assert len(ws.find("final").members) == 2
    assert all(f"{page} --workspace" in out for page in ("dashboard", "ui"))
    assert len(rows(ws.folder.root / "demo-predictions.csv")) == 1 + len(ws.data().test)


def test_a_printed_recipe_is_a_starting_point(cli, data):
    assert {"name": "radar-cnn", "kind": "recipe"}.items() <= next(
        row for row in cli("recipes --json") if row["name"] == "radar-cnn"
    ).items()
    Path("mine.yaml").write_text(cli("recipes radar-tiny").out)
    assert "partial" in cli(f"train mine.yaml --name mine --fold 0 {QUICKLY}").out


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("sensemble.cli", {"numpy", "mlflow", "optuna", "streamlit", "torch", "pandas"}),
        ("sensemble.ensemble.evaluation", {"torch", "mlflow"}),
        ("sensemble.dashboard.app", {"torch"}),
    ],
)
def test_imports_stay_light(module, absent):
    code = f"import sys, {module}; print(*sys.modules)"
    assert not absent & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )


def test_a_terminal_without_unicode_is_no_crash(trained):
    done = in_new_process(
        "data",
        "show",
        "--workspace",
        trained.folder.root,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_a_command_leaves_its_database_in_one_file(trained, tmp_path):
    copy = shutil.copytree(trained.folder.root, tmp_path / "copy")
    assert in_new_process("leaderboard", "--workspace", copy).returncode == 0
    assert [file.name for file in copy.glob("mlflow.db*")] == ["mlflow.db"]
