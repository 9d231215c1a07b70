"""An output file appears whole, and replaces only an earlier output."""

import errno
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sensemble import SensembleError
from sensemble.analysis import ablation_tables
from sensemble.analysis.ablation_effects import Effect, Effects
from sensemble.scoring.intervals import Difference
from sensemble.workflows import csv_output
from tests.helpers import log, noisy_probabilities
from tests.imu import wrist_table

COMMANDS = [
    "predict mine -o {}",
    "predict mine --proba -o {}",
    "oof mine -o {}",
    "oof mine -o other.csv --test {}",
    "data folds -o {}",
]


@pytest.fixture
def mine(ws):
    data = ws.add_data("wrist", wrist_table(12), test=wrist_table(3, seed=1), folds=2)
    probabilities = noisy_probabilities(data.labels, 3, 2, np.random.default_rng(0))
    log(ws, data, "mine", probabilities, test=probabilities[:3])


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".npz"])
def test_a_users_recordings_are_replaced_only_by_force(cli, mine, suffix):
    table, file = wrist_table(3), Path(f"test{suffix}")
    save = {
        ".csv": table.to_csv,
        ".parquet": table.to_parquet,
        ".npz": lambda path: np.savez(path, id=[1], X=np.ones((1, 2, 3))),
    }[suffix]
    for command in COMMANDS:
        save(file)
        before = file.read_bytes()
        assert "--force" in cli(command.format(file), code=1).err
        assert file.read_bytes() == before
        cli(command.format(file) + " --force")
        assert file.read_bytes() != before
        cli(command.format(file))  # its own output needs no force


def test_an_earlier_output_is_replaced_with_or_without_probabilities(cli, mine):
    Path("out.csv").write_text("id,label,other,classes,flag\n7,other,0.75,0.25,\n")
    for option, columns in (("--proba", 5), ("", 2), ("--label-column guess --proba", 5)):
        cli(f"predict mine -o out.csv {option}")
        assert pd.read_csv("out.csv").shape == (3, columns)


@pytest.mark.parametrize(
    "text", ["id,label,x,y\n1,a,0.5,0.7\n", "id,label,subject\n1,a,1\n", "Dear Ann,\n"]
)
def test_a_file_that_only_begins_like_an_output_is_kept(cli, mine, text):
    Path("mine.csv").write_text(text)
    for command in COMMANDS:
        cli(command.format("mine.csv"), code=1)
        assert Path("mine.csv").read_text() == text


def test_a_users_file_of_the_same_form_is_kept_in_the_backups(cli, mine, ws):
    Path("truth.csv").write_text(truth := "id,label\nc0,mine\n")
    assert "is kept as" in cli("predict mine -o truth.csv").err
    assert "is kept as" not in cli("predict mine -o truth.csv --proba").err
    assert [file.read_text() for file in ws.folder.backups.glob("*.csv")] == [truth]


def test_a_full_disk_leaves_the_earlier_output(cli, mine, monkeypatch):
    def fill_the_disk(path, *arguments):
        path.write_text("id,la")
        raise OSError(errno.ENOSPC, "No space left on device")

    cli("predict mine -o out.csv")
    before = Path("out.csv").read_bytes()
    monkeypatch.setattr(csv_output, "write_csv", fill_the_disk)
    assert "No space" in cli("predict mine -o out.csv", code=1).err
    assert {file.name: file.read_bytes() for file in Path().iterdir()} == {"out.csv": before}


@pytest.mark.parametrize("name", ["out.xlsx", "out.json", "out.csv.gz"])
def test_no_csv_is_written_under_another_formats_name(cli, mine, name):
    for command in COMMANDS:
        assert "Name a .csv, .parquet or .npz" in cli(command.format(name), code=1).err
        assert not Path(name).exists()


def test_two_outputs_cannot_be_one_file(cli, mine):
    assert "the other output" in cli("oof mine -o a.csv --test ./a.csv", code=1).err


@pytest.mark.parametrize("suffix", [".md", ".tex", ".csv"])
def test_tables_replace_only_tables(tmp_path, suffix):
    gain = Difference(0.1, 0.01, (0.05, 0.15))
    variants = [
        Effect("base", [0.5, 0.6], None, None, {"s1": 0.5}),
        Effect("more", [0.6, 0.7], "base", gain, {"s1": 0.6}),
    ]
    results, file = [Effects("d", "accuracy", "new people", variants)], tmp_path / f"paper{suffix}"
    ablation_tables.write(results, file)
    ablation_tables.write(results, file)
    file.write_text(text := "My own words.\n" + file.read_text())
    with pytest.raises(SensembleError, match="force=True"):
        ablation_tables.write(results, file)
    assert file.read_text() == text
