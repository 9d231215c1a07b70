"""Which column the folds keep apart, and what the score is then said to be about."""

import numpy as np
import pandas as pd
import pytest

from sensemble import SensembleError
from tests.helpers import labelled, store
from tests.layouts import recordings, write_recordings

PEOPLE = np.repeat([1, 2, 3], 6)
BY_PERSON = [0] * 6 + [1] * 6 + [2] * 6


@pytest.mark.parametrize(
    ("column", "population"),
    [
        *((name, "new people") for name in ["subj", "PID", "performerNo", "Wearer Name"]),
        *((name, "new people") for name in ["athlete-number", "Subject No.", "id_user"]),
        ("sessionId", "new sessions from the same people"),
        ("rec_no", "new recordings from the same people"),
    ],
)
def test_usual_names_group_the_folds(tmp_path, column, population):
    data = store(tmp_path, labelled([0, 1] * 9, **{column: PEOPLE}))
    assert (data.fold_of.tolist(), data.population) == (BY_PERSON, population)


def test_every_format_finds_them(ws, tmp_path):
    table = recordings()
    index = write_recordings(tmp_path, table).rename(columns={"subject": "subj"})
    index.to_csv(tmp_path / "index.csv", index=False)
    X = np.random.default_rng(0).normal(size=(24, 2, 5))
    arrays = {"X": X, "y": index["label"].tolist(), "subj": index["subj"].tolist()}
    np.savez(tmp_path / "all.npz", **arrays)
    for number in range(6):
        np.savez(tmp_path / f"{number}.npz", X=X[number::6], y=[0, 1] * 2, subj=number)
    formats = {
        "long": table.rename(columns={"subject": "subj"}),
        "labels": index.drop(columns="file"),
        "index": tmp_path / "index.csv",
        "arrays": arrays,
        "npz": tmp_path / "all.npz",
        "a file each": sorted(tmp_path.glob("?.npz")),
    }
    for name, given in formats.items():
        data = ws.add_data(name, given)
        assert (data.group_column, len(data.subject_names)) == ("subj", 6), name
        assert data.population == "new people"


def test_people_come_before_sessions_unless_there_is_only_one(tmp_path):
    sessions = np.arange(18) // 2
    data = store(tmp_path / "a", labelled([0, 1] * 9, session=sessions, wearer=PEOPLE))
    assert (data.group_column, data.unused_groups) == ("wearer", [])
    data = store(tmp_path / "b", labelled([0, 1] * 9, session=sessions, wearer=["me"] * 18))
    assert data.group_column == "session"


def test_a_subject_is_one_person_in_any_spelling(ws):
    subjects = ["s1"] * 3 + ["S1", "s01", "S-001"] + ["s2"] * 6 + ["s3"] * 6
    test = {"id": ["new"], "subject": ["S02"]}
    data = ws.add_data("d", {"label": [0, 1] * 9, "subject": subjects}, test=test)
    assert (data.subject_names, data.fold_of.tolist()) == (["s1", "s2", "s3"], BY_PERSON)
    assert data.notes[-1] == "Subjects in both the training and the test clips: s2."


@pytest.mark.parametrize("values", [range(18), PEOPLE + 0.25, ["yes"] * 9 + ["no"] * 9])
def test_ids_measurements_and_flags_are_no_groups(tmp_path, values):
    assert store(tmp_path, labelled([0, 1] * 9, pid=values)).group_column is None


@pytest.mark.parametrize("scale", [None, 5])
def test_a_signal_with_the_name_of_a_group_stays_a_channel(ws, scale):
    table = recordings().drop(columns="subject")
    signal = np.random.default_rng(0).normal(size=len(table))
    data = ws.add_data("d", table.assign(pid=(signal * scale).round() if scale else signal))
    assert [sensor.name for sensor in data.clips.sensors] == ["acc", "pid"]
    assert (len(data), data.group_column) == (24, None)


def test_unused_groups_are_named_and_none_asks_for_no_groups(tmp_path):
    source = labelled([0, 1] * 9, who=PEOPLE, code=[5, 6] * 9, height=PEOPLE + 0.5, n=range(18))
    assert store(tmp_path / "a", source).unused_groups == ["who"]
    assert store(tmp_path / "b", source, group="who").population == "new values of 'who'"
    data = store(tmp_path / "c", labelled([0, 1] * 9, subject=PEOPLE), group="none")
    assert (len(data.folds), data.group_column, data.unused_groups) == (5, None, ["subject"])


def test_one_fold_a_subject_takes_neither_recordings_nor_sessions(ws):
    table = recordings().rename(columns={"subject": "session"})
    for options in ({}, {"window": 8}):
        with pytest.raises(SensembleError, match=r"needs subjects.*group= \(session"):
            ws.add_data("d", table, folds="subject", **options)
    assert len(ws.add_data("d", table, folds="subject", group="session").folds) == 6


def test_continuous_recordings_are_told_apart_by_any_name_for_people(ws):
    table = recordings().drop(columns=["sequence_id", "frame", "orientation"])
    data = ws.add_data("d", table.rename(columns={"subject": "athlete"}), window=10)
    assert (data.population, data.ids[0]) == ("new people", "r-s0@0")


def test_one_mistyped_subject_does_not_cost_the_grouping(ws):
    table = recordings().rename(columns={"subject": "subj"})
    table.loc[3, "subj"] = "r-s9"
    with pytest.raises(SensembleError, match="clip 'r00' has more than one 'subj'"):
        ws.add_data("d", table)


def test_a_rare_class_does_not_end_the_grouping_by_people(tmp_path):
    labels = pd.Series([0, 1] * 9).mask(np.arange(18) < 2, 2)
    assert store(tmp_path, labelled(labels, subject=PEOPLE)).fold_of.tolist() == BY_PERSON
