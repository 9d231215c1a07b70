"""Rates, takes, sensors that are joined on their clocks, and labels from spans."""

import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensemble import SensembleError
from sensemble.core.progress import SensembleWarning
from sensemble.data import readers
from tests.data.readers.saved import AXES, LABELS, advice, assert_holds, clips, save, values_of
from tests.helpers import TINY

START = 1_704_099_600


def table(values, **columns):
    return pd.DataFrame(values, columns=AXES).assign(**columns)


def long_table(name, clock, frames=24):
    return pd.concat(
        table(values, id=label + subject, label=label, **{name: clock(np.arange(frames))})
        for (label, subject), values in clips(frames).items()
    )


@pytest.mark.parametrize(
    ("name", "clock", "rate"),
    [
        ("time", lambda frame: frame / 50, 50),
        ("timestamp", lambda frame: START * 1000 + frame * 20, 50),
        ("timestamp", lambda frame: START * 10**9 + frame * 20_000_000, 50),
        ("time (us)", lambda frame: frame * 500, 2000),
        ("time_ms", lambda frame: (frame + frame // 9) * 20, 50),
        ("time", lambda frame: pd.to_datetime(START + frame / 4, unit="s"), 4),
        ("time", lambda frame: pd.to_datetime(START + frame * 2, unit="s").astype(str), 0.5),
        ("time", lambda frame: START + frame // 10, 10),
        ("frame", lambda frame: frame * 2, None),
        ("time", lambda frame: frame, None),
    ],
)
def test_the_rate_is_learned_and_equal_stamps_keep_their_order(ws, name, clock, rate):
    data = ws.add_data("d", long_table(name, clock, 101))
    assert data.summary()["rate"] == rate
    assert_holds(data, clips(101))


@given(st.lists(st.integers(6, 30), min_size=2, max_size=5), st.integers(0, 99))
def test_rising_runs_are_takes_and_shuffled_or_reversed_rows_are_sorted(lengths, seed):
    rng = np.random.default_rng(seed)
    takes = [
        table(rng.normal(size=(frames, 3)), time=(np.arange(frames) + rng.random()) / 50, id="a")
        for frames in lengths
    ]
    source = readers.read(pd.concat(takes))
    for clip, take in zip(source.clips(), takes, strict=True):
        np.testing.assert_allclose(clip["acc"], take[AXES], atol=1e-6)
    one = table(rng.normal(size=(40, 3)), time=np.arange(40) / 50, id="a")
    late = np.r_[:10, 14:20, 10:14, 20:40]
    for rows in (one[::-1], one.sample(frac=1, random_state=seed), one.iloc[late]):
        (clip,) = readers.read(rows).clips()
        np.testing.assert_allclose(clip["acc"], one[AXES], atol=1e-6)


def test_empty_lines_end_takes_only_where_that_is_plain(ws, tmp_path):
    truth = clips()
    for label in LABELS:
        takes = [
            table(truth[key]).to_csv(index=False, header=False) for key in truth if label in key
        ]
        (tmp_path / f"{label}.csv").write_text(",".join(AXES) + "\n" + "\n".join(takes))
    assert_holds(ws.add_data("d", tmp_path), truth)
    ws.train(TINY, name="run")
    assert ws.predict("run", tmp_path / "lift.csv").predictions.ids[-1] == "lift#5"

    def stray(file, values):
        lines = table(values).to_csv(index=False).splitlines()
        file.write_text("\n".join([*lines[:8], "", *lines[8:], "", ""]))

    def timed(file, values):
        lines = table(values, time=np.arange(24) / 50).to_csv(index=False).splitlines()
        file.write_text("\n".join(line + "\n" * (at % 6 == 0) for at, line in enumerate(lines)))

    for write in (stray, timed):
        save(folder := tmp_path / write.__name__, "{label}/{subject}.csv", write)
        assert_holds(ws.add_data("other", folder, dry_run=True), truth)


def test_one_recording_a_class_is_refused_until_it_is_cut(ws, tmp_path):
    for label in LABELS:
        table(clips(240)[label, "p01"]).to_csv(tmp_path / f"{label}.csv", index=False)
    with pytest.raises(SensembleError, match=r"single clip of each class.*window="):
        ws.add_data("d", tmp_path)
    data = ws.add_data("d", tmp_path, window=24)
    assert [sorted(set(data.y[fold.valid])) for fold in data.folds] == [LABELS] * 5


@pytest.mark.parametrize(
    ("name", "clock"),
    [
        ("Frame #", lambda frame: frame // 2),
        ("time", lambda frame: [f"1/2/24 10:{number:02}" for number in frame]),
        ("time", lambda frame: pd.to_datetime(frame - 5, unit="s").strftime("%H:%M:%S")),
    ],
)
def test_a_clock_that_cannot_be_used_can_be_turned_off(ws, name, clock):
    rows = long_table(name, clock)
    with pytest.raises(SensembleError) as refusal:
        ws.add_data("d", rows)
    assert_holds(ws.add_data("d", rows, test=rows, time=advice(refusal.value, "time")), clips())


def motion(seconds, seed):
    return np.sin(seconds[:, None] * [5, 7, 9] + seed)


def write_sensors(folder, seed, offset=0):
    """Two sensors at 25 and 100 Hz, and the files that a logging app saves beside them."""
    folder.mkdir(parents=True)
    for name, rate in (("Accelerometer", 25), ("Gyroscope", 100)):
        seconds = np.arange(2 * rate) / rate + 0.1 / rate
        nanoseconds = START * 10**9 + ((seconds + offset * rate) * 1e9).round().astype(int)
        columns = {"time": nanoseconds, "seconds_elapsed": seconds}
        columns |= zip("zyx", motion(seconds, seed).T[::-1], strict=True)
        pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False)
    (folder / "Metadata.csv").write_text("version,device name\n2,phone\n")
    (folder / "Annotation.csv").touch()


@pytest.mark.parametrize("is_zipped", [False, True])
def test_sensors_are_joined_at_the_fastest_ones_times(ws, tmp_path, is_zipped):
    for seed in range(10):
        write_sensors(folder := tmp_path / "set" / LABELS[seed // 5] / f"rec{seed}", seed)
        if seed == 9:
            (folder / "Accelerometer.csv").unlink()
        if is_zipped:
            shutil.make_archive(folder, "zip", folder)
            shutil.rmtree(folder)
    data = ws.add_data("d", tmp_path / "set")
    assert [sensor.measures for sensor in data.clips.sensors] == ["acceleration", "rotation_rate"]
    assert (data.summary()["rate"], data.clips.has("accelerometer").sum()) == (100, 9)
    assert data.y.tolist() == np.repeat(LABELS, 5).tolist()
    for seed in range(9):
        expected = motion(np.arange(200) / 100 + 0.001, seed)
        np.testing.assert_allclose(data.clips[seed]["gyroscope"], expected, atol=1e-5)
        np.testing.assert_allclose(
            data.clips[seed]["accelerometer"][1:196], expected[1:196], atol=0.02
        )
    assert "Metadata.csv" in " ".join(data.notes)
    ws.train(TINY, name="run")
    with pytest.warns(SensembleWarning, match="Passed over"):
        assert len(ws.predict("run", min((tmp_path / "set/lift").iterdir())).labels) == 1


def test_sensors_whose_clocks_differ_are_joined_on_one_that_they_share(ws, tmp_path):
    for seed in range(10):
        write_sensors(tmp_path / LABELS[seed // 5] / f"rec{seed}", seed, offset=1)
    with pytest.raises(SensembleError, match=r"share no time.*time="):
        ws.add_data("d", tmp_path)
    assert ws.add_data("d", tmp_path, time="seconds_elapsed").summary()["channels"] == 6


def test_rows_of_several_sensors_in_one_table_are_joined(ws, tmp_path):
    def mixed(column):
        def write(file, values):
            rows = pd.DataFrame(values.reshape(-1, 3), columns=list("xyz"))
            rows.assign(time=rows.index // 2 / 50, **{column: ["acc", "gyro"] * 24}).to_csv(file)

        return save(tmp_path, "{label}/{subject}.csv", write, channels=6)

    mixed("kind")
    with pytest.raises(SensembleError, match=r"differ in 'kind'.*call the column 'sensor'"):
        ws.add_data("d", tmp_path)
    truth = mixed("sensor")
    assert_holds(ws.add_data("d", tmp_path), truth)


def test_another_rate_is_reported_when_predicting(ws):
    ws.add_data("d", long_table("time", lambda frame: frame / 50))
    ws.train(TINY, name="run")
    with pytest.warns(SensembleWarning, match="100 frames a second, and the training data has 50"):
        ws.predict("run", long_table("time", lambda frame: frame / 100))


@pytest.fixture
def stream(tmp_path):
    """A recording for each subject, with both of their clips between stretches of noise."""
    truth, spans = clips(), []
    for (label, subject), values in truth.items():
        start = 5 if label == "lift" else 40
        spans.append({"recording": subject, "start": start, "end": start + 24, "label": label})
        if label == "lift":
            frames = np.random.default_rng(len(spans)).normal(size=(70, 3))
            frames[5:29], frames[40:64] = values, truth["sit_down", subject]
            rows = table(frames, time=pd.to_datetime(START * 1000 + np.arange(70) * 20, unit="ms"))
            rows.to_csv(tmp_path / f"{subject}.csv", index=False)
    return truth, pd.DataFrame(spans)


def test_spans_by_frame_and_by_time_give_the_same_clips(ws, tmp_path, stream):
    truth, spans = stream
    bare = spans[["recording", "label"]]
    times = {
        f"{bound}_time": pd.to_datetime(START * 1000 + spans[bound] * 20, unit="ms")
        for bound in ("start", "end")
    }
    for given_as in (
        spans[::-1],
        bare.assign(first=spans["start"] + 1, last=spans["end"]),
        bare.assign(**times, recording=spans["recording"] + ".csv"),
    ):
        given_as.to_csv(file := tmp_path / "spans.csv", index=False)
        data = ws.add_data("d", tmp_path, spans=file)
        assert_holds(data, truth)
        assert (data.ids[1], data.population) == ("p01@40", "new recordings from the same people")
        assert not [note for note in data.notes if "Passed over" in note]
    windows = ws.add_data("cut", tmp_path, spans=file, window=10)
    assert windows.ids[:4].tolist() == ["p01@5", "p01@15", "p01@40", "p01@50"]
    np.testing.assert_allclose(values_of(windows.clips[3]), truth["sit_down", "p01"][10:20], 1e-5)
    ws.train(TINY, "d", name="run")
    assert ws.predict("run", tmp_path, "d", spans=file).scored_rows == 10


def test_refusals_of_spans_lead_on(ws, tmp_path, stream):
    truth, spans = stream
    spans.to_csv(file := tmp_path / "labels.txt", sep=" ", index=False, header=False)
    with pytest.raises(SensembleError, match="Name its 4 columns in order with span_columns="):
        ws.add_data("d", tmp_path, spans=file)
    assert_holds(ws.add_data("d", tmp_path, spans=file, span_columns=list(spans)), truth)
    file.unlink()

    numbered = spans.assign(recording=spans["recording"].str[2:])
    with pytest.raises(SensembleError, match=r"\{recording\} in pattern="):
        ws.add_data("d", tmp_path, spans=numbered)
    assert_holds(ws.add_data("n", tmp_path, spans=numbered, pattern="p{recording}.csv"), truth)

    timed = spans.assign(start=START + spans["start"] / 50, end=START + spans["end"] / 50)
    with pytest.raises(SensembleError, match="call the columns 'start_time' and 'end_time'"):
        ws.add_data("d", tmp_path, spans=timed)
    timed = timed.rename(columns={"start": "start_time", "end": "end_time"})
    assert_holds(ws.add_data("d", tmp_path, spans=timed), truth)


def test_a_layout_that_was_recognised_also_fits_recordings_of_later_dates(ws, tmp_path):
    for seed in range(10):
        write_sensors(
            tmp_path / "set" / LABELS[seed // 5] / f"2024-03-0{seed % 3}_10-1{seed}", seed
        )
    ws.add_data("d", tmp_path / "set")
    ws.train(TINY, name="run")
    for name in (names := ["2024-03-01_10-11", "2025-04-01_09-00"]):
        write_sensors(tmp_path / "new" / name, 0)
    with pytest.warns(SensembleWarning, match="Passed over"):
        assert ws.predict("run", tmp_path / "new").predictions.ids.tolist() == names


def test_sensors_without_a_header_are_joined_on_their_clocks_too(ws, tmp_path):
    for seed in range(10):
        for sensor, start in (("acc", 0), ("gyro", 0.4)):
            seconds = start + np.arange(100) / 50
            file = tmp_path / f"{LABELS[seed // 5]}_{seed}_{sensor}.txt"
            np.savetxt(file, np.c_[seconds, motion(seconds, seed)], "%.4f")
    clip = ws.add_data("d", tmp_path, pattern="{label}_{take:d}_{sensor}.txt").clips[0]
    assert np.isnan(clip["gyro"][:19]).all()
    np.testing.assert_allclose(clip["gyro"][20:], clip["acc"][20:], atol=1e-3)
