"""Clip numbers that start again, and files to predict whose clips have another name."""

import numpy as np
import pandas as pd
import pytest

from sensemble import SensembleError
from sensemble.data import readers
from sensemble.data.readers import Reading
from tests.helpers import contents
from tests.layouts import recordings


def clips_of(source):
    return sorted(clip["acc"].tolist() for clip in source.clips())


def restarting(column):
    """The usual recordings, numbered from 0 for each value of `column`."""
    table = recordings()
    numbers = table.groupby(column)["sequence_id"].transform(lambda ids: pd.factorize(ids)[0])
    return table.assign(sequence_id=numbers)


ARRANGEMENTS = {
    "as recorded": lambda table: table,
    "shuffled": lambda table: table.sample(frac=1, random_state=0),
    "no clock": lambda table: table.drop(columns="frame"),
    "one clock": lambda table: table.assign(frame=range(len(table))),
    "by id": lambda table: table.sort_values("sequence_id", kind="stable").drop(columns="frame"),
}


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
@pytest.mark.parametrize("name", ["subject", "subj", "session"])
def test_clip_numbers_may_start_again_for_each_subject(name, arrangement):
    table = ARRANGEMENTS[arrangement](restarting("subject")).rename(columns={"subject": name})
    source = readers.read(table)
    assert clips_of(source) == clips_of(readers.read(recordings()))
    assert source.columns[name][source.ids.index("r-s2/3")] == "r-s2"


def test_test_files_and_files_to_predict_are_told_apart_likewise(ws):
    table = restarting("subject").drop(columns=["frame", "orientation"])
    table = table.rename(columns={"subject": "who"})
    with pytest.raises(SensembleError, match=r"come back with another 'who'.*group="):
        ws.add_data("d", table)
    data = ws.add_data("d", table, test=table, group="who")
    like = Reading.like(data.layout())
    assert len(data) == 24
    assert data.ids.tolist() == data.test.ids.tolist() == readers.read_held_out(table, like).ids
    with pytest.raises(SensembleError, match="lacks the 'who' that told the training clips apart"):
        readers.read_held_out(table.drop(columns="who"), like)


def test_numbers_may_start_again_for_each_label_which_no_test_id_then_tells(ws):
    table = restarting(["subject", "label"])
    data = ws.add_data("d", table, test=table)
    assert (len(data), len(data.test), data.ids[0]) == (24, 24, "r-s0/clap/0")
    assert not any(b"clap" in content for content in contents(data.folder / "test").values())


def test_recordings_that_hold_numbered_clips_stay_their_group(ws):
    table = restarting("subject").rename(columns={"subject": "recording", "sequence_id": "id"})
    data = ws.add_data("d", table)
    assert (len(data), data.population) == (24, "new recordings from the same people")


def test_ids_of_arrays_may_start_again_too():
    clips = {"X": np.ones((4, 1, 3)), "id": [1, 2, 1, 2], "pid": list("aabb")}
    assert readers.read(clips).ids == ["a/1", "a/2", "b/1", "b/2"]


@pytest.fixture
def like(ws):
    table = recordings()
    return Reading.like(ws.add_data("d", table.assign(stage=table["frame"] // 5)).layout())


@pytest.fixture
def unnamed():
    return recordings().drop(columns=["frame", "label", "subject", "orientation"])


@pytest.mark.parametrize("name", ["trial", "Take No", "clipNumber"])
def test_clips_to_predict_are_found_under_other_usual_names(like, unnamed, name):
    table = unnamed.rename(columns={"sequence_id": name}).assign(id=range(len(unnamed)))
    source = readers.read_held_out(table, like)
    assert source.ids == [f"r{number:02}" for number in range(24)]


def test_a_table_that_may_be_several_clips_is_not_predicted_as_one(like, unnamed, tmp_path):
    with pytest.raises(SensembleError, match=r"its 'thing' has 24 values.*id="):
        readers.read_held_out(unnamed.rename(columns={"sequence_id": "thing"}), like)
    restarting = unnamed.drop(columns="sequence_id").assign(t=recordings()["frame"])
    assert len(readers.read_held_out(restarting, like).ids) == 24
    unnamed.to_csv(tmp_path / "all.csv", index=False)
    assert len(readers.read_held_out(tmp_path, like).ids) == 24


def test_one_recording_is_still_one_clip(like):
    table = recordings(1).drop(columns="sequence_id")
    frame = table["frame"]
    table = table.assign(stage=frame // 5, trial=7, battery=99 - frame // 15, button=frame // 4 % 2)
    assert len(readers.read_held_out(table, like).ids) == 1


def test_a_model_of_arrays_takes_a_table_of_ids_and_no_table_of_frames(ws):
    X = np.random.default_rng(0).normal(size=(10, 3, 5))
    like, table = Reading.like(ws.add_data("d", (X, [0, 1] * 5)).layout()), recordings()
    wrist = table.assign(sequence_counter=table["frame"], rot_w=1)
    for frames in (table, wrist, table[["acc_x", "acc_y", "acc_z"]]):
        with pytest.raises(SensembleError, match=r"an array X of 3 channels.*clips × 3 × frames"):
            readers.read_held_out(frames, like)
    assert readers.read_held_out({"id": [4, 2], "height": [1.7, 1.8]}, like).ids == ["4", "2"]
