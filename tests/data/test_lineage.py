import hashlib
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from tests.layouts import recordings


def listed(data):
    return [(Path(file["path"]).name, file["role"], file["count"]) for file in data.files]


def test_files_are_recorded_and_do_not_change_the_identity(ws, tmp_path):
    (folder := tmp_path / "set").mkdir()
    recordings().to_csv(folder / "train.csv", index=False)
    recordings(4, 1, "t").to_csv(folder / "test.csv", index=False)
    (folder / "README.md").write_text("Not data.")
    data = ws.add_data("folder", folder, folds=2)
    assert listed(data) == [("train.csv", "train", 1), ("test.csv", "test", 1)]
    content = (folder / "train.csv").read_bytes()
    assert data.summary()["files"][0]["bytes"] == len(content)
    assert hashlib.sha256(content).hexdigest().startswith(data.files[0]["checksum"])

    zipped = ws.add_data("zip", shutil.make_archive(folder, "zip", folder), folds=2)
    assert listed(zipped) == [("set.zip", "train", 1), ("set.zip", "test", 1)]
    assert zipped.identity == data.identity
    in_memory = ws.add_data("memory", recordings(), folds=2)
    assert (in_memory.files, in_memory.parent) == ([], None)


def test_many_files_are_listed_as_their_folder_and_test_files_keep_their_labels(ws, tmp_path):
    rng = np.random.default_rng(0)
    for split, count in {"train": 24, "test": 2}.items():
        for number in range(count):
            (folder := tmp_path / split / ("wave", "clap")[number % 2]).mkdir(
                exist_ok=True, parents=True
            )
            frames = pd.DataFrame(rng.normal(size=(9, 3)), columns=["acc_x", "acc_y", "acc_z"])
            frames.to_csv(folder / f"{number}.csv", index=False)
    assert listed(ws.add_data("d", tmp_path)) == [("train", "train", 24), ("test", "test", 2)]


def test_a_spans_file_is_recorded(ws, tmp_path):
    signal = np.random.default_rng(0).normal(size=200)
    table = pd.DataFrame({"recording": np.arange(200) // 100, "emg": signal})
    table.to_csv(tmp_path / "long.csv", index=False)
    spans = "recording,start,end,label\n0,0,40,a\n0,50,90,b\n1,0,40,a\n1,50,90,b\n"
    (tmp_path / "spans.csv").write_text(spans)
    data = ws.add_data("d", tmp_path / "long.csv", spans=tmp_path / "spans.csv", folds=2)
    assert listed(data) == [("long.csv", "train", 1), ("spans.csv", "spans", 1)]
