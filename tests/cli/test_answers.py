"""The commands and the API give the same answers on an untidy workspace."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from sensemble import SensembleError
from sensemble.platform.storage.tags import Tag
from sensemble.platform.tracking.records import Run
from sensemble.scoring.calibration import fit_temperature, tempered
from sensemble.workflows.picking import best_complete, runner_up
from sensemble.workflows.quotas import Quota
from tests.helpers import log, noisy_probabilities

ROW = np.arange(240)


@pytest.fixture(scope="module")
def ws(new_workspace):
    """Has a loss, a refit, a replaced import that scores best, two one-fold runs and a view."""
    ws, rng = new_workspace(), np.random.default_rng(0)
    table = {"label": ROW % 4, "subject": ROW // 40}
    data = ws.add_data("untidy", table, folds=3, metric="log_loss")

    def model(skill):
        return noisy_probabilities(data.labels, 4, skill, rng)

    log(ws, data, "mine", model(4))
    log(ws, data, "mine", model(1.4), run={"params": {"depth": 3}})
    cv_run = log(ws, data, "net-cv", values := model(2))
    ws.experiment().log(log(ws, data, "net", values).run_id, tags={Tag.CV_RUN: cv_run.run_id})
    log(ws, data, "tree", model(1.8))
    is_first = data.groups == data.groups[data.folds[0].valid][0]
    log(ws, data, "early", np.where(is_first[:, None], model(-1), values), folds=1)
    with ws.run(data, name="late") as logger:
        logger.log_fold(data.folds[2], model(3)[data.folds[2].valid], classes=data.classes)
    log(ws, data, "wrist", model(1), view="imu")
    ws.blend(name="small", view="imu")
    ws.blend(name="full", method="greedy")
    return ws


def names(runs):
    return [run.name for run in runs]


def test_replaced_runs_count_nowhere(ws, cli, monkeypatch):
    analysis, ranked = ws.analysis(), ws.leaderboard()
    assert names(ranked)[:2] == ["mine@1", "late"]
    assert (best_complete(ranked).name, runner_up(ranked).name) == ("net", "tree")
    assert runner_up([run for run in ranked if run.name.startswith("net")]) is None
    assert cli("scaling --json")["members"] == ["net", "tree", "mine"]
    assert analysis.scaling(members=["net-cv", "net", "tree"], top=2).members == ["net", "tree"]

    preview = analysis.rehearse("cv", members=["mine"])
    assert names(run for run, _ in preview.additions) == ["net", "tree"]
    assert preview.against_best.names[1] == "net"

    monkeypatch.delattr(Run, "predictions")
    assert names(analysis.candidates()) == ["net", "tree", "mine"]
    assert (names(analysis.candidates("imu")), analysis.candidates("tof")) == (["wrist"], [])


def test_the_leaderboard_gives_the_verdicts_of_compare(ws, cli):
    analysis, ranked = ws.analysis(), ws.leaderboard()
    found = analysis.against_best(ranked)
    assert found == {
        run.run_id: analysis.compare(run.name, "net") for run in ranked if run.name != "net"
    }
    outcomes = {its.names[0]: its.outcome for its in found.values()}
    assert [outcomes[name] for name in ("mine@1", "net-cv", "early", "mine")] == [
        "better",
        "noise",
        "too few subjects",
        "worse",
    ]
    rows = cli("leaderboard --json")
    assert {row["name"]: row["against_best"] for row in rows} == outcomes | {"net": "best"}
    assert [row["name"] for row in rows if row["tied_with_best"]] == names(
        analysis.tied_with_best(ranked)
    )
    assert [row["against_best"] for row in cli("leaderboard --search depth=3 --json")] == ["worse"]

    table = cli("leaderboard").out
    marks = {line.split()[0]: line.split()[2] for line in table.splitlines()[3 : 3 + len(ranked)]}
    assert (marks["mine@1"], marks["net"], marks["early"]) == (">↓", "≈†", "~")
    assert "~ too few subjects to tell it from the best complete run, net" in table
    assert "too few subjects to tell" in cli("compare early net").out


@pytest.mark.parametrize("members", [["net", "tree", "early"], ["net", "late"], ["early", "late"]])
def test_alone_is_on_a_members_folds_and_adds_on_the_blends(ws, members):
    data, preview = ws.data(), ws.analysis().rehearse("cv", members=members)
    report, weights = preview.members, preview.blend.members
    tables = np.zeros((len(members), len(data), 4))
    for table, name in zip(tables, members, strict=True):
        predictions = ws.find(name).predictions()
        table[data.rows(predictions)] = weights[name] * predictions.probabilities
    rows = tables.any(axis=(0, 2))

    def loss(parts):
        total = parts.sum(axis=0)[rows]
        labels, is_predicted = data.labels[rows], total.any(axis=1)
        mean = total[is_predicted] / total[is_predicted].sum(axis=1, keepdims=True)
        total[is_predicted] = tempered(mean, fit_temperature(labels[is_predicted], mean))
        total[~is_predicted] = 1 / 4  # the classes are equally frequent
        return data.metric(labels, total)

    assert (report.rows, report.score) == (rows.sum(), pytest.approx(preview.blend.scores.oof))
    assert report.shared_rows == (0 if "net" not in members else 80)
    assert (report.oracle is None) == (not report.shared_rows)
    for member in report.members:
        run, rest = ws.find(member.name), np.delete(tables, members.index(member.name), axis=0)
        assert (member.folds, member.alone) == (len(run.fold_scores), pytest.approx(run.oof))
        assert member.contribution == pytest.approx(loss(rest) - loss(tables), abs=1e-5)


def test_the_commands_say_which_rows_partial_members_leave(ws, cli):
    cli("blend --name uneven --members net,early")
    text = cli("analyze members uneven").out
    assert "1/3" in text
    assert "on the 80 rows that every member predicts" in text
    assert "own folds" not in cli("analyze members full").out
    assert "on 80 of the 240 rows" in cli("scaling --members net,early").out
    cli("blend --name apart --members early,late")
    assert "no fold in common" in cli("analyze members apart").out


def test_a_blend_has_two_sets_of_rows_and_the_commands_say_which(ws, cli):
    data, blend = ws.data(), ws.find("full")
    assert blend.oof != pytest.approx(blend.estimate)
    for flag, score, advice in [("", blend.oof, "add"), ("--cross-fitted", blend.estimate, "out")]:
        assert f"{advice} --cross-fitted" in cli(f"oof full -o rows.csv {flag}").out
        written = pd.read_csv("rows.csv")[list(data.classes)].to_numpy()
        assert data.metric(data.labels, written) == pytest.approx(score, abs=1e-5)
    assert "`oof --cross-fitted`" in cli("analyze mistakes full").out
    for line in ("analyze mistakes net", "oof net -o rows.csv"):
        assert "cross-fitted" not in cli(line).out
    with pytest.raises(SensembleError, match="Only out-of-fold rows"):
        ws.export_oof("full", "test.csv", split="test", cross_fitted=True)


def test_a_blend_of_one_view_says_so(ws, cli):
    small, full = ws.find("small"), ws.find("full")
    assert (small.view, small.summary()["view"], full.view) == ("imu", "imu", "all")
    for text in (repr(small), small._repr_html_(), cli("promote small").out):
        assert "(view imu)" in text
    assert cli("show small").out.startswith("Blend 'small' (view imu)")
    assert "view" not in repr(full)
    assert ["small", "imu"] in [line.split()[:2] for line in cli("leaderboard").out.splitlines()]
    mixed = {"mean": ["net", {"run": "wrist", "view": "imu"}]}
    assert ws.try_blend(tree=mixed).view == "all"


def test_no_answer_comes_from_a_blend_of_other_sensors(ws, tmp_path):
    analysis = ws.analysis()
    questions = [
        lambda name, **view: analysis.compare(name, "small", **view),
        lambda name, **view: ws.compare(name, "small", **view),
        lambda name, **view: analysis.decoding(name, Quota(10, by=("subject",)), **view),
        lambda name, **view: ws.export_oof(name, tmp_path / "rows.csv", **view),
        analysis.confusion,
        analysis.mistakes,
        analysis.labels,
    ]
    for ask in questions:
        ask("small")
        ask("small", view="imu")
        with pytest.raises(SensembleError, match="save a blend with view='imu'"):
            ask("full", view="imu")
    ws.make_champion("small")
    assert list(analysis.labels(view="imu").models) == ["small"]
    assert list(analysis.labels().models) == ["net", "tree", "mine"]


def test_a_double_click_saves_one_version(ws):
    preview = ws.analysis().rehearse("cv", members=["net", "tree"])
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(preview.save, ["pair", "pair"])
    assert (first.version, second.version) == (1, 1)
    assert ws.champion().run_id != first.run_id
    assert preview.save("pair", champion=True).run_id == first.run_id == ws.champion().run_id

    by_command = ws.blend(name="pair", members=["net", "tree"])
    assert (by_command.version, by_command.blend) == (2, first.blend)
    assert preview.save("pair").version == 2
    assert ws.analysis().rehearse("uniform", members=["net", "tree"]).save("pair").version == 3
    assert preview.save("pair").version == 4
    with pytest.raises(SensembleError, match="A run is already named"):
        preview.save("net")


@pytest.mark.parametrize(
    "line", ["leaderboard", "scaling", "compare net tree", "blend --top 2", "analyze members full"]
)
def test_a_loss_says_once_that_lower_is_better(cli, line):
    assert cli(line).out.count("lower is better") == 1


@pytest.mark.parametrize("command", ["leaderboard --search", "scaling --where", "blend --where"])
@pytest.mark.parametrize("value", ["abc", "nan"])
def test_an_order_needs_a_number(cli, command, value):
    assert "needs a number" in cli(f"{command} depth>{value}", code=1).err
