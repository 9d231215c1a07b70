import numpy as np
import pytest

from sensemble import SensembleError
from sensemble.core.settings import read_yaml
from tests.helpers import log


@pytest.fixture
def runs(ws, table, model):
    """Each run's OOF probabilities. Their first three rows serve as its test probabilities."""
    found = {"a": model(), "b": model(), "imu": model(), "side": model(head="class_group")}
    for name, output in {
        "a": {},
        "b": {},
        "imu": {"view": "imu"},
        "side": {"head": "class_group"},
    }.items():
        log(ws, table, name, found[name], test=found[name][:3], **output)
    return found


def test_a_tree_by_hand(ws, table, runs):
    imu = {"run": "imu", "view": "imu"}
    inner = {
        "weight": 2,
        "product": [{"mean": [{"run": "a", "weight": 3}, {"run": "b", "weight": 1}]}, "side"],
    }
    tree = {
        "route": [{"needs": "tof", "use": {"mean": [{**imu, "weight": 1}, inner]}}, {"use": imu}]
    }
    saved = ws.blend(tree=tree, calibrate=False)

    is_other = [name not in ("a", "A") for name in table.classes]
    product = (0.75 * runs["a"] + 0.25 * runs["b"]) * runs["side"][:, np.array(is_other, int)]
    everything = (runs["imu"] + 2 * product / product.sum(axis=1, keepdims=True)) / 3
    for found, has_tof in [
        (saved.predictions(), np.arange(96) % 3 > 0),
        (ws.predict("blend").predictions, [1, 0, 1]),
    ]:
        rows = slice(len(has_tof))
        expected = np.where(np.array(has_tof)[:, None], everything[rows], runs["imu"][rows])
        np.testing.assert_allclose(found.probabilities, expected, atol=1e-6)
    assert saved.estimate == saved.oof
    assert saved.blend.scores.uncorrected == ("a tree written by hand",)
    contributions = {its.name: its.contribution for its in ws.analysis().members("blend").members}
    assert [name for name, value in contributions.items() if value is None] == ["imu (view imu)"]


def test_open_weights_are_fitted_without_the_scored_rows(ws, table, model, runs):
    for index in range(6):
        log(ws, table, f"noise{index}", model(0))
    noise = [f"noise{index}" for index in range(6)]
    as_tree = ws.try_blend(tree={"mean": [{"mean": noise}]}, method="greedy")
    flat = ws.try_blend(members=noise, method="greedy")
    assert as_tree.members == pytest.approx(flat.members)
    assert as_tree.scores.estimate == flat.scores.estimate < flat.scores.oof


def test_the_saved_yaml_pins_versions_and_is_itself_a_tree(ws, table, model, runs):
    saved = ws.blend(tree={"product": [{"mean": ["a", "b"]}, {"mean": ["side"]}]})
    log(ws, table, "a", model(0), test=model()[:3])
    first = read_yaml(saved.path("blend.yaml"))["tree"]["product"][0]["mean"][0]
    assert (first["version"], first["folds"]) == (1, [0, 1, 2])
    assert ws.blend(tree=saved.path("blend.yaml")).tree == saved.tree


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ({"mean": ["a", {"run": "b", "weight": 2}]}, "every part of a mean a weight"),
        ({"average": ["a"]}, "one of the keys run, mean, product and route"),
        ({"mean": ["a", "side"]}, "'side' has no view all with head label"),
        ({"product": ["a", "b"]}, "'b' has no view all with head class_group"),
        ({"route": [{"needs": "tfo", "use": "a"}, {"use": "b"}]}, "Unknown sensor 'tfo'"),
        ({"route": [{"use": "a"}, {"needs": "tof", "use": "b"}]}, "but the last"),
        ({"mean": ["a", "nobody"]}, "Unknown run or blend 'nobody'"),
    ],
)
def test_a_bad_tree_is_explained(ws, runs, tree, message):
    with pytest.raises(SensembleError, match=message):
        ws.try_blend(tree=tree)


def test_two_views_of_one_name_must_predict_the_same_test_ids(ws):
    data = ws.add_data("untested", {"label": [0, 1] * 6}, folds=2)
    with ws.run(data, name="a") as run:
        for view, ids in {"imu": ["t1"], "all": ["t1", "t2"]}.items():
            run.log_test([[1, 0]] * len(ids), classes=[0, 1], ids=ids, view=view)
            for fold in data.folds:
                run.log_fold(fold, [[1, 0]] * 6, classes=[0, 1], view=view)
    with pytest.raises(SensembleError, match=r"'a \(view imu\)' lacks t2"):
        ws.blend(data, tree={"mean": [{"run": "a", "view": "imu"}, "a"]})
