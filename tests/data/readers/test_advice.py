"""Each refusal here is met, its advice is followed, and the true clips come out."""

import json

import numpy as np
import pandas as pd
import pytest

from sensemble import SensembleError
from tests.data.readers.saved import AXES, advice, as_csv, assert_holds, clips, save
from tests.helpers import TINY


def bare(file, values):
    np.savetxt(file, values, "%.3f", ",")


def test_labels_in_a_numbered_column(ws, tmp_path):
    truth = clips()
    for subject in {subject for _, subject in truth}:
        parts = [pd.DataFrame(truth[key]).assign(label=key[0]) for key in truth if subject in key]
        pd.concat(parts).to_csv(tmp_path / f"{subject}.log", sep=" ", header=False, index=False)
    with pytest.raises(SensembleError, match=r"mark its frames.*window=") as refusal:
        ws.add_data("d", tmp_path)
    assert_holds(ws.add_data("d", tmp_path, label=advice(refusal.value, "label"), window=24), truth)


def test_files_of_two_kinds(ws, tmp_path):
    truth = save(tmp_path, "{label}/{subject}_imu.txt", bare)
    save(tmp_path, "{label}/{subject}_about.txt", bare, channels=2)
    with pytest.raises(SensembleError, match="belong together with pattern="):
        ws.add_data("d", tmp_path)
    assert_holds(ws.add_data("d", tmp_path, pattern="{label}/{subject}_imu.txt"), truth)


def test_sensors_of_unusual_names(ws, tmp_path):
    truth = clips(channels=4)
    for (label, subject), values in truth.items():
        for name, part in (("knee", values[:, :2]), ("toe", values[:, 2:])):
            (folder := tmp_path / label).mkdir(exist_ok=True)
            pd.DataFrame(part).add_prefix(name).to_csv(folder / f"{subject}_{name}.csv")
    with pytest.raises(SensembleError, match=r"\{sensor\} in pattern="):
        ws.add_data("d", tmp_path)
    assert_holds(ws.add_data("d", tmp_path, pattern="{label}/{subject}_{sensor}.csv"), truth)


def test_a_file_without_the_header_that_the_others_have(ws, tmp_path):
    truth = save(tmp_path, "{label}/{subject}.csv")
    bare(tmp_path / "lift/p02.csv", truth["lift", "p02"])
    with pytest.raises(SensembleError, match="without a header with columns="):
        ws.add_data("d", tmp_path)
    assert_holds(ws.add_data("d", tmp_path, columns=AXES), truth)


def test_a_later_file_without_a_header(ws, tmp_path):
    truth = save(tmp_path / "set", "{label}/{subject}.csv")
    ws.add_data("d", tmp_path / "set")
    ws.train(TINY, name="run")
    bare(file := tmp_path / "new.csv", truth["lift", "p01"])
    with pytest.raises(SensembleError, match="Start it with the first line of a training file"):
        ws.predict("run", file)
    as_csv(file, truth["lift", "p01"])
    assert len(ws.predict("run", file).labels) == 1


def test_sensors_with_a_clock_of_an_unusual_name(ws, tmp_path):
    for sensor, step in (("acc", 1), ("gyro", 2)):

        def write(file, values, step=step):
            rows = pd.DataFrame(values, columns=list("xyz")).assign(zeit=np.arange(24) / 50)
            rows[::step].to_csv(file, index=False)

        save(tmp_path, "{label}_{subject}_" + sensor + ".csv", write)
    pattern = "{label}_p{subject}_{sensor}.csv"
    with pytest.raises(SensembleError, match="Name their time column with time="):
        ws.add_data("d", tmp_path, pattern=pattern)
    data = ws.add_data("d", tmp_path, pattern=pattern, time="zeit", test=tmp_path)
    assert (data.summary()["channels"], data.summary()["rate"]) == (6, 50)


def test_a_missing_frame_is_reported(ws, tmp_path):
    def by_frame(file, values):
        for number, frame in enumerate(values):
            np.save(file.with_name(f"{number}.npy"), frame)

    save(tmp_path, "{label}/{subject}/0.npy", by_frame)
    (tmp_path / "lift/p01/5.npy").unlink()
    data = ws.add_data("d", tmp_path, pattern="{label}/{subject}/{frame}.npy")
    assert "skip numbers, and were put end to end: lift/p01." in " ".join(data.notes)


def test_edge_impulses_samples_with_several_labels(ws, tmp_path):
    truth, files, spans = clips(), [], []
    for subject in sorted({subject for _, subject in truth}):
        values = np.vstack([truth["lift", subject], truth["sit_down", subject]]).tolist()
        payload = {"interval_ms": 16, "sensors": [{"name": a} for a in AXES], "values": values}
        (tmp_path / f"{subject}.json").write_text(json.dumps({"payload": payload}))
        files.append({"path": f"{subject}.json", "label": {"type": "multi-label"}})
        spans += [(subject, 0, 24, "lift"), (subject, 24, 48, "sit_down")]
    (tmp_path / "info.labels").write_text(json.dumps({"files": files}))
    with pytest.raises(SensembleError, match="recording,start,end,label in a file for spans="):
        ws.add_data("d", tmp_path)
    listed = pd.DataFrame(spans, columns=["recording", "start", "end", "label"])
    assert_holds(ws.add_data("d", tmp_path, spans=listed), truth)
