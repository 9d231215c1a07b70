"""Results as DataFrames, as text and as HTML."""

import numpy as np
import pandas as pd
import pytest

import sensemble

BOLD, ITALIC = "<b>x&y</b>", "<i>$1$</i>"
TEST = [[0.9, 0.1], [0.2, 0.8]]


@pytest.fixture(scope="module")
def ws(new_workspace):
    """`good` is always right. `weak` is wrong on fold 1, `scout` has fold 0, `broken` failed."""
    ws, row = new_workspace(), np.arange(12)
    train = {
        "id": [f"<u>{number}" for number in row],
        "label": np.array([BOLD, ITALIC])[row % 2],
        "subject": row // 2,
        "fold": row // 4,
    }
    data = ws.add_data("table", train, test={"id": ["<u>t", "s"]}, fold_column="fold")
    right = np.eye(2)[data.labels] * 0.8 + 0.1
    for name, folds in {"good": [0, 1, 2], "weak": [0, 1, 2], "scout": [1]}.items():
        with ws.run(data, name=name, params={name: 1}, family=BOLD) as run:
            for fold in map(data.fold, folds):
                is_wrong = name != "good" and fold.index == 1
                guess = abs(is_wrong - right[fold.valid])
                run.log_fold(fold, guess, classes=data.classes, test=TEST)
    with pytest.raises(ValueError, match="x&y"), ws.run(data, name="broken"):
        raise ValueError(BOLD)
    ws.blend(data, name="final", members=["weak", "good"])
    return ws


def test_a_leaderboard_is_still_a_list_of_runs(ws):
    board = ws.leaderboard()
    assert isinstance(board, list)
    assert [run.name for run in board][:1] == [board[0].name] == ["good"]
    assert board[1:] == list(board)[1:]
    assert list(board[:1].to_frame().name) == ["good"]
    assert ws.leaderboard(search="nothing") == []
    board += ws.unranked()
    assert repr(board).splitlines()[-1].split()[:2] == ["broken", "failed"]


def test_a_leaderboard_as_a_frame(ws):
    frame = ws.leaderboard().to_frame().set_index("name")
    assert frame.cv.to_dict() == pytest.approx({"good": 1, "weak": 2 / 3, "scout": 0})
    folds = frame.loc[["weak", "scout"], ["fold_0", "fold_1", "fold_2"]]
    np.testing.assert_array_equal(folds, [[1, 0, 1], [np.nan, 0, np.nan]])
    assert frame["params.weak"].dropna().to_dict() == {"weak": "1"}
    assert frame.latency_ms.dtype == float
    assert "cv" in ws.leaderboard(search="nothing").to_frame()


def test_runs_blends_and_datasets_as_frames(ws):
    assert ws.find("weak").to_frame().score.to_dict() == {0: 1, 1: 0, 2: 1}
    assert ws.unranked()[0].to_frame().empty
    weights = ws.find("final").to_frame().weight
    assert list(weights.index) == ["good", "weak"]
    assert list(weights) == pytest.approx([0.6, 0.4], abs=1e-3)
    clip = ws.data().to_frame().loc["<u>5"]
    assert (clip.label, clip.fold, clip.subject) == (ITALIC, 1, "2")


def test_predictions_as_frames(ws, tmp_path):
    oof = ws.find("good").predictions().to_frame()
    assert oof.loc["<u>5"].to_dict() == pytest.approx({BOLD: 0.1, ITALIC: 0.9})
    oof.iloc[0, 0] = 7  # a copy, although the stored array is read-only
    predicted = ws.predict("final")
    predicted.save(tmp_path / "out.parquet", proba=True)
    saved = pd.read_parquet(tmp_path / "out.parquet").set_index("id")
    pd.testing.assert_frame_equal(predicted.to_frame(), saved)
    assert list(saved.label) == [BOLD, ITALIC]


def test_reprs_say_what_matters(ws):
    assert repr(ws.find("weak")) == "<Run weak: complete, cv 0.6667 on 3 folds>"
    assert repr(ws.unranked()) == "[<Run broken: failed>]"
    assert repr(ws.champion()).startswith("<SavedBlend final: 2 members, estimate ")
    assert repr(ws.data().folds[1]) == "<Fold 1: 8 train rows, 4 valid>"
    assert repr(ws.find("good").predictions()) == "<Predictions: 12 rows, 2 classes>"
    assert repr(ws.predict("final")) == "<Predicted: 2 clips>"
    assert repr(ws.leaderboard()).splitlines()[1].split()[:2] == ["good", "1.0000"]
    assert repr(sensemble.Leaderboard(ws.leaderboard() * 10)).endswith("… and 10 more")


def test_html_shows_users_text_as_text(ws):
    run = ws.find("good")
    results = (
        ws.data(),
        run,
        *ws.unranked(),
        ws.leaderboard(),
        run.predictions(),
        ws.predict("good"),
    )
    for html in (result._repr_html_() for result in results):
        assert "&lt;b&gt;x&amp;y&lt;/b&gt;" in html
        assert not any(tag in html for tag in ("<b>", "<i>", "<u>"))
    assert "<td>good</td><td>0.6000</td>" in ws.champion()._repr_html_()


def test_unsaved_blends_and_flagged_predictions_show_like_the_rest(ws):
    blend = ws.try_blend(members=["weak"])
    assert blend.to_frame().weight.to_dict() == {"weak": 1}
    assert repr(blend) == "<Blend: 1 member, estimate 0.6667>"
    assert "<td>weak</td><td>1.0000</td>" in blend._repr_html_()
    assert repr(ws.predict("final").predictions) == "<Predictions: 2 rows, 2 classes>"
