import numpy as np
import pytest

from sensemble.scoring import calibration
from sensemble.scoring.calibration import calibration_error, fit_temperature, tempered
from tests.helpers import log, noisy_probabilities


@pytest.fixture
def timid(ws):
    """A dataset scored by log loss, with runs a, b and c that are right more often than sure."""
    train = {"label": np.arange(300) % 4, "has_tof": np.arange(300) % 3 > 0}
    test = {"id": ["t1", "t2"], "has_tof": ["yes", "no"]}
    data = ws.add_data("timid", train, test=test, folds=3, metric="log_loss")
    rng = np.random.default_rng(0)
    for name, folds in {"a": 3, "b": 3, "c": 1}.items():
        values = noisy_probabilities(data.labels, 4, 1.2, rng)
        log(ws, data, name, values, folds=folds, test=values[:2])
    return data


@pytest.mark.parametrize(
    "choice",
    [
        {},
        {"members": ["a", "c"]},
        {"tree": {"run": "a"}},
        {"tree": {"route": [{"needs": "tof", "use": {"mean": ["a", "b"]}}, {"use": "c"}]}},
    ],
)
def test_a_blend_is_its_plain_form_at_one_temperature(ws, timid, choice):
    plain, blend = ws.blend(calibrate=False, **choice), ws.blend(**choice)
    temperature = blend.blend.temperature
    assert plain.blend.temperature == 1 != temperature
    assert "temperature" not in plain.path("blend.yaml").read_text()
    for split in ("oof", "test"):
        expected = tempered(plain.predictions(split).probabilities, temperature)
        np.testing.assert_array_equal(blend.predictions(split).probabilities, expected)
    for saved in (plain, blend):
        assert ws.blend(tree=saved.path("blend.yaml")).tree == blend.tree
    assert ws.blend(tree=blend.path("blend.yaml"), calibrate=False).tree == plain.tree


def test_each_fold_is_scored_at_a_temperature_fitted_without_it(ws, timid):
    blend, raw = ws.blend(members=["a"]), ws.find("a").predictions().probabilities
    unbiased = blend.unbiased_predictions().probabilities
    for fold in timid.folds:
        temperature = fit_temperature(timid.labels[fold.train], raw[fold.train])
        assert temperature != blend.blend.temperature
        np.testing.assert_allclose(unbiased[fold.valid], tempered(raw[fold.valid], temperature))
    assert blend.estimate == timid.metric(timid.labels, unbiased)
    assert blend.calibration_error == calibration_error(timid.labels, unbiased)


def test_a_member_with_one_fold_is_scored_as_it_is(ws, timid):
    assert ws.blend(members=["c"]).estimate == pytest.approx(ws.find("c").cv)


def test_a_large_dataset_is_calibrated_on_a_seeded_sample(ws, timid, monkeypatch):
    whole = ws.try_blend().temperature
    monkeypatch.setattr(calibration, "_MOST_SAMPLED", 150)
    assert whole != ws.try_blend().temperature == ws.try_blend().temperature


def test_an_inner_temperature_is_kept_as_written(ws, timid):
    inner = [{"run": "a", "temperature": 2}, {"mean": ["b"], "temperature": 3}]
    tree = ws.try_blend(tree={"mean": inner}, method="uniform").tree
    assert [part.temperature for part in tree.children] == [2, 3]


@pytest.mark.parametrize("third", ["c", {"mean": ["c"]}])
def test_what_a_member_adds_is_measured_between_calibrated_blends(ws, timid, third):
    blend = ws.blend(tree={"mean": ["a", "b", third]})
    report = ws.analysis().members("blend")
    assert report.score == pytest.approx(blend.oof)
    rest = [{"run": name, "weight": blend.members[name]} for name in "bc"]
    without = ws.try_blend(tree={"mean": rest}).scores.oof
    adds = {member.name: member.contribution for member in report.members}
    assert adds["a"] == pytest.approx(without - blend.oof, abs=1e-6)


def test_the_commands_report_the_error(cli, timid):
    plain, blend = cli("blend --no-calibration --json"), cli("blend --json")
    assert blend["temperature"] < 1 == plain["temperature"]
    assert (error := blend["calibration_error"]) < plain["calibration_error"] / 2
    assert f"Calibration error: {error:.4f}, at temperature 0." in cli("blend").out
    assert f"calibration error {error:.4f}" in cli("show blend").out
    assert cli("show blend --json")["score"]["calibration_error"] == error


@pytest.mark.parametrize(("clips", "warns"), [(8, True), (48, False)])
def test_only_a_refit_of_very_few_clips_is_said_to_beat_its_estimate(ws, cli, clips, warns):
    rng = np.random.default_rng(0)
    ws.add_data("few", {"X": rng.normal(size=(clips, 1, 30)), "y": np.arange(clips) % 4}, folds=2)
    ws.train({"extends": "rocket", "model.groups": 2}, name="all", refit=True)
    assert ("much too low" in cli("blend --members all").out) == warns
    assert ("much too low" in cli("show blend").out) == warns
    assert not ws.try_blend(members=["all-cv"]).scores.may_be_pessimistic
