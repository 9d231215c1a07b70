"""The wearable and landmark systems, from simulated files in their competitions' layouts."""

import numpy as np
import pandas as pd
import pytest

from sensemble import Quota, SensembleError, recipes
from sensemble.scoring.outputs import Output
from sensemble.trainers.classifier import Classifier
from sensemble.trainers.compatibility import adapted_to_data
from sensemble.workflows.plans import Plan
from tests.helpers import Notes
from tests.layouts import GESTURES, THM, TOF, wrist_table, write_asl, write_cmi

OFFLINE = {"model.pretrained": False}
TINY_PICTURES = OFFLINE | {"model.backbone": "test_resnet", "model.size": [32, 32]}
SHRUNK = {
    "cmi-3rd": TINY_PICTURES | {"model.width": 16, "model.branch_width": 8},
    "cmi-30th": TINY_PICTURES | {"model.width": 16, "model.branch_width": 8},
    "cmi-55th": {"model.width": 16},
}


@pytest.fixture(scope="module")
def cmi_folder(tmp_path_factory):
    return write_cmi(tmp_path_factory.mktemp("files") / "cmi")


@pytest.fixture(scope="module")
def cmi(new_workspace, cmi_folder):
    return new_workspace().add_data("cmi", cmi_folder)


def build(plan, data, overrides):
    members = Plan.load(recipes.find(plan), overrides).members
    return {
        its.name: lambda its=its: Classifier(adapted_to_data(its.recipe, data)[0], data)
        for its in members
    }


@pytest.mark.parametrize("plan", SHRUNK)
def test_a_wrist_plan_runs_from_the_files_to_routed_predictions(ws, cmi_folder, tmp_path, plan):
    ws.add_data("cmi", cmi_folder)
    blend = ws.train(
        plan, name=plan, epochs=1, overrides=SHRUNK[plan] | {"features.window.frames": 16}
    )
    assert len(ws.leaderboard(view="imu")) >= 4
    live = ws.predict(plan, cmi_folder / "test.csv")
    live.save(tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")
    assert written["id"].tolist() == [f"NEW_{row:06}" for row in range(8)]
    assert set(written["label"]) <= set(GESTURES)
    stored = blend.predictions("test").select(live.predictions.ids)
    np.testing.assert_allclose(live.predictions.probabilities, stored.probabilities, atol=1e-5)
    with_extras, imu_only = blend.tree.children
    assert all(member.run.endswith("-imu") for member, _ in imu_only.shares())
    assert list(with_extras.shares())


def test_the_landmark_plan_runs_from_the_files_to_predictions(ws, tmp_path):
    ws.add_data("asl", write_asl(tmp_path))
    blend = ws.train("asl-1st", name="asl-1st", epochs=1, overrides={"awp.after": 0})
    ((member, _),) = blend.tree.shares()
    assert len(ws.find(member.run).weight_files(member.folds)) == 4
    ws.predict("asl-1st", tmp_path).save(tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["id"].tolist() == list(range(1000, 1012))


def test_the_landmark_model_has_its_published_size(ws, tmp_path):
    data = ws.add_data("asl", write_asl(tmp_path))
    data.classes = tuple(map(str, range(250)))
    model = build("asl-1st", data, {})["model"]()
    assert model.pipeline.example().flat().shape[2] == 708
    count = sum(weights.numel() for weights in model.parameters())
    print(f"{count:,} parameters")
    assert count == pytest.approx(1.85e6, rel=0.02)
    mirror, centre = model.recipe.augment.raw["mirror"], model.recipe.features.derive["centre"]
    paired = {point for pair in mirror.pairs for point in pair}
    assert set(centre.points) - paired == {0, 1, 2, 13, 14, 17, "left_hand_*", "right_hand_*"}


@pytest.mark.parametrize("plan", SHRUNK)
def test_the_published_settings_build_every_member(cmi, plan):
    for name, make in build(plan, cmi, {} if plan == "cmi-55th" else OFFLINE).items():
        model = make()
        probabilities = model.predict(cmi.clips, np.array([2])).probabilities
        assert probabilities[model.recipe.target].shape == (1, 2 if "binary" in name else 4)
        if plan == "cmi-30th" and model.recipe.model.kind == "sensor-image":
            assert (model.encoder.height, model.encoder.width) == (
                24 if "imu" in name else 352,
                192,
            )
        elif plan == "cmi-30th":
            assert model.pipeline.example().flat().shape[2] == 17


@pytest.mark.parametrize("plan", ["asl-1st-small", *(f"{name}-small" for name in SHRUNK)])
def test_a_small_twin_runs_on_other_sensors_without_groups_or_columns(ws, plan):
    table = wrist_table().filter(regex="sequence_id|subject|gesture|acc")
    for point in range(5):
        table[[f"j{point}_{axis}" for axis in "xyz"]] = table.filter(like="acc") * point
    ws.add_data("plain", table, test=table)
    ws.progress = Notes()
    ws.train(plan, name=plan, epochs=1, overrides=OFFLINE if "rd" in plan or "30" in plan else {})
    assert plan.startswith("asl") or any("Left out" in line for line in ws.progress.lines)
    assert len(ws.predict(plan).labels) == 24


QUICK = {"extends": "conv1d", "epochs": 1, "features.resample": 8, "model.width": 8}


def test_a_view_is_the_clip_without_the_other_sensors(ws, cmi_folder):
    ws.add_data("cmi", cmi_folder)
    run = ws.train(QUICK, name="a", views={"imu": "imu"}, heads={"orientation": {}})
    assert len(run.outputs) == 4
    test = pd.read_csv(cmi_folder / "test.csv")
    viewed = ws.predict("a", test, view="imu").predictions.probabilities
    assert not np.allclose(viewed, run.predictions("test").probabilities)
    stored = run.for_output(Output("imu")).predictions("test").probabilities
    test[THM + TOF] = np.nan
    for other in (stored, ws.predict("a", test).predictions.probabilities):
        np.testing.assert_allclose(viewed, other, atol=1e-6)

    decoded = ws.predict("a", test, quota=Quota(2, by=["subject"], by_head=["orientation"]))
    assert len(set(decoded.labels)) > 1


@pytest.mark.parametrize(
    ("members", "tree", "message"),
    [
        ({"a": None}, {"mean": ["a", "b"]}, "Unknown member 'b'"),
        ({"a": None}, {"run": "a", "view": "imu"}, "has no view 'imu'"),
        ({"a": None, "b": None}, {"product": ["a", "b"]}, "'b' must predict the class_group"),
        ({"a": {"target": "class_group"}}, None, "only a blend.tree can place it"),
    ],
)
def test_a_plans_mistakes_are_found_before_it_trains(ws, data, members, tree, message):
    with pytest.raises(SensembleError, match=message):
        ws.train({"recipe": QUICK, "members": members, "blend": {"tree": tree}})
    assert not ws.leaderboard()
