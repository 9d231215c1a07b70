"""The registry's commands, as a user types them."""

import io
import shutil

import mlflow
import pytest

from tests.helpers import TINY
from tests.layouts import recordings
from tests.platform.verbs import fill


@pytest.fixture
def filled(ws):
    ws.add_data("labels", {"label": [0, 1] * 10}, folds=2)
    return fill(ws)


def test_the_verbs_in_turn(cli, filled):
    assert cli("rename a best").out == "Renamed 'a' to 'best'.\n"
    assert cli("tag best id=007 idea= url=a=b").out == "'best' has the tags id=007, url=a=b.\n"
    assert "KEY=VALUE" in cli("tag best wide", code=1).err
    cli("note best [b]old[/b]")
    shown = cli("show best --json")
    assert (shown["name"], shown["note"], shown["champion"]) == ("best", "[b]old[/b]", False)
    assert shown["used_by"] == ["first@1", "first", "second"]
    assert "[b]old[/b]" in cli("show best").out
    assert [run["name"] for run in cli("leaderboard --search id=007 --json")] == ["best"]
    assert "No run of labels matches" in cli("leaderboard --search nothing").out
    assert "'first', version 1" in cli("promote first@1 --reason pilot").out
    assert cli("show first@1 --json")["champion"] is True
    assert cli("rollback --json")["name"] == "second"
    assert "pilot" in cli("promotions").out
    assert cli("data list --json") == filled.list_data()
    assert cli("data list").out.split()[-7:] == ["labels", "20", "2", "2", "4", "3", "second"]


@pytest.mark.parametrize("command", ["rm spare", "data rm labels --with-blends"])
def test_removing_asks_first(cli, filled, monkeypatch, command):
    before = filled.list_data()
    for answer in ("", "\n", "n\n"):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        assert "add --yes" in cli(command, code=1).err
        assert filled.list_data() == before
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert "Removed the " in cli(command).out
    assert filled.list_data() != before


def test_the_advice_of_a_refusal_works(cli, filled):
    advice = cli("rm b --yes", code=1).err.split("`sensemble ")[1].partition("`")[0]
    assert cli(f"{advice} --yes --json")["blends"] == ["first@1"]


def test_an_export_is_traced_without_its_workspace(cli, ws, tmp_path):
    recordings().to_csv(tmp_path / "train.csv", index=False)
    cli("data add wrist train.csv --folds 2")
    ws.train(TINY, name="net", epochs=1)
    blend = ws.blend(name="final")
    cli("export final final")
    assert cli("show final --json")["uri"] == "models:/wrist.final/1"
    traced = cli("show final --json --workspace nowhere")
    assert (traced["name"], traced["champion"], traced["folder"]) == ("final", True, "final")
    assert traced["score"]["estimate"] == blend.estimate
    assert traced["members"][0]["recipe"]["model"]["width"] == 8
    assert [file["path"] for file in traced["data"]["files"]] == ["train.csv"]
    assert "model.kind=conv1d, epochs=1" in cli("show ./final").out
    assert not (tmp_path / "nowhere").exists()

    (tmp_path / "final" / "lineage.json").unlink()  # as the first release exported
    older = cli("show ./final").out
    assert (f"{blend.estimate:.4f} estimated" in older, "model.kind=conv1d" in older) == (
        True,
        True,
    )


@pytest.mark.parametrize(
    "source", ["theirs", "theirs/mlflow.db", "sqlite:///theirs/mlflow.db", "old"]
)
def test_pull_says_what_a_plain_store_holds(cli, ws, tmp_path, source):
    (tmp_path / "theirs").mkdir()
    file = shutil.copy(ws.folder.mlflow_db, tmp_path / "theirs")
    client = mlflow.MlflowClient(f"sqlite:///{file}")
    client.create_run(client.create_experiment("gait"))
    (tmp_path / "old" / "1" / "abc").mkdir(parents=True)
    for folder in ("1", "1/abc"):
        (tmp_path / "old" / folder / "meta.yaml").write_text("name: gait\n")
    message = cli(f"pull {source}", code=1).err
    assert "It has 1 experiment: 'gait' (1 run)" in message
    assert "sensemble import FILE" in message
