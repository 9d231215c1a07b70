"""Renaming, tagging, promoting and removing, on a workspace's own database."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensemble import SensembleError, Workspace
from sensemble.platform.tracking import promotions
from tests.helpers import QUICK, SMALL, log
from tests.platform.sharing import sharing
from tests.platform.verbs import fill, state

LABELS = {"label": [0, 1] * 10}


@pytest.fixture(scope="module")
def template(new_workspace):
    ws = new_workspace()
    ws.add_data("labels", LABELS, folds=2)
    return fill(ws).folder.root


@pytest.fixture
def filled(template, tmp_path):
    return Workspace(shutil.copytree(template, tmp_path / "filled"))


def aliased(ws):
    models = ws.store().client.search_registered_models()
    return [(model.name, int(model.aliases["champion"])) for model in models if model.aliases]


def test_a_rename_frees_the_old_name_and_keeps_blends_and_the_champion(filled):
    member, champion = filled.find("a"), filled.champion()
    assert filled.rename("a", "best").run_id == member.run_id
    filled.rename("champion", "shipped")
    with pytest.raises(SensembleError, match="Unknown run or blend 'a'"):
        filled.find("a")
    assert (filled.champion().name, filled.champion().run_id) == ("shipped", champion.run_id)
    assert aliased(filled) == [("labels.shipped", 1)]
    assert [each.name for each in filled.show("shipped").members] == ["best"]
    assert filled.champion().members == {"best": 1}
    assert filled.promotions()[-1].name == "shipped@1"
    assert filled.blend(tree=champion.path("blend.yaml")).estimate == champion.estimate
    assert "best" in filled.try_blend(method="cv").members
    assert log(filled, filled.data(), "a", np.full((20, 2), 0.5)).version == 2  # never 1 again
    assert (filled.find("best").run_id, filled.doctor()) == (member.run_id, [])


def test_renaming_one_version_leaves_the_name_to_the_others(filled):
    older = filled.find("spare@1")
    filled.rename("spare", "other")
    assert filled.find("spare").run_id == older.run_id
    assert filled.rename("other", "spare").version == 3


@pytest.mark.parametrize(
    ("new", "message"),
    [("b", "A run is already"), ("first", "A blend is"), ("x,y", "comma"), ("champion", "ship")],
)
def test_a_taken_or_invalid_name_is_refused(filled, new, message):
    before = state(filled)
    with pytest.raises(SensembleError, match=message):
        filled.rename("a", new)
    assert state(filled) == before


def test_a_running_run_can_be_tagged_but_neither_renamed_nor_removed(filled):
    with filled.run(name="busy"):
        assert filled.tag("busy", {"slow": True}).user_tags == {"slow": "True"}
        for verb in (
            lambda: filled.rename("busy", "x"),
            lambda: filled.rm("busy"),
            lambda: filled.rm_data("labels", with_blends=True),
        ):
            with pytest.raises(SensembleError, match="'busy' is running"):
                verb()
    assert filled.rename("busy", "idle").name == "idle"


def test_tags_and_notes_are_seen_at_once_and_can_be_searched(filled):
    def found(text):
        return {run.name for run in filled.leaderboard(search=text)}

    filled.tag("a", {"idea": "x", "lr": 0.1})  # as long as the value that it replaces
    filled.note("b", "Loose strap, see the log.")
    assert (found("idea=x"), found("tags.lr<1"), found("STRAP")) == ({"a"}, {"a"}, {"b"})
    assert set(filled.try_blend(where="idea=b").members) == {"b"}
    assert filled.tag("a", {"idea": None, "unknown": None}).user_tags == {"lr": "0.1"}
    assert filled.note("b", "").note is None
    assert (filled.champion().note, filled.note("champion", "Ship it").note) == (None, "Ship it")


@pytest.mark.parametrize(
    "key", ["sensemble.status", "mlflow.runName", "version.torch", "a=b", "", "../x", "k" * 251]
)
def test_a_tag_cannot_replace_ours_or_fail_in_mlflow(filled, key):
    before = filled.find("a").tags
    with pytest.raises(SensembleError, match="tag"):
        filled.tag("a", {"fine": "yes", key: "failed"})
    assert filled.find("a").tags == before


def test_a_note_is_never_cut_short(filled):
    assert len(filled.note("a", "é" * 8000).note) == 8000
    with pytest.raises(SensembleError, match="8,000 characters"):
        filled.note("a", "x" * 8001)


def test_rollbacks_walk_back_and_every_step_is_on_record(filled):
    assert [filled.rollback(reason="Too slow").name for _ in "12"] == ["first", "first@1"]
    with pytest.raises(SensembleError, match="no earlier champion"):
        filled.rollback()
    filled.promote("second"), filled.promote("second")
    assert (filled.rollback().name, aliased(filled)) == ("first@1", [("labels.first", 1)])
    history = filled.promotions()
    assert [change.action[0] for change in history] == list("ppprrpr")
    assert (history[3].name, history[3].reason) == ("first@2", "Too slow")
    assert all(change.time and change.user for change in history)


def test_a_rollback_passes_over_a_removed_blend_and_notices_mlflows_ui(filled):
    filled.rm("first@2")
    assert filled.rollback().version == 1
    client = filled.store().client
    client.delete_registered_model_alias("labels.first", "champion")
    client.set_registered_model_alias("labels.second", "champion", "1")
    assert (filled.promotions()[-1].name, filled.promotions()[-1].time) == ("second@1", None)
    assert filled.rollback().name == "first"


@given(st.lists(st.sampled_from(["a", "b", "c", "back"]), max_size=12))
def test_the_succession_is_a_stack_of_champions(steps):
    stack, history = [], []
    for step in steps:
        if step == "back" and len(stack) > 1:
            stack.pop()
            history.append(promotions.Promotion("rollback", "", stack[-1]))
        elif step != "back" and stack[-1:] != [step]:
            stack.append(step)
            history.append(promotions.Promotion("promote", "", step))
    assert promotions.succession(history) == stack


def test_a_run_is_promoted_as_a_blend_of_one(filled):
    blend = filled.promote("b", reason="Simplest")
    assert (blend.name, blend.members, filled.show("b").champion) == ("b-alone", {"b": 1.0}, True)
    filled.rollback()
    assert (filled.show("b").champion, filled.promote("b").run_id) == (False, blend.run_id)
    log(filled, filled.data(), "half", np.full((20, 2), 0.5), folds=1)
    with pytest.raises(SensembleError, match="lacks some folds"):
        filled.promote("half")


def test_rm_refuses_what_is_needed_and_deletes_the_rest_with_its_files(filled):
    before, run = state(filled), filled.find("b")
    folders = [run.path(), run.fold_path(0)]
    for names, message in [
        ("b", "needed by first@1"),
        (["spare", "a"], "needed"),
        ("second", "champion"),
    ]:
        with pytest.raises(SensembleError, match=message):
            filled.rm(names)
    assert filled.rm(["first@1", "b"], dry_run=True).runs == ["b"]
    assert state(filled) == before
    filled.rm(["first@1", "b"])
    assert not any(folder.parent.exists() for folder in folders)
    assert filled.rm("spare").notes == ["The name 'spare' passes to its version 1."]
    assert ({run.name for run in filled.leaderboard()}, filled.doctor()) == ({"a", "spare"}, [])
    filled.rm(["first", "second"])
    assert (filled.champion(), filled.blend().run_id) == (None, filled.champion().run_id)


def test_a_removed_recipe_trains_again_and_a_refit_keeps_its_cv_run(ws, data):
    refit = ws.train(QUICK, name="x", refit=True)
    with pytest.raises(SensembleError, match="'x-cv' is needed by x"):
        ws.rm("x-cv")
    ws.rm(["x-cv", "x"])
    again = ws.train(QUICK, name="x", refit=True)
    assert (again.run_id != refit.run_id, again.cv, ws.doctor()) == (True, refit.cv, [])


def test_a_removed_dataset_frees_its_name_and_spares_the_others(filled):
    other = filled.add_data("other", LABELS, folds=2)
    log(filled, other, "a", np.full((20, 2), 0.5))
    with pytest.raises(SensembleError, match="These blends need 'labels'"):
        filled.rm_data("labels")
    assert len(filled.rm_data("labels", with_blends=True).runs) == 4
    assert filled.show("other/a").name == "a"
    assert [path.name for path in filled.folder.artifacts.iterdir()] == ["other"]
    for labels in (LABELS, {"label": [0, 1, 2] * 4}):
        again = filled.add_data("labels", labels, folds=2)
        assert (filled.leaderboard(again), filled.promotions(again)) == ([], [])
        log(filled, again, "a", np.eye(len(again.classes))[again.labels])
        assert filled.promote("a", again).version == 1
        filled.rm_data(again, with_blends=True)
    assert ([row["runs"] for row in filled.list_data()], filled.doctor()) == ([1], [])


def test_a_dataset_whose_experiment_was_deleted_in_mlflow_can_be_removed(filled):
    filled.store().client.delete_experiment(filled.experiment().id)
    assert filled.list_data()[0]["runs"] is None
    filled.rm_data("labels")
    assert filled.leaderboard(filled.add_data("labels", LABELS, folds=2)) == []


def test_on_a_shared_store_teammates_keep_their_runs_unless_asked(team_database, tmp_path):
    me, ann = (sharing(team_database, tmp_path / name) for name in ("me", "ann"))
    log(ann, ann.data(), "hers", np.eye(4)[ann.data().labels])
    assert "stay in" in me.rm_data("sim").notes[0]
    assert (me.datasets(), ann.find("hers").oof, ann.doctor()) == ([], 1.0, [])
    me.add_data("sim", SMALL.source(), folds=2)
    assert me.rm_data("sim", from_store=True).runs == ["hers"]
    assert (ann.leaderboard(), ann.doctor()) == ([], [])


def test_versions_tags_notes_and_history_move_with_the_store_and_back(filled, team_database):
    filled.note("second", "Ship it")
    filled.rollback()
    filled.rm(["spare@1", "first@1"])
    before = state(filled)
    filled.move_store(team_database)
    assert state(filled) == before
    filled.promote("second", reason="Again"), filled.rename("a", "best"), filled.note("second", "")
    filled.tag("b", {"idea": None, "by": "me"})
    before = state(filled)
    filled.move_store("local")
    assert (state(filled), filled.promotions()[-1].reason) == (before, "Again")


def test_a_released_workspace_takes_every_verb(released):
    ws = Workspace(released)
    data = next(name for name in ws.datasets() if ws.blends(name))
    old = ws.champion(data)
    lineage = ws.show("champion", data)
    assert (lineage.note, lineage.tags, lineage.champion) == (None, {}, True)
    assert "No files are on record" in repr(lineage)
    member = ws.rename(lineage.members[0].name, "renamed", data)
    ws.promote("renamed", data)
    assert ws.rollback(data).run_id == old.run_id
    ws.rm("renamed-alone", data)
    assert (ws.find("renamed", data).run_id, ws.doctor()) == (member.run_id, [])
