"""Child datasets: corrected labels and added clips, on the parent's folds."""

import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensemble import SensembleError, Workspace
from sensemble.data.folds.fold import GAP
from tests.layouts import recordings, wrist_table, write_recordings

OLD, MORE = recordings(), recordings(12, 5, "n")
ACC = ["acc_x", "acc_y", "acc_z"]


@pytest.fixture
def v1(ws):
    return ws.add_data("v1", OLD, test=recordings(4, 1, "t"), folds=3, metric="macro_f1")


def folds(data):
    return dict(zip(data.ids.tolist(), data.fold_of.tolist(), strict=True))


def relabelled(table, clip, label):
    return table.assign(label=table["label"].mask(table["sequence_id"] == clip, label))


def test_new_clips_and_the_whole_updated_file_make_the_same_child(ws, v1):
    child = ws.add_data("v2", MORE, parent="v1", labels={"r00": "WAVE"})
    whole = pd.concat([MORE, relabelled(OLD, "r00", "wave")])
    same = ws.add_data("whole", whole, parent=v1)
    assert same.identity == child.identity
    assert same.ids.tolist() == whole["sequence_id"].unique().tolist()
    assert folds(v1).items() < folds(child).items()
    assert child.summary()["changes"] == {"added": 12, "relabelled": {"r00": ["clap", "wave"]}}
    assert np.bincount(child.fold_of).tolist() == [12, 12, 12]
    assert ws.add_data("v2", MORE, parent="v1", labels={"r00": "wave"}).identity == child.identity


def test_a_child_inherits_and_stands_alone(ws, v1):
    ws.add_data("v2", labels=v1.to_frame().assign(label=v1.y[::-1]), parent="v1")
    expected, test = v1.to_numpy(), v1.test.fingerprint
    shutil.rmtree(v1.folder)
    child = ws.data("v2")
    assert (child.parent, child.metric.name, child.group_column) == ("v1", "macro_f1", "subject")
    assert child.is_intact()
    assert child.test.fingerprint == test
    assert np.array_equal(child.to_numpy(), expected)
    assert child.y.tolist() == v1.y[::-1].tolist()


def test_a_renumbered_rounded_file_in_other_units_is_recognised(ws, v1):
    whole = pd.concat([MORE, OLD])
    whole["sequence_id"] = [f"r{number:02}" for number in pd.factorize(whole["sequence_id"])[0]]
    whole[ACC] = (whole[ACC] / 9.80665).round(3)
    child = ws.add_data("v2", whole, parent=v1)
    assert (len(child), child.ids[0]) == (36, "v2/r00")
    assert folds(v1).items() < folds(child).items()
    assert np.allclose(child.to_list()[0].T, MORE[ACC][:20], atol=0.01)


def test_adding_the_test_clips_is_reported_even_if_they_were_rounded(ws, v1):
    child = ws.add_data("v2", recordings(4, 1, "t").round(2), parent=v1)
    assert "Test clips that are also training clips: t00, t01, t02, t03." in child.notes


def test_reused_ids_are_new_clips_and_subjects_keep_their_fold_however_spelled(ws, v1):
    again = recordings(seed=7)
    child = ws.add_data("v2", again.assign(subject=again["subject"].str.upper()), parent=v1)
    assert child.fold_of.tolist() == 2 * v1.fold_of.tolist()
    assert child.subject_names == v1.subject_names


def test_arrays_without_ids_are_told_apart_by_their_values(ws):
    X, y = np.random.default_rng(0).normal(size=(30, 2, 16)), np.arange(30) % 2
    v1 = ws.add_data("v1", ((X[:20] * 30).astype(np.int8), y[:20]), folds=2)
    child = ws.add_data("more", (X[20:] * 30, 1 - y[20:]), parent=v1)
    assert child.ids.tolist() == list(map(str, range(30)))
    assert child.labels.tolist() == [*y[:20], *(1 - y[20:])]
    assert np.allclose(child.to_numpy()[20:], X[20:] * 30)
    whole = ws.add_data("whole", (child.to_numpy()[::-1], child.y[::-1]), parent=v1)
    assert (len(whole), whole.facts["changes"]["relabelled"]) == (30, {})
    assert folds(v1).items() < folds(whole).items()


@given(
    old=st.lists(st.integers(0, 5), min_size=8, max_size=14).filter(lambda s: len(set(s)) > 2),
    new=st.lists(st.tuples(st.integers(0, 9), st.integers(-8, 3)), min_size=1, max_size=8),
    is_grouped=st.booleans(),
)
def test_old_clips_keep_their_folds_and_nothing_spans_two(tmp_path_factory, old, new, is_grouped):
    """A new clip is fresh, or a copy of an old one, or starts inside one. Some are rounded."""
    ws, rng = Workspace(tmp_path_factory.mktemp("ws")), np.random.default_rng(0)
    X, fresh = rng.normal(size=(len(old), 2, 40)), rng.normal(size=(len(new), 2, 40))
    for row, (_, origin) in enumerate(new):
        if origin >= 0:
            shifted = np.hstack([X[origin, :, 10:], fresh[row, :, :10]])
            fresh[row] = (shifted if row % 2 else X[origin]).round(2 if row % 4 < 2 else 20)
    first = {"X": X, "y": np.arange(len(old)) % 2, "subject": old}
    v1 = ws.add_data("v1", first, folds=3, group=None if is_grouped else "none")
    more = {"X": fresh, "y": np.arange(len(new)) % 2, "subject": [who for who, _ in new]}
    child = ws.add_data("v2", more, parent=v1, insist=True)
    assert child.fold_of[: len(old)].tolist() == v1.fold_of.tolist()
    assert child.folds_keep_groups_apart or not v1.folds_keep_groups_apart
    for fold, (_, origin) in zip(child.fold_of[len(old) :], new, strict=True):
        assert fold >= 0 if origin < 0 else fold in (v1.fold_of[origin], GAP)
        assert fold != GAP or v1.group_column


def test_windows_that_lengthen_a_recording_share_no_frame_with_another_fold(ws):
    signal = np.random.default_rng(0).normal(size=240)
    table = pd.DataFrame({"emg": signal, "label": np.arange(240) // 50 % 2})
    v1 = ws.add_data("v1", table[:200], window=8, stride=4, folds=2)
    table.loc[200:, "label"] = 1
    child = ws.add_data("v2", table, parent=v1)
    assert folds(v1).items() < folds(child).items()
    starts = np.array([int(clip.partition("@")[2]) for clip in child.ids])
    first, second = (starts[fold.valid] for fold in child.folds)
    assert np.abs(first[:, None] - second).min() >= 8
    assert (child.fold_of[starts >= 200] >= 0).all()


def test_a_folder_is_read_with_the_parents_pattern_and_without_its_test_clips(ws, tmp_path):
    def place(name, label):
        return f"{name}_{label}.csv"

    for folder, table in {"a": OLD, "b/train": MORE, "b/test": recordings(4, 1, "t")}.items():
        write_recordings(tmp_path / folder, table, place)
    v1 = ws.add_data("v1", tmp_path / "a", pattern="{take}_{label}.csv")
    child = ws.add_data("v2", tmp_path / "b", parent=v1)
    assert (len(child), child.ids[-1], child.y[-1]) == (36, "n11_wave", "wave")
    assert sum(file["count"] for file in child.files) == 36


def test_annotations_and_class_groups_carry_over(ws):
    v1 = ws.add_data("v1", wrist_table())
    more = wrist_table(["SUBJ_9"], 2, "NEW")[::-1]
    child = ws.add_data("v2", more, parent=v1)
    phases = child.clips.annotations["phase"]
    last = more[more["sequence_id"] == child.ids[-1]].sort_values("sequence_counter")
    assert np.take(phases.values, phases.codes[-len(last) :]).tolist() == last["phase"].tolist()
    assert (child.class_groups, child.metric.name) == (v1.class_groups, "grouped_f1")


def test_a_table_of_labels_grows_by_id_and_by_its_own_folds(ws):
    table = pd.DataFrame({"id": list("abcdef"), "label": list("xyxyxy"), "k": [1, 1, 2, 2, -1, 2]})
    v1 = ws.add_data("v1", table[:4], fold_column="k")
    child = ws.add_data("v2", table.assign(label=list("yyxyxy"), k=[1, 1, 2, 2, 2, 2]), parent=v1)
    assert (child.fold_of.tolist(), child.y[0]) == ([0, 0, 1, 1, 1, 1], "y")
    with pytest.raises(SensembleError, match="neither ids nor sensors"):
        ws.add_data("v3", table[["label"]], parent=v1)


def test_corrections_survive_a_spreadsheet(ws, tmp_path):
    ids, labels = ["007", "010", "=1+1", "b", "c"], ["01", "02", "01", "02", "01"]
    v1 = ws.add_data("v1", {"id": ids, "label": labels}, folds=2)
    text = "ID;Label;suggested;New label\r\n7;2;2;\r\n10;2;1;\r\n'=1+1;1;2;2\r\n;;;\r\n"
    (file := tmp_path / "fixed.csv").write_text(text, encoding="utf-8-sig")
    child = ws.add_data("v2", parent=v1, labels=file)
    assert child.y.tolist() == ["02", "02", "02", "02", "01"]
    assert [entry["role"] for entry in child.files] == ["labels"]


EDITED = OLD.assign(acc_x=OLD["acc_x"].mask(OLD["frame"] == 3, 0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give the clips"),
        ({"labels": {"r99": "wave"}}, "no training clip has: 'r99'"),
        ({"labels": {"r00": "wvae"}}, "Did you mean 'wave'"),
        ({"labels": {"r00": "clap"}}, "changes no label"),
        ({"labels": {"r00": ""}}, "has no 'label'"),
        ({"labels": {"clip": ["r00"], "is": ["wave"]}}, "need 'id' and 'label'"),
        ({"labels": {"id": ["r00"] * 2, "label": ["wave", "x"]}, "exact_labels": True}, "to both"),
        ({"path": {"id": ["r00"], "label": ["wave"]}}, "give it with labels="),
        ({"path": OLD}, "no new clip"),
        ({"path": EDITED}, "has other values"),
        ({"path": pd.concat([EDITED[:20], OLD[20:]])}, "other values than 'v1' for the clips r00"),
        ({"path": OLD.assign(subject="x" + OLD["subject"])}, "Old clips keep their folds"),
        ({"path": MORE.drop(columns="subject")}, "has no 'subject'"),
        ({"path": MORE.drop(columns="label")}, "has no labels"),
        ({"path": relabelled(MORE, "n00", "waev")}, "Did you mean 'wave'"),
        ({"path": MORE, "folds": 4}, "Leave out folds="),
        ({"labels": {"r00": "wave"}, "parent": None}, "Name it with parent="),
    ],
)
def test_unclear_input_is_refused_with_its_cause(ws, v1, options, message):
    with pytest.raises(SensembleError, match=message):
        ws.add_data("v2", **{"parent": v1, **options})
    assert ws.datasets() == ["v1"]


def test_new_classes_are_accepted_and_reported(ws, v1):
    more = relabelled(MORE, "n00", "point")
    child = ws.add_data("v2", more, parent=v1, labels={"r00": "waves"}, exact_labels=True)
    assert "Classes that 'v1' lacks: point, waves." in child.notes


def test_a_file_that_never_had_a_correction_does_not_undo_it(ws, v1):
    ws.add_data("v2", labels={"r00": "wave"}, parent=v1)
    ws.add_data("v3", labels={"r02": "wave" if v1.y[2] != "wave" else "clap"}, parent="v2")
    child = ws.add_data("v4", pd.concat([OLD, MORE]), parent="v3")
    assert (child.y[0], child.summary()["changes"]["relabelled"]) == ("wave", {})
    assert "Kept 2 corrected labels" in " ".join(child.notes)
    undone = ws.add_data("v5", labels={"r00": "clap"}, parent=child)
    assert (undone.y[0], "undoes the earlier" in " ".join(undone.notes)) == ("clap", True)


def test_a_parent_that_was_removed_is_not_mistaken_for_a_namesake(ws, v1):
    ws.add_data("v2", MORE, parent=v1)
    assert ws.list_data()[1]["parent"] == "v1"
    ws.rm_data("v1")
    ws.add_data("v1", MORE, folds=2)
    assert ws.list_data()[1]["parent"] == "v1 (removed)"
