"""A stored file that has changed is refused when it is used, or made again."""

import json
import nturl2path
import os
import shutil
import sys
from pathlib import PureWindowsPath

import mlflow
import numpy as np
import pytest

from sensemble import SensembleError, Workspace
from sensemble.core import checksums
from sensemble.core.errors import Outage
from sensemble.core.progress import SensembleWarning
from sensemble.core.settings import to_yaml
from sensemble.data.dataset import Dataset
from sensemble.platform.execution import job_runner
from sensemble.platform.storage import artifact_roots
from sensemble.platform.storage.tags import Tag
from sensemble.serving.predictor import Predictor
from tests.helpers import SMALL, TINY, log, same_bytes, wait_until
from tests.platform.sharing import shared_database, sharing


def zero_half(file):
    """The size and the time of change stay as they were."""
    before = file.stat()
    with file.open("r+b") as content:
        content.seek(before.st_size // 2)
        content.write(bytes(before.st_size - before.st_size // 2))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def copy(trained, tmp_path):
    return Workspace(shutil.copytree(trained.folder.root, tmp_path / "copy"))


def test_damaged_weights_neither_predict_nor_export(copy, tmp_path, monkeypatch):
    copy.blend(members=["a"])
    copy.predict("a", SMALL.source())
    zero_half(copy.find("a").fold_path(1, "weights.safetensors"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", copy.store().uri)
    for use in (
        lambda: copy.predict("a", SMALL.source()),
        lambda: copy.export("blend", tmp_path / "out"),
        lambda: mlflow.pyfunc.load_model("models:/sim.blend@champion"),
    ):
        with pytest.raises(SensembleError, match=r"'a fold 1' has a damaged weights\.s.*doctor"):
            use()
    assert not (tmp_path / "out").exists()


def test_damaged_predictions_are_neither_blended_nor_analysed(copy, tmp_path):
    zero_half(copy.find("b").path("oof/probabilities.npy"))
    for use in (
        lambda: copy.blend(members=["a", "b"]),
        lambda: copy.analysis().compare("a", "b"),
        lambda: copy.export_oof("b", tmp_path / "oof.csv"),
    ):
        with pytest.raises(SensembleError, match=r"'b' has a damaged oof/probabilities\.npy"):
            use()
    assert list(copy.blend(members=["a"]).members) == ["a"]


def test_an_export_checks_its_own_files(trained, tmp_path):
    folder = trained.export("a", tmp_path / "out").folder / "data" / "blend"
    spec = (folder / "model.json").read_text()
    zero_half(next(folder.rglob("weights.safetensors")))
    with pytest.raises(SensembleError, match=r"weights\.safetensors is missing or damaged"):
        Predictor.load(folder)
    (folder / "model.json").write_text(spec.replace('"version": 1', '"version": 3'))
    with pytest.raises(SensembleError, match=r"model\.json is missing or damaged"):
        Predictor.load(folder)
    released = {key: json.loads(spec)[key] for key in ("layout", "tree", "committees")}
    (folder / "model.json").write_text(json.dumps(released))
    assert Predictor.load(folder).classes == trained.data().classes


def test_damaged_clips_train_nothing_and_are_checked_once(ws, data, tmp_path, monkeypatch):
    checks, is_intact = [], Dataset.is_intact
    monkeypatch.setattr(Dataset, "is_intact", lambda self: checks.append(1) or is_intact(self))
    ws.train(TINY, name="before")
    assert len(checks) == 1
    zero_half(data.folder / "train" / "sensor-0.bin")
    (study := tmp_path / "s.yaml").write_text(to_yaml({"recipe": TINY, "space": {"seed": [1, 2]}}))
    for use in (
        lambda: ws.train(TINY, seed=1),
        lambda: ws.search(study),
        lambda: ws.auto(budget=9),
    ):
        with pytest.raises(SensembleError, match=r"dataset 'sim' have changed.*data add"):
            use()
    assert ([run.name for run in ws.experiment().runs()], ws.studies()) == (["before"], [])
    shutil.rmtree(data.folder)
    ws.add_data("sim", SMALL.source(), folds=3)
    assert ws.train(TINY, seed=1, folds=[0]).status == "partial"


@pytest.mark.parametrize("key", ["labels", "folds", None])
def test_nothing_is_scored_against_damaged_labels_or_folds(ws, data, key):
    guesses = np.eye(4)[data.labels]
    log(ws, data, "a", guesses)
    facts = json.loads((file := data.folder / "dataset.json").read_text())
    file.write_text(json.dumps(facts | {key: sorted(facts[key], reverse=True)}) if key else "rot")
    for use in (ws.blend, ws.leaderboard, lambda: log(ws, data, "b", guesses)):
        with pytest.raises(SensembleError, match="dataset 'sim' have changed"):
            use()


def test_a_damaged_teacher_is_trained_again(ws, data, new_workspace):
    ws.train(TINY, soft_labels=0.3, folds=[0])
    teacher = next(
        run for run in ws.experiment().tagged(Tag.KIND, "fold") if Tag.TEACHER in run.tags
    )
    zero_half(teacher.path("oof/probabilities.npy"))
    (other := new_workspace()).add_data("sim", SMALL.source(), folds=3)
    assert same_bytes(*(place.train(TINY, soft_labels=0.5, folds=[0]) for place in (ws, other)))


def test_a_fit_starts_over_from_a_damaged_checkpoint(ws, data, new_workspace, monkeypatch):
    def save_and_stop(self, content):
        save(self, content)
        raise KeyboardInterrupt

    save = job_runner._Sink.checkpoint
    with monkeypatch.context() as patch:
        patch.setenv("SENSEMBLE_CHECKPOINT_SECONDS", "0")
        patch.setattr(job_runner._Sink, "checkpoint", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            ws.train(TINY, folds=[0])
    zero_half(next(ws.folder.checkpoints.iterdir()))
    with pytest.warns(SensembleWarning, match="is damaged, so it starts over"):
        resumed = ws.train(TINY, folds=[0])
    (other := new_workspace()).add_data("sim", SMALL.source(), folds=3)
    assert same_bytes(resumed, other.train(TINY, folds=[0]))


def test_a_large_file_is_read_once_for_each_state(tmp_path, monkeypatch):
    (file := tmp_path / "large").write_bytes(b"x" * 2**20)
    read, reads = checksums.checksum, []
    monkeypatch.setattr(checksums, "checksum", lambda file: reads.append(file) or read(file))
    wait_until(lambda: checksums.current_checksum(file, tmp_path) and file in checksums._known)
    del checksums._known[file], reads[:]  # as in a new process
    assert (checksums.current_checksum(file, tmp_path), reads) == (read(file), [])
    zero_half(file)
    assert (checksums.current_checksum(file, tmp_path), reads) == (read(file), [file])


def test_an_s3_root_names_its_package_before_anything_is_stored(ws, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)  # so no request can be made either
    member = sharing(shared_database(ws, tmp_path), tmp_path / "member")
    tags = {Tag.IDENTITY: member.data().identity}
    member.store().client.create_experiment(member.data().title, "s3://bucket/runs", tags)
    for use in (lambda: member.train(TINY), lambda: member.run(name="mine")):
        with pytest.raises(Outage, match="pip install boto3"):
            use()
    assert member.store().client.search_runs([member.experiment().id]) == []


@pytest.mark.parametrize(
    ("uri", "folder"),
    [
        ("file://host/share/my%20runs", r"\\host\share\my runs"),
        ("file:////host/share/runs", r"\\host\share\runs"),
        (r"\\host\share\runs", r"\\host\share\runs"),
        ("file:///C:/runs", r"C:\runs"),
        ("file://C:/runs", r"C:\runs"),
        ("file://localhost/C:/runs", r"C:\runs"),
        (r"C:\runs\100%41", r"C:\runs\100%41"),
        ("c:/runs", r"c:\runs"),
    ],
)
def test_artifact_folders_by_the_rules_of_windows(monkeypatch, uri, folder):
    monkeypatch.setattr(artifact_roots, "_IS_WINDOWS", True)
    monkeypatch.setattr(artifact_roots, "Path", PureWindowsPath)
    monkeypatch.setattr(artifact_roots, "url2pathname", nturl2path.url2pathname)
    assert str(artifact_roots.local_folder(uri)) == folder


@pytest.mark.skipif(os.name == "nt", reason="Windows reaches other machines' folders")
def test_another_machines_folder_must_be_mounted(tmp_path):
    assert artifact_roots.local_folder(f"file://nas{tmp_path}/1/a/b") == tmp_path / "1/a/b"
    for uri in (f"file://nas{tmp_path}/absent/1/a/b", r"C:\runs\1\a\b"):
        with pytest.raises(Outage, match="a folder of another machine"):
            artifact_roots.local_folder(uri)
