"""Two models, of one dataset or two, scored on the same labelled file."""

import numpy as np
import pandas as pd
import pytest

from sensemble import SensembleError
from sensemble.scoring.intervals import paired_difference
from sensemble.scoring.metrics import Accuracy
from tests.helpers import TINY, contents, log
from tests.layouts import recordings

ACC = ["acc_x", "acc_y", "acc_z"]


def with_emg(table, seed):
    return table.assign(emg=np.random.default_rng(seed).normal(size=len(table)).round(3))


OLD, MORE, NEW = (with_emg(recordings(16, seed, name), seed) for seed, name in enumerate("rmt"))
TRUTH = NEW.groupby("sequence_id", as_index=False)[["label", "subject"]].first()
RIGHT = np.eye(2)[np.arange(16) % 2]


@pytest.fixture(scope="module")
def ws(new_workspace):
    """`v1` has one sensor and two classes. `v2` has another sensor, class and metric."""
    ws = new_workspace()
    v1 = ws.add_data("v1", OLD.drop(columns="emg"), test=NEW, folds=2)
    both = pd.concat([OLD, MORE.replace({"label": {"wave": "bow"}})])
    v2 = ws.add_data("v2", both.replace({"clap": "Clap"}), folds=2, metric="macro_f1")
    for data in (v1, v2):
        ws.train(TINY, data, name="net")
        ws.blend(data)
    log(ws, v1, "own/right", RIGHT, test=RIGHT)
    log(ws, v1, "own/half", RIGHT, test=np.vstack([RIGHT[:8], 1 - RIGHT[8:]]))
    return ws


def test_trained_on_clips_are_left_out_whatever_their_ids_units_and_rounding(ws, tmp_path):
    file = pd.concat([NEW, MORE[MORE["sequence_id"] < "m03"], OLD[OLD["sequence_id"] < "r02"]])
    file["sequence_id"] = [f"r{number:02}" for number in pd.factorize(file["sequence_id"])[0]]
    file[ACC] = (file[ACC] / 9.80665).round(3)
    file.to_csv(tmp_path / "week.csv", index=False)
    before = contents(ws.folder.datasets), contents(ws.folder.artifacts)
    result = ws.compare("v1/champion", "v2/net", on=tmp_path / "week.csv")
    assert (result.rows, result.subjects, result.left_out["trained_on"]) == (16, 4, 5)
    assert (result.names, result.metric) == (("v1/blend", "v2/net"), "accuracy")
    alone = [ws.predict("net", NEW, data).labels for data in ("v1", "v2")]
    assert result.scores == tuple((np.char.lower(y) == TRUTH["label"]).mean() for y in alone)
    assert not result.shared_subjects
    assert (contents(ws.folder.datasets), contents(ws.folder.artifacts)) == before


def test_overlaps_missing_labels_new_classes_and_shared_subjects_are_reported(ws):
    cut = OLD[(OLD["sequence_id"] == "r00") & (OLD["frame"] > 3)].round(2)
    file = pd.concat([NEW.replace({"t-s0": "M-S0"}), cut])
    file["label"] = file["sequence_id"].map({"t05": "", "t07": "bow"}).fillna(file["label"])
    result = ws.compare("v2/net", "v1/net", on=file)
    assert result.left_out == {"trained_on": 0, "overlapping": 1, "unlabelled": 1}
    assert result.shared_subjects == ("M-S0",)
    assert "Classes that 'v1/net' lacks count as its errors: bow." in result.notes


@pytest.mark.parametrize(
    "file",
    [TRUTH, NEW, NEW.assign(sequence_id="x" + NEW["sequence_id"]).round(2)[::-1]],
    ids=["labels", "clips", "saved again"],
)
def test_stored_test_predictions_are_compared_by_subject(ws, file):
    result = ws.compare("own/right", "v1/own/half", on=file)
    half, subjects = np.vstack([RIGHT[:8], 1 - RIGHT[8:]]), np.arange(16) // 4
    expected = paired_difference(Accuracy(), np.arange(16) % 2, RIGHT, half, subjects)
    assert (result.scores, result.difference) == ((1, 0.5), expected)


def test_without_sensors_ids_tell_what_was_trained_on(new_workspace):
    ws = new_workspace()
    data = ws.add_data("d", {"id": list("abcd"), "label": [0, 1] * 2}, test=TRUTH, folds=2)
    log(ws, data, "one", RIGHT[:4], test=RIGHT)
    file = {"id": [*TRUTH["sequence_id"], "a"], "label": np.arange(17) % 2}
    result = ws.compare("one", "one", on=file)
    assert (result.scores, result.rows, result.left_out["trained_on"]) == ((1, 1), 16, 1)


def test_without_a_file_the_dataset_that_has_both_names_is_used(ws):
    assert ws.compare("net", "own/half") == ws.analysis("v1").compare("net", "own/half")


@pytest.mark.parametrize(
    ("names", "file", "message"),
    [
        (("net", "v2/net"), NEW, "one of: v1/net, v2/net"),
        (("v1/net", "v2/net"), None, "different datasets"),
        (("v1/net", "v2/nte"), NEW, "Did you mean 'net'"),
        (("v1/net", "own/rihgt"), NEW, "Did you mean 'v1/own/right'"),
        (("v1/net", "v2/net"), MORE, "no clip left .* that 'v2/net' was trained on"),
        (("v1/net", "v2/net"), NEW.drop(columns="label"), "has no labels"),
        (("v1/net", "v2/net"), NEW.assign(label="-1"), "None of the labels"),
        (("v1/net", "own/half"), MORE, "has no models to run"),
        (("v1/net", "v2/net"), TRUTH, "no stored test predictions"),
    ],
)
def test_what_cannot_be_compared_is_refused_with_its_cause(ws, names, file, message):
    with pytest.raises(SensembleError, match=message):
        ws.compare(*names, on=file)


def test_one_subject_of_a_file_is_too_few(ws):
    one_subject = TRUTH.assign(subject="new")
    assert ws.compare("own/right", "v1/own/half", on=one_subject).outcome == "too few subjects"
    assert (
        ws.compare("own/right", "v1/own/half", on=TRUTH.drop(columns="subject")).outcome == "better"
    )
