import numpy as np
import pytest

from sensemble import SensembleError, Workspace
from tests.helpers import log, noisy_probabilities


@pytest.fixture(scope="module")
def zoo(new_workspace):
    ws, rng = new_workspace(), np.random.default_rng(0)
    data = ws.add_data("zoo", {"label": np.arange(400) % 4}, folds=2)
    for name, skill, rate in [
        ("net-1", 3, 0.001),
        ("net-2", 2.95, 0.01),
        ("net-3", 2, 0.1),
        ("tree-1", 1, None),
    ]:
        run = {"family": name[:-2], "params": {"optimizer": {"lr": rate}, "deep": skill > 2}}
        log(ws, data, name, noisy_probabilities(data.labels, 4, skill, rng), run=run)
    return ws


@pytest.mark.parametrize(
    ("pick", "expected"),
    [
        ({"match": "*-1"}, {"net-1", "tree-1"}),
        ({"where": "optimizer.lr=1e-3"}, {"net-1"}),
        ({"where": ["optimizer.lr>=0.01", "deep = false"]}, {"net-3"}),
        ({"where": "optimizer.lr!=0.1"}, {"net-1", "net-2", "tree-1"}),
        ({"per_family": 2}, {"net-1", "net-2", "tree-1"}),
        ({"min_score": 0.7}, {"net-1", "net-2", "net-3"}),
        ({"members": ["net-3", "tree-1"], "top": 1}, {"net-3"}),
    ],
)
def test_limits(zoo, pick, expected):
    assert set(zoo.try_blend(method="uniform", **pick).members) == expected


@pytest.mark.parametrize(
    ("pick", "message"),
    [
        ({"match": "cnn*"}, "No run passes"),
        ({"min_score": 1.0}, "No run passes"),
        ({"where": "optimiser.lr=1"}, "Did you mean 'optimizer.lr'"),
        ({"where": "deep"}, "not a condition"),
        ({"study": "none"}, "Unknown study"),
        ({"method": "gready"}, "Did you mean 'greedy'"),
        ({"top": 0}, "at least 1"),
    ],
)
def test_impossible_limits_are_explained(zoo, pick, message):
    with pytest.raises(SensembleError, match=message):
        zoo.try_blend(**pick)


def test_with_no_options_the_best_three_are_weighted_by_cv(zoo):
    blend = zoo.try_blend()
    assert (blend.method, set(blend.members)) == ("cv", {"net-1", "net-2", "net-3"})


def test_noise_and_real_differences_are_told_apart(zoo):
    analysis = zoo.analysis()
    assert "cannot be told apart" in analysis.compare("net-1", "net-2").verdict
    found = analysis.compare("tree-1", "net-1")
    assert found.verdict.startswith("'net-1' is better than 'tree-1'")
    assert found.difference.gain == pytest.approx(zoo.find("tree-1").oof - zoo.find("net-1").oof)
    assert {run.name for run in analysis.tied_with_best(zoo.leaderboard())} == {"net-1", "net-2"}


def test_a_blend_is_compared_on_rows_that_did_not_choose_it(ws, table, model):
    for index in range(8):
        log(ws, table, f"m{index}", model(0))
    saved = ws.blend(method="greedy")
    assert ws.analysis().compare("blend", "m0").scores[0] == saved.estimate < saved.oof


def test_a_members_contribution_is_what_the_blend_loses_without_it(ws, table, model):
    members = {"good": model(2), "fair": model(1), "harmful": model(-2)}
    for name, probabilities in members.items():
        log(ws, table, name, probabilities)
    saved = ws.blend(method="uniform")
    report = {its.name: its for its in ws.analysis().members("blend").members}
    for name, its in report.items():
        rest = sum(probabilities for other, probabilities in members.items() if other != name)
        assert its.contribution == pytest.approx(saved.oof - table.metric(table.labels, rest))
    differ = (members["good"].argmax(axis=1) != members["harmful"].argmax(axis=1)).mean()
    assert report["good"].disagreement[::2] == [0, differ]
    assert report["harmful"].contribution < 0 < report["good"].contribution


def test_trained_runs_have_embeddings_and_templates(trained):
    pair = trained.analysis().mistakes("a").pairs[0]
    assert pair.template_distance > 0
    assert -1 <= pair.silhouette <= 1


def test_a_loss_of_your_own_ranks_and_weights_downwards(ws, tmp_path):
    (tmp_path / "cost.py").write_text(
        "def errors(y, p):\n    return 100 * (p.argmax(1) != y).mean()"
    )
    data = ws.add_data(
        "d", {"y": np.arange(300) % 3}, metric=f"{tmp_path}/cost.py:errors", higher_is_better=False
    )
    (tmp_path / "cost.py").unlink()
    for name, skill in {"bad": 0, "good": 2}.items():
        log(ws, data, name, noisy_probabilities(data.labels, 3, skill, np.random.default_rng(0)))

    ws = Workspace(ws.folder.root)
    (good, bad), blend = ws.leaderboard(), ws.try_blend(method="cv")
    assert blend.members["good"] / blend.members["bad"] == pytest.approx(bad.cv / good.cv)
    assert blend.scores.interval[0] < blend.scores.estimate < blend.scores.interval[1]
    assert ws.analysis().compare("good", "bad").difference.gain == pytest.approx(bad.oof - good.oof)
    assert list(ws.try_blend(min_score=40).members) == ["good"]


def needs_a_global(labels, probabilities):
    return noisy_probabilities(labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": lambda y, p: 0}, "Define it with `def`"),
        ({"metric": needs_a_global}, "NameError.* must import what it uses"),
        ({"metric": "absent.py:f"}, "no plug-in file"),
        ({"metric": "grouped_f1"}, "needs class groups"),
        ({"schema": {"class_groups": {"g": [7]}}}, "lists 7, but the classes are 0, 1"),
        ({"schema": {"class_groups": {"g": [0], "h": [0]}}}, "more than once"),
    ],
)
def test_an_unusable_metric_is_refused_with_the_data(ws, options, message):
    with pytest.raises(SensembleError, match=message):
        ws.add_data("d", {"y": [0, 1] * 5}, **options)
    assert ws.datasets() == []
