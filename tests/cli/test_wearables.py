from pathlib import Path

from tests.layouts import write_cmi

QUICK = "conv1d epochs=1 features.resample=8 model.width=8"


def test_from_a_competitions_folder_to_a_marked_refit(cli, tmp_path):
    shown = cli(f"data add cmi {write_cmi(tmp_path / 'cmi')}").out
    assert "tof (grid, 5 channels × 8 × 8 cells), missing in 8 clips" in shown
    assert "by frame behavior, phase" in shown
    trained = cli(f"train {QUICK} refit=true views.imu=imu --name final").out
    assert "cmi (view imu): grouped_f1 on new people" in trained
    assert "† refitted on all the rows" in cli("leaderboard").out
    assert cli("predict final cmi -o out.csv --json")["rows"] == 8


def test_ablate_prints_and_writes_its_tables(cli, tmp_path):
    cli(f"data add cmi {write_cmi(tmp_path / 'cmi')}")
    line = f"ablate {QUICK} --vary ema=0.9 --seeds 2"
    assert "Name a .md, .tex or .csv file" in cli(f"{line} -o table.doc", code=1).err
    printed = cli(f"{line} -o table.md")
    assert "12 fits to run" in printed.err
    assert all("SUBJ_019262" in text for text in (printed.out, Path("table.md").read_text()))
    (result,) = cli(f"{line} --json")
    assert [(variant["name"], variant["against"]) for variant in result["variants"]] == [
        ("base", None),
        ("ema=0.9", "base"),
    ]
