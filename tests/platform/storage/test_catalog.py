"""Adding data again that the first release stored, and moving datasets under Windows' rules."""

import json
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sensemble import SensembleError
from sensemble.core.progress import SensembleWarning
from sensemble.platform.storage import catalog
from sensemble.platform.storage.tags import Tag
from tests.helpers import log
from tests.layouts import recordings


def changed_inputs():
    """Data and options that the first release read or folded otherwise."""
    table, rows = recordings(), np.arange(24)
    numbers = table["sequence_id"].str[1:].astype(int)
    signal = np.random.default_rng(0).normal(size=(2, 140))
    windows = np.stack([signal[:, at : at + 20] for at in rows * 5])
    return {
        "subj": (table.rename(columns={"subject": "subj"}), {}),
        "case": ({"label": rows % 2, "subject": list("aaAAbbbbccccddddeeeeffff")}, {}),
        "restarts": (
            table.assign(sequence_id=numbers % 12)
            .drop(columns=["frame", "orientation"])
            .rename(columns={"subject": "pid"}),
            {},
        ),
        "overlaps": ((windows, rows % 2), {}),
        "blocks": (recordings(2).drop(columns="subject"), {"window": 4}),
        "minus one": ({"label": rows % 2, "k": rows % 3 - 1}, {"fold_column": "k"}),
        "spellings": ({"label": ["clap", "wave", "CLAP"] * 8}, {}),
        "axis": ({"x": rows, "y": rows % 3, "label": rows % 2}, {}),
        "no subjects": (table.drop(columns="subject"), {"window": 8, "folds": "subject"}),
    }


RELEASED = {
    "subj": "547795652894bc28",
    "case": "c3c62c74766876b0",
    "restarts": "f95299fbb80b1a78",
    "overlaps": "5698a85640c77cf1",
    "blocks": "f8bf2c859c482fd6",
    "minus one": "b61bd1f69673d7ec",
    "spellings": "98ff763784309a0f",
    "axis": "81dfe3be416f08ac",
    "no subjects": "d36f3efcbb559413",
}
"""The identities that the first release gave them."""


@pytest.mark.parametrize("name", RELEASED)
def test_the_same_files_and_options_still_match_what_was_released(ws, monkeypatch, name):
    given, options = changed_inputs()[name]
    add = catalog.Catalog.add

    def as_released(self, name, read, validation, *others):
        return add(self, name, read, replace(validation, legacy_rules=True), *others)

    with monkeypatch.context() as patch:
        patch.setattr(catalog.Catalog, "add", as_released)
        file = ws.add_data(name, given, **options).folder / "dataset.json"
    facts = json.loads(file.read_text())
    for key in ("id_within", "fold_column", "units"):
        del facts[key]
    file.write_text(stored := json.dumps(facts))

    with pytest.warns(SensembleWarning, match="under a new name would read or fold them better"):
        assert ws.add_data(name, given, **options).identity == RELEASED[name]
    assert file.read_text() == stored
    with pytest.raises(SensembleError, match="exists with other clips, folds or settings"):
        ws.add_data(name, given, **options | {"folds": 3, "metric": "macro_f1"})
    with pytest.raises(SensembleError, match="exists with other clips, folds or settings"):
        ws.add_data(name, recordings(seed=1))


def test_a_teammate_gets_the_folds_that_the_released_runs_on_record_have(ws):
    given, _ = changed_inputs()["subj"]
    ws.store().client.create_experiment("subj", tags={Tag.IDENTITY: RELEASED["subj"]})
    with pytest.raises(SensembleError, match="exists with other clips"):
        ws.add_data("subj", recordings())
    for _ in range(2):
        with pytest.warns(SensembleWarning, match="would read or fold them better"):
            assert ws.add_data("subj", given).identity == RELEASED["subj"]
    assert ws.leaderboard() == []


@pytest.mark.parametrize("file", ["train/sensor-0.bin", "train/clips.json", "dataset.json"])
def test_adding_a_damaged_dataset_again_mends_it(ws, file):
    data = ws.add_data("d", recordings())
    ws.leaderboard()
    (data.folder / file).write_bytes(bytes((data.folder / file).stat().st_size))
    with pytest.raises(SensembleError, match="exists with other clips"):
        ws.add_data("d", recordings(seed=1))
    assert ws.add_data("d", recordings()).is_intact()
    assert ws.doctor() == []


def test_a_users_folder_among_the_datasets_is_left_alone(ws):
    (notes := ws.folder.datasets / "mine" / "notes.txt").parent.mkdir(parents=True)
    notes.write_text("kept")
    with pytest.raises(SensembleError, match="is no dataset"):
        ws.add_data("mine", recordings())
    assert notes.read_text() == "kept"


def test_a_deleted_experiment_holds_up_no_other_and_can_be_restored(ws):
    for name in ("deleted", "kept"):
        log(ws, data := ws.add_data(name, recordings()), "run", np.eye(2)[data.labels])
    ws.store().client.delete_experiment(ws.experiment("deleted").id)
    with pytest.raises(SensembleError, match="doctor --fix --data deleted"):
        ws.leaderboard("deleted")
    assert [experiment.data.name for experiment in ws.gc().runs] == ["kept"]
    assert [(finding.data, finding.is_fixed) for finding in ws.doctor(fix=True)] == [
        ("deleted", True)
    ]
    assert (ws.find("run", "deleted").oof, ws.doctor()) == (1, [])


def test_no_folder_moves_while_a_file_in_it_is_mapped(new_workspace, monkeypatch):
    mapped, create, publish = [], np.memmap.__new__, catalog.publish

    def mapping(cls, file, *arguments, **options):
        array = create(cls, file, *arguments, **options)
        mapped.append((Path(file), weakref.ref(array._mmap)))
        return array

    def as_on_windows(draft, place):
        if any(draft in file.parents and alive() for file, alive in mapped):
            raise PermissionError(13, "The process cannot access the file", str(draft))
        publish(draft, place)

    monkeypatch.setattr(np.memmap, "__new__", staticmethod(mapping))
    monkeypatch.setattr(catalog, "publish", as_on_windows)
    theirs, ours, table = new_workspace(), new_workspace(), recordings()
    data = theirs.add_data("d", table.assign(stage=table["frame"] // 9), test=table)
    with theirs.run(data, name="run") as run:
        run.log_fold(0, np.eye(2)[data.labels[data.folds[0].valid]], classes=data.classes)
    ours.pull(theirs.folder.root)
    assert ours.data("d").is_intact()
