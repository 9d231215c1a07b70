"""The competitions' folders and the archives' files."""

import numpy as np
import pandas as pd
import pytest

from sensemble import SensembleError
from sensemble.data import readers
from tests.layouts import GESTURES, write_asl, write_cmi


def test_the_wrist_competition_needs_no_flags(ws, tmp_path):
    data = ws.add_data("cmi", write_cmi(tmp_path / "cmi"))
    assert list(map(str, data.clips.sensors)) == [
        "acc (vector, acceleration, g = 9.80665)",
        "rot (quaternion)",
        "thm (plain, 5 channels)",
        "tof (grid, 5 channels × 8 × 8 cells)",
    ]
    assert (data.metric.name, data.group_column, data.clips.sensors[0].rate) == (
        "grouped_f1",
        "subject",
        10,
    )
    assert data.class_groups == {"target": GESTURES[:2], "non-target": GESTURES[2:]}
    assert list(data.clips.annotations) == ["behavior", "phase"]
    assert set(data.columns["handedness"][data.groups == "SUBJ_019262"]) == {"0"}
    assert set(data.test.columns) == {"subject", "handedness", "height_cm"}
    assert data.test.has("tof").tolist() == [row % 3 != 2 for row in range(8)]
    written = pd.read_csv(tmp_path / "cmi" / "train.csv")
    assert data.clips[0]["tof"][0, 2, 1, 3] == written.loc[0, "tof_3_v11"]


def test_a_subject_without_demographics_is_named(tmp_path):
    subjects = write_cmi(tmp_path / "cmi") / "train_demographics.csv"
    subjects.write_text("\n".join(subjects.read_text().splitlines()[:-1]))
    with pytest.raises(SensembleError, match="lacks the subjects SUBJ_000001"):
        readers.read(tmp_path / "cmi")


def test_the_landmark_competition_needs_no_flags(ws, tmp_path):
    first = write_asl(tmp_path) / "train_landmark_files" / "2044" / "1000.parquet"
    written = pd.read_parquet(first)
    written.dropna().sample(frac=1, random_state=0).to_parquet(first)
    data = ws.add_data("asl", tmp_path)
    assert (data.group_column, data.classes, data.ids[0]) == (
        "participant_id",
        ("TV", "dog"),
        "1000",
    )
    expected = written[["x", "y", "z"]].to_numpy(np.float32).reshape(3, 543, 3)
    np.testing.assert_array_equal(data.clips[0]["landmarks"], expected)
    np.testing.assert_array_equal(next(readers.read(first).clips())["landmarks"], expected)


def clips_of(path, text):
    path.write_text(text)
    source = readers.read(path)
    return source.labels, [np.nan_to_num(clip["X"], nan=-9).tolist() for clip in source.clips()]


def test_ts_with_gaps_and_unequal_lengths(tmp_path):
    text = "# about\n@ProblemName x\n@CLASSLABEL True a 2.0\n@Data\n1,?,3:4,5:a\n\n7:8:2.0\n"
    expected = (["a", "2"], [[[1, 4], [-9, 5], [3, -9]], [[7, 8]]])
    assert clips_of(tmp_path / "x.ts", text) == expected


def test_ts_with_time_stamps(tmp_path):
    header = "@timeStamps true\n@classLabel true a\n@data\n"
    assert clips_of(tmp_path / "x.ts", f"{header}(10,1),(9,2):(10,3):a")[1] == [[[2, -9], [1, 3]]]
    dated = "(2026-01-01 00:00:01,1),(2026-01-01 00:00:00,2):a"
    assert clips_of(tmp_path / "x.ts", header + dated)[1] == [[[2], [1]]]


def test_tsv_is_the_archives_without_a_header_and_a_table_with_one(tmp_path):
    text = "1\t0.5\t2\tNaN\n2\t1\tNaN\t3\n"
    assert clips_of(tmp_path / "x.tsv", text) == (["1", "2"], [[[0.5], [2]], [[1], [-9], [3]]])
    (tmp_path / "y.tsv").write_text("id\tlabel\tsubject\n7\ta\t1\n")
    assert readers.read(tmp_path / "y.tsv").ids == ["7"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2:a", "no line '@data'"),
        ("@classLabel true a\n@data\n1,2:a\n1,2:3,4:a", "line 4 has 2 frames of 2 channels"),
        ("@classLabel true a\n@data\n1,x:a", "line 3: could not convert"),
        ("@targetLabel true\n@data\n1,2:0.5", "regression"),
    ],
)
def test_a_bad_ts_is_explained(tmp_path, text, message):
    with pytest.raises(SensembleError, match=message):
        clips_of(tmp_path / "x.ts", text)
