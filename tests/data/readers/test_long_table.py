import numpy as np
import pandas as pd
import pytest

from sensemble import SensembleError
from sensemble.data import readers
from sensemble.data.readers.tables.sensor_names import declared_sensor, infer_sensors
from sensemble.data.schema import DeclaredSensor
from tests.helpers import store


@pytest.fixture
def table():
    """12 clips of 10 frames, sorted by class."""
    clip, rng = np.arange(120) // 10, np.random.default_rng(0)
    facts = {
        "sequence_id": [f"{number:03}" for number in clip],
        "frame": np.arange(120) % 10,
        "subject": clip % 3,
        "label": np.where(clip < 6, "NA", "é"),
    }
    acc = rng.normal([0, 0, 1], 0.1, (120, 3)).round(3)
    return pd.DataFrame(facts | {f"acc_{axis}": acc[:, at] for at, axis in enumerate("xyz")})


def layout(sensors):
    return {sensor.name: (sensor.kind, sensor.shape) for sensor in sensors}


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (
            ["AccX", "AccY", "AccZ", "gx", "gy", "gz"],
            {"acc": ("vector", (3,)), "g": ("vector", (3,))},
        ),
        (["Acc X (g)", "Acc Y (g)", "Acc Z (g)"], {"acc": ("vector", (3,))}),
        (["qx", "qy", "qz", "qw"], {"q": ("quaternion", (4,))}),
        (["q0", "q1", "q2", "q3"], {"q": ("plain", (4,))}),
        ([f"{a}{n}" for n in range(21) for a in "xy"], {"landmarks": ("landmarks", (21, 2))}),
        (
            [f"acc{n}_{a}" for n in range(5) for a in "xyz"],
            {f"acc{n}": ("vector", (3,)) for n in range(5)},
        ),
        ([f"tof_{n}_v{c}" for n in (1, 2) for c in range(16)], {"tof": ("grid", (2, 4, 4))}),
        (["roll", "pitch", "yaw"], {}),
    ],
)
def test_kinds_are_inferred_from_names(columns, expected):
    assert layout(infer_sensors(columns)) == expected


def test_channels_go_by_name_and_not_by_position():
    sensors = infer_sensors(["rot_x", "rot_y", "rot_z", "rot_w", "emg_10", "emg_9"])
    assert [sensor.channels for sensor in sensors] == [
        ("rot_w", "rot_x", "rot_y", "rot_z"),
        ("emg_9", "emg_10"),
    ]


def test_only_signals_become_channels(table):
    rng = np.random.default_rng(1)
    table = table.assign(
        saved=np.arange(120),
        shuffled=rng.permutation(120),
        elapsed=np.arange(120) % 10 * 0.02,
        packet_counter=np.arange(120) % 7,
        age=table["subject"] + 30.5,
        rater_1=table["subject"],
        rater_2=table["subject"],
        phase=np.where(table["frame"] < 5, "rest", "move"),
        stage=np.where(table["frame"].between(4, 7), 3, 0),
        index=rng.normal(size=120),
    )
    source = readers.read(table)
    assert layout(source.sensors) == {"acc": ("vector", (3,)), "index": ("plain", (1,))}
    assert list(source.columns) == ["subject", "age", "rater_1", "rater_2"]
    assert list(source.annotations) == ["phase", "stage"]
    assert source.unused == ["saved", "shuffled", "elapsed", "packet_counter"]


SAVED = {
    "parquet": lambda table, path: table.to_parquet(path := path.with_suffix(".parquet")) or path,
    "european": lambda table, path: table.to_csv(path, sep=";", decimal=",", index=False) or path,
    "with its index": lambda table, path: table.to_csv(path) or path,
    "shuffled": lambda table, path: table.sample(frac=1, random_state=0).iloc[:, ::-1],
    "shouting": lambda table, path: table.rename(columns=lambda name: f" {name.upper()}"),
    "dated": lambda table, path: (
        table.drop(columns="frame")
        .assign(timestamp=[f"2026-01-31 12:00:{frame * 0.5:04.1f}" for frame in table["frame"]])
        .iloc[::-1]
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_however_it_is_saved_it_is_the_same_dataset(table, tmp_path, way):
    table.loc[3, "acc_x"] = np.nan
    clean = store(tmp_path / "clean", readers.read(table))
    other = store(tmp_path / "other", readers.read(SAVED[way](table, tmp_path / "t.csv")))
    assert other.fingerprint == clean.fingerprint
    assert (min(other.ids), other.classes) == ("000", ("NA", "é"))


def test_missing_is_not_zero(table, tmp_path):
    table[["emg_1", "emg_2"]] = np.random.default_rng(0).random((120, 2))
    table.loc[:9, ["emg_1", "emg_2"]] = np.nan
    table.loc[10:19, ["emg_1", "emg_2"]] = 0
    clips = store(tmp_path, readers.read(table)).clips
    assert clips.has("emg")[:3].tolist() == clips.has("extras")[:3].tolist() == [False, True, True]
    assert np.isnan(clips[0]["emg"]).all()


@pytest.mark.parametrize(("unit", "gravity"), [(1, 1), (9.8, 9.80665), (1000, 1000), (0.1, None)])
def test_the_unit_of_acceleration_is_found(table, unit, gravity):
    table[["acc_x", "acc_y", "acc_z"]] *= unit
    assert readers.read(table).sensors[0].gravity == gravity


def test_a_column_y_beside_x_is_no_label(table):
    source = readers.read(table.rename(columns=lambda name: name.removeprefix("acc_")))
    assert (source.keys.label, layout(source.sensors)) == ("label", {"xyz": ("vector", (3,))})


def test_a_schema_overrules_the_guesses(ws, table):
    table = table.rename(columns={"acc_x": "u", "acc_y": "v", "acc_z": "w", "frame": "tick"})
    table = table.assign(button=table["tick"] // 6, junk=table["u"] * 2)
    schema = {
        "sensors": {
            "wrist": {"kind": "vector", "columns": ["u", "v", "w"], "measures": "acceleration"},
            "keys": {"columns": "butt*"},
        },
        "ignore": "junk",
        "rate": 25,
    }
    keys, wrist = ws.add_data("mine", table, time="tick", schema=schema).clips.sensors
    assert (keys.channels, wrist.channels, wrist.rate, wrist.gravity) == (
        ("button",),
        tuple("uvw"),
        25,
        1,
    )


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("label", "other", "clip '001' has more than one 'label': 'NA', 'other'"),
        ("subject", 7, "clip '001' has more than one 'subject'"),
        ("frame", 2, "clip '001' has 'frame' 2 twice"),
        ("frame", None, "'frame' is '' in data row 14"),
        (
            "acc_y",
            "ERR",
            r"clip '001' has the text 'ERR' in the numeric column 'acc_y' \(data row 14",
        ),
        ("sequence_id", None, "'sequence_id' is empty in data row 14"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_place(ws, table, column, value, message):
    table = table.astype({column: object})
    table.loc[13, column] = value
    with pytest.raises(SensembleError, match=message):
        ws.add_data("bad", table)
    assert not ws.datasets()


def test_later_files_need_the_training_channels_and_may_have_more(ws, table):
    with pytest.raises(SensembleError, match="lacks the training data's channels acc_z"):
        ws.add_data("less", table, test=table.drop(columns="acc_z"))
    with pytest.raises(SensembleError, match="lacks the training data's channels acc_x"):
        ws.add_data(
            "other", table, test=table.rename(columns=lambda name: name.replace("acc", "a"))
        )
    single_frames = table[table["frame"] == 0].assign(gyro_x=1.0)
    assert ws.add_data("more", table, test=single_frames).test.lengths.tolist() == [1] * 12


def test_test_clips_keep_nothing_that_could_give_their_labels_away(ws, table):
    table = table.assign(
        hand=table["subject"] % 2, spelt=table["label"] + "!", take=table["sequence_id"]
    )
    assert set(ws.add_data("usual", table, test=table).test.columns) == {"subject", "hand"}
    asked = ws.add_data("asked", table, test=table, schema={"test_columns": "take"})
    assert set(asked.test.columns) == {"subject", "hand", "take"}
    ill = table.assign(label=table["hand"])
    assert set(ws.add_data("by subject", ill, test=ill).test.columns) == {"subject"}


def test_a_corrected_column_is_other_data(ws, table):
    ws.add_data("hands", table.assign(hand=0))
    ws.add_data("hands", table.assign(hand=0).iloc[::-1])
    with pytest.raises(SensembleError, match="exists with other"):
        ws.add_data("hands", table.assign(hand=1))


def test_a_measurement_is_stratified_by_its_quartile(ws):
    row = np.arange(160)
    data = ws.add_data("tall", {"label": row % 2, "height": 150 + row / 4}, stratify=["height"])
    assert {tuple(np.bincount(fold.valid // 40)) for fold in data.folds} == {(8, 8, 8, 8)}


def test_a_coarse_clock_can_be_ignored_in_later_files_too(ws, table):
    table = table.assign(time=table.pop("frame") // 2)
    with pytest.raises(SensembleError, match="has 'time' 0 twice"):
        ws.add_data("coarse", table.sample(frac=1, random_state=0))
    assert ws.add_data("coarse", table, test=table, schema={"ignore": "time"}).keys.time is None


def test_parquets_own_types_do_no_harm(table, tmp_path):
    times = pd.Timestamp("2026-01-31") + pd.to_timedelta(table.pop("frame") * 20, unit="ms")
    table = table.assign(timestamp=times, label=table["label"].astype("category"), note=None)
    table.assign(tags=[["a"]] * 120).iloc[::-1].to_parquet(tmp_path / "t.parquet")
    source = readers.read(tmp_path / "t.parquet")
    assert (set(source.labels), list(source.columns)) == ({"NA", "é"}, ["subject", "note", "tags"])
    np.testing.assert_allclose(next(source.clips())["acc"][:, 0], table["acc_x"][110:], atol=1e-6)


def test_clocks_and_counters_under_any_name_are_no_channels(table):
    clock = np.arange(120) * 0.02
    clock[[14, 15]] = clock[[15, 14]]
    noise = np.random.default_rng(0).normal(size=(2, 120))
    columns = {
        "sensorTime": noise[0],
        "tick": clock,
        "battery": 99 - clock,
        "packet": np.arange(120) % 64,
    }
    family = {
        "col_0": np.arange(120),
        "col_1": noise[1],
        "col_2": 0.0,
        "col_3": table["label"] == "é",
    }
    source = readers.read(table.assign(**columns, **family))
    assert [sensor.channels for sensor in source.sensors[1:]] == [("col_1", "col_2")]
    assert source.unused == [*columns, "col_0"]


@pytest.mark.parametrize(
    "clock",
    [
        lambda frame: frame / 50,
        lambda frame: pd.to_timedelta(frame * 20, unit="ms"),
        lambda frame: [f"12:00:{number * 0.5:04.1f}" for number in frame],
    ],
)
def test_any_kind_of_time_orders_the_frames(table, clock):
    timed = table.drop(columns="frame").assign(**{"Time (s)": clock(table["frame"])}, blob=b"\xff")
    shuffled = readers.read(timed.sample(frac=1, random_state=0))
    first = dict(zip(shuffled.ids, shuffled.clips(), strict=True))["000"]
    np.testing.assert_array_equal(first["acc"], next(readers.read(table).clips())["acc"])


@pytest.mark.parametrize("more", [{}, {"id": range(120)}])
def test_clips_are_found_without_a_time(table, more):
    table = table.drop(columns="frame").rename(columns={"sequence_id": "series_id"})
    assert len(readers.read(table.assign(**more)).ids) == 12


def test_several_imus_are_no_skeleton():
    places = ("wrist_", "ankle_", "imu1_")
    sensors = infer_sensors(
        [place + kind + axis for place in places for kind in "ag" for axis in "xyz"]
    )
    assert [sensor.measures for sensor in sensors] == ["acceleration", "rotation_rate"] * 3
    (picture,) = infer_sensors([f"image_{point}_{axis}" for point in range(5) for axis in "xy"])
    assert picture.kind == "landmarks"


def test_linear_acceleration_has_no_gravity_to_remove(table):
    assert (
        readers.read(table.rename(columns=lambda name: name.replace("acc", "linear_acc")))
        .sensors[0]
        .gravity
        is None
    )


def test_declared_columns_are_ordered_by_the_axes_in_their_names():
    columns = [f"{side}_hand_{axis}" for side in ("left", "right") for axis in "xy"]
    hands = declared_sensor(
        "", "hands", DeclaredSensor(kind="landmarks", columns=["*_x", "*_y"]), columns
    )
    assert (hands.channels, hands.points, hands.shape) == (
        tuple(columns),
        ("left_hand", "right_hand"),
        (2, 2),
    )
    columns = [f"q{axis} (1)" for axis in "xyzw"]
    assert (
        declared_sensor(
            "", "q", DeclaredSensor(kind="quaternion", columns=columns), columns
        ).channels[0]
        == "qw (1)"
    )
