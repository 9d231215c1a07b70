import numpy as np
import pytest

from sensemble import SensembleError


@pytest.fixture
def clips():
    return {"X": np.random.default_rng(0).normal(size=(40, 2, 6)), "y": ["a", "b"] * 20}


def test_clean_data_has_no_notes(ws, clips):
    assert ws.add_data("clean", clips).notes == []


@pytest.mark.parametrize("more", [{}, {"subject": np.arange(40) // 4}])
def test_identical_clips_share_a_fold(ws, clips, more):
    clips["X"][20:30] = clips["X"][:10]
    data = ws.add_data("duplicates", clips | more, folds=3)
    assert (data.fold_of[:10] == data.fold_of[20:30]).all()
    assert data.folds_keep_groups_apart == bool(more)
    assert data.notes == ["20 clips have duplicates, such as 0, 20. Duplicates share a fold."]


def test_duplicates_that_nothing_can_keep_together_are_named(ws, clips):
    clips["X"][21] = clips["X"][0]
    halves = np.arange(40) // 20
    assert ws.add_data("own", clips | {"fold": halves}, fold_column="fold").notes == [
        "Your folds split identical clips, such as 0, 21, which flatters CV. "
        "Without fold_column=, such clips share a fold.",
        "Identical clips have different labels, such as 0, 21.",
    ]
    with pytest.raises(SensembleError, match="tie all of its subjects together"):
        ws.add_data("tied", clips | {"subject": halves})


def test_flat_clips_tie_nobody_together(ws, clips):
    clips["X"][::4] = 0
    data = ws.add_data("idle", clips | {"subject": np.arange(40) // 8})
    assert (len(data.folds), data.notes) == (5, [])


def test_leaks_into_the_test_set_small_classes_and_dead_channels_are_reported(ws, clips):
    clips["X"][:, 1], clips["y"][0], clips["subject"] = 3, "rare", np.arange(40) // 8
    test = {"X": [clips["X"][0], clips["X"][1] + 1], "subject": [9, 4], "id": ["copy", "new"]}
    assert ws.add_data("leaky", clips, test=test).notes == [
        "Test clips that are also training clips: copy.",
        "Classes with too few clips or subjects to be in every fold: rare.",
        "Classes that lie in one fold, and so always count as errors: rare. "
        "Record them in other groups too.",
        "Channels that are constant or empty throughout: X[1].",
        "Subjects in both the training and the test clips: 4.",
    ]
