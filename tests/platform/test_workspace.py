import json
import shutil
from dataclasses import replace

import pytest

from sensemble import SensembleError, Workspace
from tests.helpers import QUICK, SMALL


def test_an_awkward_path_holds_everything_and_can_be_made_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ws = Workspace("my runs? 100%20 #é")
    for _ in range(2):
        ws.add_data("a b.1", SMALL.source(), folds=2)
        assert ws.leaderboard() == []
        ws.search("radar-demo", trials=1, epochs=1)
        assert len(ws.find("radar-demo-t0").predictions()) == SMALL.clips
        assert [path.name for path in tmp_path.iterdir()] == ["my runs? 100%20 #é"]
        shutil.rmtree(ws.folder.root)


def test_looking_creates_nothing(tmp_path):
    with pytest.raises(SensembleError, match="has no data"):
        Workspace(tmp_path / "new").leaderboard()
    assert not list(tmp_path.iterdir())


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "workspace.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(SensembleError, match="newer Sensemble"):
        Workspace(tmp_path)


def test_a_dataset_is_never_replaced(ws, data):
    assert ws.add_data("sim", SMALL.source(), folds=3).fingerprint == data.fingerprint
    with pytest.raises(SensembleError, match="under a new name"):
        ws.add_data("sim", replace(SMALL, seed=1).source(), folds=3)
    assert ws.data().fingerprint == data.fingerprint


def test_a_failed_add_leaves_nothing(ws):
    with pytest.raises(SensembleError, match=r"has X \(map, 3 channels × 8 bins\), but"):
        ws.add_data("sim", SMALL.source(), test=replace(SMALL, bins=8).source())
    assert not [*ws.folder.datasets.glob("*"), *ws.folder.drafts.glob("*")]


@pytest.mark.parametrize("name", ["../up", "a/b", "", ".hidden", "it's"])
def test_a_datasets_name_cannot_leave_the_workspace(ws, name):
    with pytest.raises(SensembleError, match="cannot name a dataset"):
        ws.add_data(name, SMALL.source())


def test_several_datasets_keep_their_own_names(ws, data):
    ws.add_data("other", replace(SMALL, seed=1).source(), folds=2)
    with pytest.raises(SensembleError, match="Say which dataset with data=: other, sim"):
        ws.leaderboard()
    runs = [ws.train(QUICK, name="same", data=name) for name in ("sim", "other")]
    assert [run.version for run in runs] == [1, 1]
    assert [run.run_id for run in ws.leaderboard("other")] == [runs[1].run_id]


def test_test_labels_never_enter_the_workspace(ws):
    source = SMALL.source()
    secret = replace(source.test, labels=["SECRET"] * SMALL.test_clips)
    ws.add_data("sim", source, test=secret, folds=2)
    ws.train(QUICK, name="run")
    ws.predict("run", secret)
    files = [path for path in ws.folder.root.rglob("*") if path.is_file()]
    assert not any(b"SECRET" in path.read_bytes() for path in files)
