"""`pull`, `doctor` and `gc`."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

from sensemble import SensembleError, Workspace
from tests.helpers import SMALL, TINY, contents, log, misbehaving, noisy_probabilities, same_bytes

BOMB = {"file": "bomb.py", "source": "import os\nos.environ['PLUGIN_RAN'] = '1'"}


@pytest.fixture(scope="module")
def teammate(new_workspace):
    ws = new_workspace()
    data = ws.add_data("sim", SMALL.source(), folds=2)
    ws.train(TINY, name="plain", seeds=2, heads={"subject": {}})
    ws.train(TINY, name="refit", seed=1, refit=True)
    ws.train(TINY, name="scout", seed=2, folds=[0])
    log(ws, data, "forest", noisy_probabilities(data.labels, 4, 1, np.random.default_rng(0)))
    ws.blend(name="final", members=["plain", "refit"])
    return ws


@pytest.fixture
def copy(teammate, tmp_path):
    return Workspace(shutil.copytree(teammate.folder.root, tmp_path / "copy"))


def outcomes(pulled):
    return {record.name: record.outcome for record in pulled}


def live(ws, name):
    return ws.predict(name, SMALL.source()).predictions.probabilities


def test_a_pull_brings_everything_once_and_only_reads_their_workspace(ws, teammate):
    before = contents(teammate.folder.artifacts), teammate.stamp()
    names = ["plain", "refit-cv", "refit", "scout", "forest", "final"]
    assert outcomes(ws.pull(teammate.folder.root)) == dict.fromkeys(names, "copied")
    assert outcomes(ws.pull(teammate.folder.root)) == dict.fromkeys(names, "already here")
    assert set(outcomes(teammate.pull(ws.folder.root)).values()) == {"already here"}

    assert (contents(teammate.folder.artifacts), teammate.stamp()) == before
    for ours, theirs in zip(ws.leaderboard(), teammate.leaderboard(), strict=True):
        actual, expected = ({**run.summary(), "run_id": 0} for run in (ours, theirs))
        for cost in ("seconds", "latency_ms", "megabytes"):
            assert actual.pop(cost) == pytest.approx(expected.pop(cost))
        assert (actual, ours.params, ours.outputs.keys()) == (
            expected,
            theirs.params,
            theirs.outputs.keys(),
        )
        assert same_bytes(ours, theirs)
    np.testing.assert_array_equal(live(ws, "champion"), live(teammate, "final"))
    assert (
        len(
            ws.store().client.get_metric_history(
                ws.find("plain").fold_entry(0).run_id, "train_loss"
            )
        )
        == 2
    )
    assert ws.doctor() == []


def test_a_named_blend_brings_its_members_and_takes_no_name_of_ours(ws, teammate):
    ws.add_data("mine", SMALL.source(), folds=2)
    local = ws.train(TINY, name="plain", seed=7)
    champion = ws.blend(name="final")
    assert list(outcomes(ws.pull(teammate.folder.root, ["final"]))) == [
        "plain-pulled",
        "refit-cv",
        "refit",
        "final-pulled",
    ]
    assert (ws.find("plain").run_id, ws.champion().run_id) == (local.run_id, champion.run_id)
    assert (ws.datasets(), set(ws.find("final-pulled").members)) == (
        ["mine"],
        {"plain-pulled", "refit"},
    )
    with pytest.raises(SensembleError, match="Did you mean 'scout'"):
        ws.pull(teammate.folder.root, ["scuot"])


def test_a_later_pull_adds_their_new_folds_to_the_same_run(ws, copy):
    ws.add_data("sim", SMALL.source(), folds=2)
    ws.train(TINY, name="my scout", seed=2, folds=[0])
    copy.train("scout")
    assert outcomes(ws.pull(copy.folder.root, ["scout"])) == {"my scout": "updated"}
    assert [run.status for run in ws.leaderboard()] == ["complete"]


def test_a_pull_checks_fingerprints_and_files(ws, copy, new_workspace):
    other = new_workspace()
    other.add_data("sim", replace(SMALL, seed=1).source(), folds=2)
    with pytest.raises(SensembleError, match="fingerprints differ"):
        other.pull(copy.folder.root)
    copy.find("scout").fold_path(0, "weights.safetensors").write_bytes(b"")
    with pytest.raises(SensembleError, match=r"weights\.safetensors is corrupt"):
        ws.pull(copy.folder.root, ["scout"])
    assert ws.experiment().runs() == []
    with (copy.data().folder / "train" / "sensor-0.bin").open("r+b") as file:
        file.write(b"rot")
    with pytest.raises(SensembleError, match="no longer matches its fingerprint"):
        new_workspace().pull(copy.folder.root)


def test_a_damaged_run_holds_up_only_the_blends_that_need_it(ws, copy):
    copy.find("plain").fold_path(1, "weights.safetensors").unlink()
    with pytest.raises(SensembleError, match="'plain fold 1' cannot be pulled") as raised:
        ws.pull(copy.folder.root, ["plain", "final", "forest"])
    assert str(raised.value).count("is missing") == 1
    assert [run.name for run in ws.experiment().runs()] == ["forest"]
    assert ws.blends() == []


def test_their_plugins_run_only_once_trusted(ws, copy, monkeypatch):
    copy.train(TINY | {"plugins": [BOMB]}, name="theirs")
    monkeypatch.setattr("sensemble.core.plugins.Plugin.load", lambda self: pytest.fail("it ran"))
    assert ws.pull(copy.folder.root, ["theirs"])[0].untrusted_plugins == "(bomb.py)"
    ws.blend()
    assert ws.doctor() == []
    for use in (
        lambda: live(ws, "blend"),
        lambda: ws.train("theirs"),
        lambda: ws.preview("theirs", ws.data().ids[0]),
    ):
        with pytest.raises(SensembleError, match=r"bomb\.py.*trust_plugins=True"):
            use()
    monkeypatch.undo()
    ws.pull(copy.folder.root, ["theirs"], trust_plugins=True)
    np.testing.assert_array_equal(live(ws, "theirs"), live(copy, "theirs"))


def test_so_does_their_metric(ws, new_workspace, tmp_path):
    (tmp_path / "m.py").write_text("def mean(labels, p):\n    return p.mean()")
    theirs = new_workspace()
    data = theirs.add_data("t", {"label": [0, 1] * 5}, metric=f"{tmp_path / 'm.py'}:mean")
    log(theirs, data, "a", np.full((10, 2), 0.5))
    with pytest.raises(SensembleError, match=r"m\.py.*trust_plugins=True"):
        ws.pull(theirs.folder.root)
    assert ws.datasets() == []
    assert outcomes(ws.pull(theirs.folder.root, trust_plugins=True)) == {"a": "copied"}


def test_the_doctor_finds_each_fault_and_what_it_drops_comes_back_the_same(copy, teammate):
    assert copy.doctor() == []
    plain = copy.find("plain")
    plain.fold_path(1, "weights-1.safetensors").unlink()
    copy.find("refit-cv").path("oof/probabilities.npy").write_bytes(b"rot")
    copy.find("forest").fold_path(0, "oof/index.json").write_text("{}")
    copy.store().client.delete_run(copy.find("scout").run_id)
    with pytest.raises(
        SensembleError, match=r"has lost weights-1\.safetensors\. See `sensemble doctor`"
    ):
        live(copy, "final")

    findings = {
        finding.subject: (finding.problem, finding.is_fixed) for finding in copy.doctor(fix=True)
    }
    assert findings == {
        "scout@1": ("This version is orphaned: its run was deleted in MLflow.", True),
        "plain": ("Fold 1: weights-1.safetensors is missing.", True),
        "refit-cv": ("oof/probabilities.npy is corrupt.", True),
        "forest": ("Fold 0: oof/index.json is corrupt.", False),
    }
    assert [finding.subject for finding in copy.doctor()] == ["forest"]
    for name in ("plain", "refit-cv"):
        assert same_bytes(copy.train(name), teammate.find(name))
    assert copy.find("plain").megabytes == pytest.approx(plain.megabytes)
    np.testing.assert_array_equal(live(copy, "final"), live(teammate, "final"))


@pytest.mark.parametrize("file", ["train/sensor-0.bin", "test/clips.json", "dataset.json"])
def test_the_doctor_checks_the_data_too(copy, file):
    with (copy.data().folder / file).open("r+b") as content:
        content.write(b"rot")
    assert [finding.subject for finding in copy.doctor()] == ["sim"]


def test_a_pull_makes_a_workspace_that_does_not_exist_yet(teammate, tmp_path):
    ws = Workspace(tmp_path / "new")
    ws.pull(teammate.folder.root, ["plain"])
    assert same_bytes(ws.find("plain"), teammate.find("plain"))


def test_gc_frees_only_the_weights_of_losers(copy, teammate):
    copy.train(misbehaving("print"), name="late", folds=[0])
    files = contents(copy.folder.artifacts)
    plan = copy.gc(keep=0)
    assert [run["name"] for run in plan.summary()["runs"]] == ["refit-cv", "scout", "late"]
    assert contents(copy.folder.artifacts) == files
    assert copy.gc().summary()["runs"] == []

    copy.blend(name="since", members=["late"])
    plan.free()
    gone = files.keys() - contents(copy.folder.artifacts).keys()
    assert [file.name for file in gone] == ["weights.safetensors"] * 3
    assert sum(len(files[file]) for file in gone) / 1e6 == pytest.approx(
        plan.megabytes - copy.find("late").megabytes
    )
    assert (copy.doctor(), copy.gc(keep=0).megabytes) == ([], 0)
    assert same_bytes(copy.find("scout"), teammate.find("scout"))
    np.testing.assert_array_equal(live(copy, "final"), live(teammate, "final"))
    assert copy.try_blend(members=["refit-cv"]).cannot_predict_new_data == ("refit-cv",)
    with pytest.raises(SensembleError, match="`gc` freed"):
        copy.predict("refit-cv", replace(SMALL, seed=1).source())
    assert copy.train("refit-cv").version == 2
    np.testing.assert_array_equal(live(copy, "refit-cv"), live(teammate, "refit-cv"))


def test_no_pulled_run_has_only_some_of_its_weights(ws, copy, teammate):
    ws.pull(copy.folder.root, ["scout"])
    copy.train("scout")
    copy.gc(keep=0).free()
    ws.pull(copy.folder.root, ["scout"])
    states = {run.name: (len(run.fold_scores), run.has_models) for run in ws.leaderboard()}
    assert states == {"scout@1": (1, True), "scout": (2, False)}

    assert outcomes(copy.pull(teammate.folder.root, ["refit-cv"])) == {"refit-cv": "copied"}
    np.testing.assert_array_equal(live(copy, "refit-cv"), live(teammate, "refit-cv"))


def test_a_pull_moves_no_name_back_and_no_champion(ws, copy):
    copy.blend(name="final", members=["plain"], champion=True)
    ws.pull(copy.folder.root, ["final"])
    champion = ws.champion().run_id
    copy.blend(name="other", members=["plain"], champion=True)
    ws.pull(copy.folder.root)
    assert ws.find("final").run_id == ws.champion().run_id == champion
    assert list(ws.find("final-pulled").members) == ["plain", "refit"]


def test_the_doctor_drops_no_fold_that_would_not_come_back(copy):
    copy.gc(keep=0).free()
    copy.find("scout").fold_path(0, "oof/index.json").unlink()
    assert [finding.is_fixed for finding in copy.doctor(fix=True)] == [False]


@pytest.mark.parametrize("with_folds", [False, True])
def test_a_deleted_member_is_reported_against_its_blend_and_comes_back(copy, teammate, with_folds):
    client, member = copy.store().client, copy.find("plain")
    folds = [member.fold_entry(fold).run_id for fold in member.fold_scores]
    for run_id in (member.run_id, *folds * with_folds):
        client.delete_run(run_id)
    (finding,) = copy.doctor()
    assert finding.subject == "final"
    assert "Its member 'plain' was deleted" in finding.problem
    assert [finding.is_fixed for finding in copy.doctor(fix=True)] == [True]
    assert (copy.doctor(), copy.find("plain@1").run_id) == ([], member.run_id)
    np.testing.assert_array_equal(live(copy, "final"), live(teammate, "final"))


def test_a_deleted_member_of_an_unreadable_blend_keeps_its_version(copy):
    client, member = copy.store().client, copy.find("plain")
    copy.find("final").path("blend.yaml").unlink()
    client.delete_run(member.run_id)
    copy.doctor(fix=True)
    client.restore_run(member.run_id)
    assert copy.find("plain").version == 1


def test_the_doctor_drops_no_fold_of_a_run_whose_recipe_is_gone_too(copy):
    shutil.rmtree(copy.folder.artifacts)
    assert not any(finding.is_fixed for finding in copy.doctor(fix=True))
    assert list(copy.find("plain").fold_scores) == [0, 1]


def test_only_what_we_made_is_cleared_away(copy):
    root, run_id = copy.folder.root, copy.find("plain").run_id
    with copy.folder.scratch() as draft:
        pass
    checkpoint = copy.folder.checkpoints / f"{run_id}-{'0' * 16}.safetensors"
    theirs = [root / "drafts/tmpabcd1234/notes.md", root / f"checkpoints/{run_id}-best.pt"]
    theirs += [root / f"{name}/paper.tex" for name in ("drafts", "cache", "backups", "locks")]
    theirs += [root / "tasks/sim/1/progress.json", root / "datasets/raw/walk.csv"]
    for file in (*theirs, draft / "half", checkpoint):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("{}")
        for path in (file, file.parent):
            os.utime(path, (0, 0))
    copy.gc().free()
    assert copy.background().tasks() == []
    assert [file for file in theirs if not file.exists()] == []
    assert (draft.exists(), checkpoint.exists()) == (False, False)


def test_the_doctor_names_a_database_that_does_not_open(copy):
    for file in copy.folder.root.glob("mlflow.db*"):
        file.write_bytes(b"rot" * 999)
    assert [finding.subject for finding in copy.doctor()] == ["mlflow.db"]
