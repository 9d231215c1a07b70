"""Input that is unlike the training data is converted, flagged or refused, and never misread."""

import importlib.util
import re

import numpy as np
import pandas as pd
import pytest
import torch

from sensemble import SensembleError
from sensemble.core.progress import SensembleWarning
from tests.helpers import TINY, Notes
from tests.imu import ACC, FRAMES, GYRO, scaled, wrist_table

pytestmark = pytest.mark.filterwarnings("error:.*unlike the training", "error:.*input example")
TEST = wrist_table(12, seed=1)
CLIP = TEST[TEST.sequence_id == "c0"]
RADIANS = np.pi / 180


@pytest.fixture(scope="module")
def wrist(new_workspace):
    ws = new_workspace()
    ws.add_data("wrist", wrist_table(36), test=TEST, folds=2)
    ws.train("rocket", name="both", overrides={"model.groups": 16})
    ws.train(TINY, name="acc-only", overrides={"features.sensors": "acc"})
    ws.train(TINY, name="viewed", overrides={"views.still": "acc"})
    ws.blend(name="routed", tree={"route": [{"needs": "gyro", "use": "both"}, {"use": "acc-only"}]})
    return ws


@pytest.fixture(scope="module")
def expected(wrist):
    result = wrist.predict("both", TEST)
    assert (result.score, result.flags) == (1, {})
    return result.predictions.probabilities


@pytest.fixture(scope="module")
def exported(wrist, tmp_path_factory):
    folder = wrist.export("both", tmp_path_factory.mktemp("export") / "model").folder
    spec = importlib.util.spec_from_file_location("model", folder / "__init__.py")
    spec.loader.exec_module(package := importlib.util.module_from_spec(spec))
    package.folder = folder
    return package


def same(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize(("unit", "factor"), [("m/s2", 9.80665), ("mg", 1000)])
def test_gravity_shows_the_unit_of_a_file(wrist, expected, exported, monkeypatch, unit, factor):
    monkeypatch.setattr(wrist, "progress", notes := Notes())
    table = scaled(TEST, ACC, factor)
    same(wrist.predict("both", table).predictions.probabilities, expected)
    assert f"from {unit} to g" in notes.lines[0]
    same(exported.load().predict(table).probabilities, expected)


def test_acceleration_without_gravity_is_not_taken_for_another_unit(ws):
    ws.add_data("si", scaled(wrist_table(12), ACC, 9.80665), folds=2)
    ws.train(TINY, name="a")
    linear = TEST.copy()
    linear[ACC] = 0.65 * np.random.default_rng(0).laplace(size=(len(TEST), 3))  # about 1 m/s²
    with pytest.raises(SensembleError, match=r"'acc' feels gravity more weakly") as refusal:
        ws.predict("a", linear)
    assert "Converted" not in str(refusal.value)
    with pytest.raises(SensembleError, match="'acc' is in g, but the training data is in m/s2"):
        ws.predict("a", CLIP)
    noise = {"acc": [np.random.default_rng(0).random((70, 3))], "gyro": [None]}
    with pytest.warns(SensembleWarning, match=r"'acc' feels gravity more weakly"):
        ws.predict("a", noise)


@pytest.mark.parametrize(
    ("columns", "factor", "cause"),
    [
        (GYRO, RADIANS, "'gyro' is far smaller in 12 of 12 clips"),
        (GYRO, 16.4, "'gyro' is far larger"),
        (GYRO, 0, "'gyro' never changes"),
        (["gyro_y"], 0, "'gyro' (gyro_y) never changes"),
        (GYRO, np.nan, "'gyro' is missing"),
        (ACC, 2, "'acc' feels gravity more strongly"),
        (ACC + GYRO, np.nan, "12 of 12 clips have no readings"),
    ],
)
def test_a_file_unlike_the_training_data_is_refused(wrist, exported, columns, factor, cause):
    table = scaled(TEST, columns, factor)
    with pytest.raises(SensembleError, match=re.escape(cause)):
        wrist.predict("both", table)
    with pytest.raises(Exception, match=re.escape(cause)):  # an export has its own error class
        exported.load().predict(table)
    with pytest.warns(SensembleWarning, match="12 of 12 clips"):
        assert len(wrist.predict("both", table, insist=True).flags) == 12


@pytest.mark.parametrize("unit", ["rad/s", "Rad/s : °/s"])
def test_a_stated_unit_is_converted(wrist, expected, exported, unit):
    table, units = scaled(TEST, GYRO, RADIANS), {"gyro": unit}
    same(wrist.predict("both", table, units=units).predictions.probabilities, expected)
    answer = exported.load(units=units).predict_clip(table[table.sequence_id == "c0"])
    same(list(answer.values()), expected[0])


@pytest.mark.parametrize(
    ("units", "cause"),
    [({"gyr": "rad/s"}, "Did you mean 'gyro'"), ({"gyro": "g"}, "Choose from: rad/s, deg/s")],
)
def test_a_wrong_statement_of_units_is_refused(wrist, units, cause):
    with pytest.raises(SensembleError, match=cause):
        wrist.predict("both", TEST, units=units)


@pytest.mark.parametrize(("columns", "factor"), [(GYRO, RADIANS), (ACC, 16384)])
def test_the_advice_on_units_works(wrist, expected, columns, factor):
    table = scaled(TEST, columns, factor)
    with pytest.raises(SensembleError) as refusal:
        wrist.predict("both", table)
    sensor, unit = re.search(r"units=\{'(\w+)': '([\w/:]+)'", str(refusal.value)).groups()
    result = wrist.predict("both", table, units={sensor: unit.replace("N", str(factor))})
    same(result.predictions.probabilities, expected)


@pytest.mark.parametrize(
    ("frames", "value", "cause"),
    [
        (TEST.frame > 8, np.nan, "stops for much of the clip"),
        (TEST.frame > 8, 3.0, "stops for much of the clip"),
        (TEST.frame % 4 == 0, 0.0, "has frames of zeros"),
    ],
)
def test_a_sensor_that_fails_for_part_of_each_clip_is_refused(wrist, frames, value, cause):
    table = TEST.copy()
    table.loc[frames, GYRO] = value
    with pytest.raises(SensembleError, match=f"'gyro' {cause}"):
        wrist.predict("both", table)


def test_short_gaps_pass_and_far_shorter_clips_are_flagged(wrist):
    table = TEST.copy()
    table.loc[table.frame % 2 == 1, GYRO] = np.nan
    assert wrist.predict("both", table).flags == {}
    with pytest.warns(SensembleWarning, match="12 of 12 clips"):
        assert "has far fewer frames" in wrist.predict("both", TEST[TEST.frame < 4]).flags["c0"]


@pytest.mark.parametrize("subjects", [["s0"], ["s0", "s1"]])
def test_training_subjects_in_another_unit_are_converted(ws, subjects):
    table = wrist_table(36)
    mixed = scaled(table, ACC, 1000, table.sequence_id[table.subject.isin(subjects)])
    data = ws.add_data("mixed", mixed)
    same(data.clips.frames("acc"), table[ACC])
    assert (data.clips.sensors[0].gravity, "from mg to g" in data.notes[0]) == (1, True)


def test_odd_clips_among_good_ones_are_flagged(wrist, expected, tmp_path):
    table = scaled(scaled(TEST, GYRO, 0, ["c1"]), ACC + GYRO, np.nan, ["c4"])
    with pytest.warns(SensembleWarning, match="2 of 12 clips"):
        result = wrist.predict("both", table)
    assert result.flags == {"c1": "'gyro' never changes", "c4": "no readings"}
    probabilities = result.predictions.probabilities
    same(np.delete(probabilities, [1, 4], axis=0), np.delete(expected, [1, 4], axis=0))
    same(probabilities[4], 1 / 3)
    result.save(tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert (lines[0], lines[1], lines[5]) == ("id,label,flag", "c0,a00,", "c4,a00,no readings")


def test_one_clip_is_never_converted_and_refused_only_for_gravity(wrist, exported, expected):
    model = exported.load()
    with pytest.raises(Exception, match="gravity shows that 'acc' is in m/s2"):
        model.predict_clip(scaled(CLIP, ACC, 9.8))
    with pytest.raises(SensembleError, match=re.escape("units={'acc': 'mg'}")):
        wrist.predict("both", scaled(CLIP, ACC, 1000))
    with pytest.warns(UserWarning, match="'gyro' is far smaller"):
        answer = model.predict_clip(scaled(CLIP, GYRO, RADIANS))
    assert not np.allclose(list(answer.values()), expected[0], atol=0.01)


@pytest.mark.parametrize("by_channel", [False, True])
def test_none_is_a_sensor_that_was_not_worn(exported, by_channel):
    model = exported.load()
    clip = {"gyro": None, "acc": CLIP[ACC].to_numpy()}
    if by_channel:
        clip = dict.fromkeys(GYRO) | CLIP[ACC].to_dict("list")
    with pytest.warns(UserWarning, match="'gyro' is missing"):
        assert model.predict_clip(clip) == model.predict_clip(scaled(CLIP, GYRO, np.nan))


@pytest.mark.parametrize(
    ("name", "view", "factor"),
    [
        ("acc-only", "all", 0),
        ("viewed", "still", 0),
        ("viewed", "all", np.nan),
        ("routed", "all", np.nan),
    ],
)
def test_a_sensor_that_the_model_does_without_is_not_missed(wrist, name, view, factor):
    result = wrist.predict(name, scaled(TEST, GYRO, factor), view=view)
    assert (len(result.labels), result.flags) == (12, {})


def test_mlflow_passes_on_units_and_flags(exported, expected):
    import mlflow.pyfunc

    model, table = mlflow.pyfunc.load_model(exported.folder), scaled(TEST, GYRO, RADIANS)
    with pytest.raises(mlflow.MlflowException, match="'gyro' is far smaller"):
        model.predict(table)
    same(model.predict(table, params={"units": "gyro=rad/s"}).iloc[:, 2:], expected)
    with pytest.warns(UserWarning, match="12 of 12 clips"):
        assert model.predict(table, params={"insist": True}).flag.str.contains("gyro").all()


def test_labels_that_are_not_known_give_a_reason(wrist):
    with pytest.warns(SensembleWarning, match=r"no score.*\(x\).*\(a00, a01, a02\)"):
        assert wrist.predict("both", TEST.assign(label="x")).score is None


def test_labels_in_another_spelling_are_scored(wrist):
    assert wrist.predict("both", TEST.assign(label=TEST.label.str.upper() + ".")).score == 1


def test_a_score_on_training_clips_says_so(wrist):
    seen = wrist_table(3).assign(sequence_id=lambda table: "old-" + table.sequence_id)
    assert wrist.predict("both", TEST).trained_on == 0
    assert wrist.predict("both", pd.concat([TEST, seen])).trained_on == 3


def test_each_file_has_its_own_unit(wrist, expected, tmp_path):
    files, is_first = [tmp_path / "g.csv", tmp_path / "si.csv"], TEST.index < 9 * FRAMES
    TEST[is_first].to_csv(files[0], index=False)
    scaled(TEST[~is_first], ACC, 9.80665).to_csv(files[1], index=False)
    same(wrist.predict("both", files).predictions.probabilities, expected)
    scaled(wrist_table(10), GYRO, 0).to_csv(files[1], index=False)
    wrist_table(30).to_csv(files[0], index=False)
    with pytest.raises(SensembleError, match=r"si\.csv: 'gyro' never changes in 10 of 10"):
        wrist.predict("both", files)


def test_test_clips_are_converted_as_they_are_added(ws, wrist):
    table = scaled(scaled(TEST, ACC, 1000), GYRO, RADIANS)
    with pytest.raises(SensembleError, match="'gyro' is far smaller"):
        ws.add_data("wrist", wrist_table(36), test=table)
    assert ws.datasets() == []
    data = ws.add_data("wrist", wrist_table(36), test=table, units={"gyro": "rad/s"})
    for sensor in ("acc", "gyro"):
        same(data.test.frames(sensor), wrist.data().test.frames(sensor))
    assert sum("Converted" in note for note in data.notes) == 2


def test_stored_test_clips_may_lack_a_sensor_that_the_model_does_not_need(ws):
    ws.add_data("wrist", wrist_table(12), test=scaled(TEST, GYRO, np.nan), folds=2)
    ws.train(TINY, name="acc-only", overrides={"features.sensors": "acc"})
    ws.train(TINY, name="both")
    assert ws.predict("acc-only").flags == {}
    with pytest.raises(SensembleError, match="'gyro' is missing in 12 of 12"):
        ws.predict("both")


def test_a_score_says_how_many_rows_it_is_of(wrist):
    result = wrist.predict("both", TEST.assign(label=TEST.label.where(TEST.label == "a01")))
    assert (result.score, result.scored_rows, result.baseline) == (1, 4, 1)


@pytest.mark.parametrize("setting", ["tf32", "bf16", "float64", "float16", "autocast", "meta"])
def test_a_programs_torch_settings_change_nothing(exported, expected, request, setting):
    if setting in ("tf32", "bf16"):
        request.addfinalizer(lambda: setattr(torch.backends, "fp32_precision", "none"))
        torch.backends.fp32_precision = setting
    elif setting == "autocast":
        (scope := torch.autocast("cpu")).__enter__()
        request.addfinalizer(lambda: scope.__exit__(None, None, None))
    elif setting == "meta":
        request.addfinalizer(lambda: torch.set_default_device(None))
        torch.set_default_device(setting)
    else:
        request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
        torch.set_default_dtype(getattr(torch, setting))

    def settings():
        precision = torch.backends.mkldnn.conv.fp32_precision
        return (
            precision,
            torch.ones(1).dtype,
            torch.ones(1).device,
            torch.is_autocast_enabled("cpu"),
        )

    before = settings()
    np.testing.assert_allclose(exported.load().predict(TEST).probabilities, expected, atol=1e-6)
    assert settings() == before
