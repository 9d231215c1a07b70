"""Folders of recordings, several paths, objects in memory, and windows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensemble import SensembleError
from sensemble.data import readers
from sensemble.data.readers import Reading
from sensemble.data.windows import Windowing
from tests.helpers import TINY, contents
from tests.layouts import recordings, write_recordings

AXES = ["acc_x", "acc_y", "acc_z"]


def by_id(source):
    clips = (np.concatenate(list(clip.values()), axis=1).tolist() for clip in source.clips())
    return dict(zip(source.ids, zip(source.labels, clips, strict=True), strict=True))


def test_class_folders_and_an_index_read_as_the_long_table(ws, tmp_path):
    table, folder = recordings(), tmp_path / "my recordings"
    index = write_recordings(folder, table)
    (folder / "README.txt").write_text("Recorded in May.")
    (folder / "wave" / "._r01.csv").write_bytes(b"\0\5")
    file = folder / "wave" / "r03.csv"
    pd.read_csv(file).iloc[::-1, ::-1].rename(columns=str.upper).to_csv(
        file, sep=";", decimal=",", index=False
    )
    assert by_id(readers.read(folder)) == by_id(readers.read(table))

    expected = ws.add_data("long", table).identity
    index.to_csv(folder / "index.csv", index=False)
    assert ws.add_data("folder", folder).identity == expected
    index.assign(file=index["file"].str.partition("/")[2]).to_csv(folder / "index.csv", index=False)
    assert ws.add_data("index", folder / "index.csv").identity == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="acc_z"), r"r03\.csv lacks the columns acc_z"),
        (lambda table: table.assign(gyro=1), r"r00\.csv lacks the columns gyro"),
        (lambda table: table.assign(label="clap"), r"r03\.csv is filed as 'wave'"),
        (
            lambda table: table.replace({"frame": {4: 3}}),
            r"r03\.csv: clip 'r03' has 'frame' 3 twice \(data row 5",
        ),
        (
            lambda table: table.astype(str).replace({"acc_x": {str(table["acc_x"][2]): "ERR"}}),
            r"r03\.csv.*'ERR'.*data row 3\)",
        ),
    ],
)
def test_a_fault_is_named_with_its_own_file(ws, tmp_path, change, message):
    write_recordings(tmp_path, recordings())
    file = tmp_path / "wave" / "r03.csv"
    change(pd.read_csv(file)).to_csv(file, index=False)
    with pytest.raises(SensembleError, match=message):
        ws.add_data("bad", tmp_path)
    assert ws.datasets() == []


def test_class_folders_of_test_clips_tell_the_workspace_nothing(ws, tmp_path):
    for split in ("train", "test"):
        write_recordings(
            tmp_path / split, recordings(), lambda name, label: f"{label}/{int(name[1:]) // 2}.csv"
        )
    data = ws.add_data("both", tmp_path)
    assert (data.ids[0], len(data.test)) == ("clap/0", 24)
    assert not any(b"clap" in content for content in contents(data.folder / "test").values())


def test_several_paths_make_one_dataset(ws, tmp_path):
    table, paths = recordings(), [tmp_path / "a.csv", tmp_path / "b.parquet"]
    table[table["sequence_id"] < "r10"].to_csv(paths[0], index=False)
    table[table["sequence_id"] >= "r10"].iloc[:, ::-1].to_parquet(paths[1])
    assert ws.add_data("two", paths[::-1]).identity == ws.add_data("one", table).identity

    recordings(seed=1).to_parquet(paths[1])
    assert readers.read(paths).ids[9:11] == ["a/r09", "b/r00"]
    with pytest.raises(SensembleError, match="is named twice"):
        readers.read([paths[0], paths[0]])
    for name in "cd":
        np.savez(tmp_path / name, X=np.ones((2, 1, 3)), y=[name] * 2)
    joined = readers.read([tmp_path / "c.npz", tmp_path / "d.npz"])
    assert (joined.ids, joined.labels) == (["c/0", "c/1", "d/0", "d/1"], list("ccdd"))


def test_objects_in_memory_read_as_their_files(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(6, 2, 5)), [0, 1] * 3
    X[0, :, 3:] = np.nan
    np.savez(tmp_path / "a.npz", X=X, y=y)
    expected = by_id(readers.read(tmp_path / "a.npz"))
    for given_as in (
        (X, y),
        [X, np.array(y)[:, None]],
        {"X": X, "y": pd.Series(y, index=range(9, 15))},
        ([X[0, :, :3], *X[1:]], np.array(y)),
    ):
        clips = by_id(readers.read(given_as))
        assert clips.keys() == expected.keys()
        for name, (label, values) in clips.items():
            assert label == expected[name][0]
            np.testing.assert_allclose(values, expected[name][1], rtol=1e-6)

    table = recordings()
    names, frames = zip(*table.groupby("sequence_id"), strict=True)
    for given_as in (
        table.set_index(["sequence_id", "frame"]),
        table.to_dict("records"),
        {"X": frames, "id": names},
    ):
        assert by_id(readers.read(given_as)) == by_id(readers.read(table))
    with pytest.raises(SensembleError, match="6 in 'X', 5 in 'y'"):
        readers.read((X, y[:5]))


@given(
    labels=st.lists(
        st.lists(st.sampled_from(["a", "a", "a", "b", ""]), min_size=1, max_size=12),
        min_size=1,
        max_size=3,
    ),
    size=st.integers(2, 4),
    stride=st.integers(1, 5),
)
def test_windows_are_those_of_the_obvious_loop(labels, size, stride):
    labels, windowing = [["a"] * 5, *labels], Windowing(size, stride)
    rows = [
        (f"r{number}", at, label)
        for number, frame_labels in enumerate(labels)
        for at, label in enumerate(frame_labels)
    ]
    table = pd.DataFrame(rows, columns=["recording", "frame", "label"])
    table[AXES] = np.random.default_rng(0).random((len(table), 3), dtype=np.float32)
    every, pure = {}, {}
    for name, recording in table.groupby("recording"):
        for start in range(0, max(len(recording) - size, 0) + 1, stride):
            window = recording[start : start + size]
            label = window["label"].iloc[0] if window["label"].nunique() == 1 else ""
            every[f"{name}@{start}"] = label, window[AXES].to_numpy().tolist()
            if label and len(window) == size:
                pure[f"{name}@{start}"] = every[f"{name}@{start}"]
    whole = readers.read(table, Reading(windowing=windowing))
    assert by_id(windowing.for_training(whole)) == pure
    assert by_id(windowing.for_predicting(whole)) == every


def test_a_recording_stays_in_one_fold_and_predict_cuts_likewise(ws, tmp_path):
    table = recordings().drop(columns=["subject", "orientation"])
    table["label"] = np.where(table["frame"] < 10, "clap", "wave")
    data = ws.add_data("cut", table, test=table, window=8, stride=4, folds=3)
    assert data.notes[0] == "Dropped 48 windows of mixed labels."
    assert len(set(zip(data.columns["from_recording"], data.fold_of, strict=True))) == 24
    assert data.population == "new recordings from the same people"

    ws.train(TINY, name="run")
    stored = ws.predict("run").predictions
    table[table["sequence_id"] == "r01"].drop(columns="sequence_id").to_csv(tmp_path / "r01.csv")
    live = ws.predict("run", tmp_path / "r01.csv").predictions
    assert live.ids.tolist() == ["r01@0", "r01@4", "r01@8", "r01@12"]
    np.testing.assert_allclose(live.probabilities, stored.select(live.ids).probabilities, atol=1e-6)
    with pytest.raises(SensembleError, match="is one recording, and too short"):
        ws.add_data("one", tmp_path / "r01.csv", window=10)


def test_without_a_column_of_recordings_each_subject_is_one(ws):
    table = recordings().drop(columns=["sequence_id", "frame", "orientation"])
    data = ws.add_data("cut", table, window=10)
    assert (data.group_column, data.population, data.ids[0]) == ("subject", "new people", "r-s0@0")


def continuous(seed=0):
    table = recordings(seed=seed).drop(columns=["sequence_id", "orientation"])
    return table.assign(frame=table.groupby("subject").cumcount())


def test_a_subject_in_two_files_is_one_person(ws, tmp_path):
    for day in (0, 1):
        continuous(day).assign(group="arm").iloc[:, ::-1].to_csv(
            tmp_path / f"{day}.csv", index=False
        )
    data = ws.add_data("days", sorted(tmp_path.iterdir()), window=10)
    assert (len(set(data.groups)), len(set(data.columns["from_recording"]))) == (6, 12)
    assert data.population == "new people"


def test_what_changes_only_with_the_label_is_no_channel(ws):
    table = continuous()
    code, noise = (table["label"] == "wave") * 1, np.random.default_rng(0).random(len(table))
    table = table.assign(
        col_1=noise, col_2=noise**2, col_3=code, load=code * 5 + 2.5, sample_id=table["frame"]
    )
    data = ws.add_data("cut", table, window=10)
    assert [sensor.channels for sensor in data.clips.sensors] == [tuple(AXES), ("col_1", "col_2")]


def test_two_sessions_of_a_subject_are_not_shuffled_together(ws):
    second = continuous(1)
    both = pd.concat([continuous(), second.assign(frame=second["frame"] + 0.1)])
    data = ws.add_data("cut", both, window=10)
    assert (len(set(data.groups)), len(set(data.columns["from_recording"]))) == (6, 12)


def test_several_folders_are_cut_like_one(ws, tmp_path):
    table = recordings().assign(
        phase=lambda rows: np.where(rows["frame"] < 5, "rest", rows["label"])
    )
    write_recordings(tmp_path / "all", table)
    for label in ("clap", "wave"):
        write_recordings(tmp_path / label, table[table["label"] == label])
    one, two = tmp_path / "all", [tmp_path / "wave", tmp_path / "clap"]
    assert (
        ws.add_data("one", one, window=10).identity == ws.add_data("two", two, window=10).identity
    )


def test_no_way_of_naming_test_files_stores_their_class_folders(ws, tmp_path):
    index = write_recordings(
        tmp_path, recordings(), lambda name, label: f"{label}/{int(name[1:]) // 2}.csv"
    )
    index.to_csv(tmp_path / "list.csv", index=False)
    for name, test in {
        "index": tmp_path / "list.csv",
        "files": sorted(tmp_path.glob("*/*")),
    }.items():
        assert "clap" not in "".join(ws.add_data(name, recordings(), test=test).test.ids)


def test_a_recording_may_be_called_test(ws, tmp_path):
    write_recordings(tmp_path, recordings(3), lambda name, _: f"{name.replace('r01', 'test')}.csv")
    like = Reading.like(ws.add_data("long", recordings()).layout())
    assert readers.read_held_out(tmp_path, like).ids == ["r00", "r02", "test"]


@pytest.mark.parametrize("name", ["time_ms", "frameIdx", "frame_number", "t", "step"])
def test_a_clock_of_a_less_sure_name_orders_the_frames(name):
    shuffled = recordings().rename(columns={"frame": name}).sample(frac=1, random_state=0)
    assert by_id(readers.read(shuffled)) == by_id(readers.read(recordings()))


def test_what_only_sounds_like_a_clock_orders_nothing():
    table = recordings()
    table = table.assign(
        T=np.random.default_rng(0).normal(30, 1, len(table)), step=table.pop("frame") // 9
    )
    assert by_id(readers.read(table)) == by_id(readers.read(recordings()))


def test_midnight_and_marks_of_thousands_are_refused():
    table = recordings()
    clock = pd.to_datetime(table["frame"] - 5, unit="s").dt.strftime("%H:%M:%S")
    with pytest.raises(SensembleError, match="seems to pass midnight before data row"):
        readers.read(table.assign(frame=clock))
    for mark in ",.":
        counts = [f"{count:,}".replace(",", mark) for count in 990 + table["frame"]]
        with pytest.raises(SensembleError, match=f"'acc_z' has '1{mark}001' in data row 12"):
            readers.read(table.assign(acc_z=counts))


def test_folders_of_subjects_do_not_pass_for_classes(ws, tmp_path):
    for (subject, name), clip in recordings().groupby(["subject", "sequence_id"]):
        (tmp_path / subject).mkdir(exist_ok=True)
        clip.rename(columns={"label": "activity"}).to_csv(tmp_path / subject / f"{name}.csv")
    with pytest.raises(SensembleError, match="filed as 'r-s0', but its 'activity' says clap"):
        ws.add_data("wrong", tmp_path)
    assert ws.add_data("right", tmp_path, test=tmp_path, label="activity").classes == (
        "clap",
        "wave",
    )
