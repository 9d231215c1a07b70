"""Arrays on other axes, one row a clip, tables without a header, and sktime's frames."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from sensemble import SensembleError
from tests.data.readers.saved import AXES, advice, assert_holds, clips, save
from tests.helpers import TINY

TRUTH = clips()
X = np.stack(list(TRUTH.values()))  # (clips, frames, channels)
Y, SUBJECT = map(np.array, zip(*TRUTH, strict=True))


@pytest.mark.parametrize("channels", [3, 200])
def test_channels_last_is_refused_until_it_is_stated_and_then_kept(ws, tmp_path, channels):
    truth = clips(channels=channels)
    np.savez(file := tmp_path / "d.npz", X=(last := np.stack(list(truth.values()))), y=Y)
    for given in (file, (last, Y)):
        with pytest.raises(SensembleError, match=r"channels_last=True.*channels_first=True"):
            ws.add_data("d", given)
        assert_holds(ws.add_data("d", given, channels_last=True, dry_run=True), truth)
    assert ws.add_data("d", file, channels_first=True, dry_run=True).clips.lengths[0] == channels
    assert_holds(ws.add_data("d", (last.swapaxes(1, 2), Y), dry_run=True), truth)
    ws.add_data("d", file, channels_last=True)
    ws.train(TINY, name="run")
    assert ws.predict("run", file).labels.tolist() == ws.predict("run", last).labels.tolist()


def test_recordings_with_time_last_are_refused_until_that_is_stated(ws, tmp_path):
    truth = save(tmp_path, "{label}/{subject}.npy", lambda file, values: np.save(file, values.T))
    with pytest.raises(SensembleError, match="channels_first=True"):
        ws.add_data("d", tmp_path)
    assert_holds(ws.add_data("d", tmp_path, channels_first=True), truth)


def test_two_axes_are_one_channel_and_one_hot_labels_are_classes(ws, tmp_path):
    truth = {key: values[:, :1] for key, values in TRUTH.items()}
    assert_holds(ws.add_data("named", (X[..., 0], pd.get_dummies(Y))), truth)
    np.savez(tmp_path / "d.npz", X=X[..., 0], y=np.eye(2)[np.arange(10) // 5])
    assert ws.add_data("d", tmp_path / "d.npz").y.tolist() == ["0"] * 5 + ["1"] * 5


def test_arrays_may_lie_in_a_mat_file_or_in_files_of_their_own(ws, tmp_path):
    first = X.swapaxes(1, 2)
    savemat(tmp_path / "d.mat", {"data": first, "labels": Y.astype(object), "subject": SUBJECT})
    assert_holds(ws.add_data("mat", tmp_path / "d.mat"), TRUTH)
    for folder in ("npy", "text/train/signals"):
        (tmp_path / folder).mkdir(parents=True)
    for name, values in {"X_train": first, "y_train": Y, "X_test": first[:3]}.items():
        np.save(tmp_path / "npy" / name, values)
    assert_holds(data := ws.add_data("npy", tmp_path / "npy"), TRUTH)
    assert len(data.test) == 3

    train = tmp_path / "text/train"
    for name, values in zip(AXES, X.transpose(2, 0, 1), strict=True):
        np.savetxt(train / f"signals/{name}_train.txt", values)
    np.savetxt(train / "X_train.txt", X.mean(axis=1))
    for name, values in {"y": Y, "subject": SUBJECT}.items():
        np.savetxt(train / f"{name}_train.txt", values, "%s")
    assert_holds(data := ws.add_data("text", tmp_path / "text"), TRUTH)
    assert (data.group_column, data.clips.sensors[0].kind) == ("subject", "vector")
    assert "X_train.txt" in data.notes[0]


def test_sktimes_frames(ws):
    index = pd.MultiIndex.from_product([range(10), range(24)], names=["instances", "timepoints"])
    long = pd.DataFrame(X.reshape(-1, 3), index, list("uvw"))
    nested = pd.DataFrame(
        [[pd.Series(channel) for channel in clip.T] for clip in X], columns=list("xyz")
    )
    for name, frame in {"long": long, "nested": nested}.items():
        assert_holds(ws.add_data(name, (frame, Y), test=frame), TRUTH)


def test_one_row_a_clip_with_or_without_a_header(ws, tmp_path):
    wide = pd.DataFrame(X.reshape(10, -1), columns=[f"{a}{n}" for n in range(24) for a in AXES])
    wide.insert(0, "label", Y)
    assert_holds(ws.add_data("named", wide.iloc[:, ::-1], dry_run=True), TRUTH)
    wide.to_csv(file := tmp_path / "bare.csv", index=False, header=False)
    with pytest.raises(SensembleError, match=r"no header.*columns='label,x,y'"):
        ws.add_data("d", file)
    assert_holds(ws.add_data("d", file, columns=["label", *AXES]), TRUTH)
    ws.train(TINY, name="run")
    wide.drop(columns="label").to_csv(tmp_path / "new.csv", index=False, header=False)
    unlabelled = ws.predict("run", tmp_path / "new.csv").predictions.probabilities
    np.testing.assert_array_equal(unlabelled, ws.predict("run", file).predictions.probabilities)


def test_numbered_channels_of_a_recording_are_not_taken_for_frames(ws, tmp_path):
    frames = np.vstack([clips(240, 8)[label, "p01"] for label in ("lift", "sit_down")])
    rows = pd.DataFrame(frames).add_prefix("emg").assign(label=np.repeat([3, 4], 240))
    assert "window=" in ws.add_data("labels", rows).notes[0]
    expected = ws.add_data("cut", rows, window=24)
    assert (len(expected), expected.summary()["channels"]) == (20, 8)
    np.savetxt(file := tmp_path / "log.txt", rows)
    with pytest.raises(SensembleError) as refusal:
        ws.add_data("bare", file)
    data = ws.add_data("bare", file, label=advice(refusal.value, "label"), window=24)
    assert (data.clips.digests, data.classes) == (expected.clips.digests, ("3", "4"))


def test_a_clock_and_a_label_among_numbered_columns_are_no_channels(ws, tmp_path):
    def write(file, values):
        np.savetxt(file, np.c_[np.arange(24) / 50, values, np.full(24, len(file.parent.name))])

    truth = save(tmp_path, "{label}/{subject}.txt", write)
    assert_holds(ws.add_data("d", tmp_path), truth)
    with pytest.raises(SensembleError, match="has 5 columns, and columns= names 3"):
        ws.add_data("named", tmp_path, columns=AXES)
    assert ws.add_data("named", tmp_path, columns=["time", *AXES, "code"]).summary()["rate"] == 50


def test_one_line_of_numbers_is_read_once_its_frame_is_named(ws, tmp_path):
    truth = save(
        tmp_path, "{label}/{subject}.txt", lambda file, values: np.savetxt(file, [values.ravel()])
    )
    with pytest.raises(SensembleError, match="one line of 72 numbers") as refusal:
        ws.add_data("d", tmp_path)
    assert_holds(ws.add_data("d", tmp_path, columns=advice(refusal.value, "columns")), truth)


def test_a_flaw_in_a_wide_table_is_named(ws):
    wide = pd.DataFrame(X.reshape(10, -1), columns=[f"{a}{n}" for n in range(24) for a in AXES])
    wide = wide.assign(label=Y)
    with pytest.raises(SensembleError, match="24 columns for 'acc_x', and 23 for 'acc_z'"):
        ws.add_data("d", wide.drop(columns="acc_z23"))
    with pytest.raises(SensembleError, match="'ERR' in the numeric column 'acc_x0'"):
        ws.add_data("d", wide.assign(acc_x0=["ERR", *X[1:, 0, 0]]))
