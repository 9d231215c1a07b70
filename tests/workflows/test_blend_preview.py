"""What the dashboard asks of the API."""

import os
import time
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

from sensemble import SensembleError
from sensemble.platform.storage.table_reader import TableReader
from tests.helpers import QUICK, log, noisy_probabilities


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "log_loss"])
def test_additions_and_contributions_equal_a_plain_recount(ws, metric):
    data, rng = (
        ws.add_data("plain", {"label": np.arange(300) % 5}, metric=metric),
        np.random.default_rng(0),
    )
    values = {
        name: noisy_probabilities(data.labels, 5, 1 + at / 5, rng)
        for at, name in enumerate("abcde")
    }
    for name, its in values.items():
        log(ws, data, name, its)
        assert ws.analysis().suggest("greedy")  # so that each pool takes over from a smaller one
    preview = ws.analysis().rehearse("cv", members=["a", "d"])
    weights = preview.blend.members

    def score(weights):
        mean = np.average(
            [values[name] for name in weights], axis=0, weights=list(weights.values())
        )
        return data.metric.oriented(data.metric(data.labels, mean))

    expected = {name: score(weights | {name: 0.5}) - score(weights) for name in "bce"}
    found = {run.name: gain for run, gain in preview.additions}
    assert found == pytest.approx(
        {name: gain for name, gain in expected.items() if gain > 0}, abs=1e-6
    )
    assert list(found.values()) == sorted(found.values(), reverse=True)
    for member in preview.members.members:
        rest = ws.try_blend(members=list(weights.keys() - {member.name}))
        gain = data.metric.oriented(preview.blend.scores.oof - rest.scores.oof)
        assert member.contribution == pytest.approx(gain, abs=1e-6)
    assert preview.against_best.names[1] == "e"


def test_confusion_counts_orders_and_finds_its_clips(ws, table, model):
    values = model(skill=1)
    run = log(ws, table, "a", values)
    confusion, decided = ws.analysis().confusion("a"), values.argmax(axis=1)
    np.testing.assert_array_equal(confusion.counts, confusion_matrix(table.labels, decided))
    label, other, count = confusion.commonest()[0]
    examples = confusion.examples(label, other)
    rows = table.clips.rows(example.id for example in examples)
    assert (len(rows), set(table.y[rows]), set(decided[rows])) == (
        count,
        {label},
        {table.classes.index(other)},
    )
    assert [its.confidence for its in examples] == sorted(values[rows].max(axis=1), reverse=True)
    both_ways = (confusion.counts + confusion.counts.T) * (1 - np.eye(4))
    assert both_ways[*confusion.most_confused(3)[:2]] > 0

    plot = ElementTree.parse(run.path("plots") / "confusions.svg").getroot()
    assert list(plot.itertext())[1:3] == [f"{label} → {other}", str(count)]


def test_the_stamp_follows_runs_and_names_but_not_curves(ws, table, model):
    stamps, client = [ws.stamp()], ws.experiment().client

    def has_changed():
        stamps.append(ws.stamp())
        return stamps[-1] != stamps[-2]

    with ws.run(table, name="slow") as logger:
        logger.log_epoch(table.folds[0], 1, {"loss": 1.0})
        assert has_changed()
        logger.log_epoch(table.folds[0], 2, {"loss": 0.5})
        assert not has_changed()
    assert has_changed()
    run = log(ws, table, "a", model())
    assert has_changed()
    client.update_run(run.run_id, name="b")
    assert (has_changed(), ws.leaderboard()[0].name) == (True, "b")
    for name in ("first", "second"):
        ws.blend(members=["b"], name=name)
    assert has_changed()
    ws.make_champion("second")
    assert (has_changed(), ws.champion().name) == (True, "second")


def test_a_search_takes_names_and_conditions(ws, table, model):
    for name, size in {"net+lr=1": [8, 8], "Forest": [4, 4]}.items():
        log(ws, table, name, model(), run={"params": {"size": size}, "family": name[0]})
    for search, expected in {
        "fore": "Forest",
        "size=[8, 8], net": "net+lr=1",
        "lr=1": "net+lr=1",
    }.items():
        assert [run.name for run in ws.leaderboard(search=search)] == [expected]
    assert [run.name for run in ws.leaderboard(family="F")] == ["Forest"]


def test_a_run_records_the_cost_of_all_its_models(trained):
    run, client = trained.find("a"), trained.experiment().client
    folds = [client.get_run(its).data.metrics for its in run.outputs[run.output].values()]
    assert run.latency_ms == pytest.approx(sum(its["latency_ms"] for its in folds))
    assert run.megabytes * 1e6 == pytest.approx(
        sum(run.fold_path(fold, "weights.safetensors").stat().st_size for fold in range(3))
    )


def test_a_preview_is_in_the_clips_own_units(ws, data, tmp_path):
    (tmp_path / "r.yaml").write_text("model: {kind: conv1d}\naugment.always.gain_offset.db: 3")
    change = ws.preview(tmp_path / "r.yaml", data.ids[5])["X"] - data.clips[5]["X"]
    assert np.ptp(change) < 1e-3 < abs(change.mean()) <= 3


def test_background_tasks_complete_a_run_or_say_why_not(ws, data):
    ws.train(QUICK, name="scout", folds=[0])
    background = ws.background()
    background.train("scout")
    with pytest.raises(SensembleError, match="running already"):
        background.train("scout")
    background.search("no-such-study")
    deadline = time.monotonic() + 240
    while any(task.is_active for task in background.tasks()) and time.monotonic() < deadline:
        time.sleep(0.2)
    failed, finished = background.tasks()
    assert (failed.state, finished.state, ws.find("scout").status) == (
        "failed",
        "finished",
        "complete",
    )
    assert "Unknown recipe, study or plan 'no-such-study'" in failed.message
    (failed.folder / "outcome.json").unlink()
    finished.forget()
    assert ["killed" in task.message for task in background.tasks()] == [True]


def test_a_store_at_rest_is_not_read_again_until_it_changes(ws, table, model, monkeypatch):
    log(ws, table, "a", model())
    for file in ws.folder.root.glob("mlflow.db*"):
        os.utime(file, (0, 0))
    stamp = ws.stamp()
    with monkeypatch.context() as patch:
        patch.delattr(TableReader, "survey")
        assert ws.stamp() == stamp
    log(ws, table, "b", model())
    assert len(ws.leaderboard()) == 2
