import numpy as np
import pytest

from sensemble.analysis.comparison import compare
from tests.helpers import Stored, labelled, store

LABELS = np.arange(240) % 4
RIGHT = np.eye(4, dtype=np.float32)[LABELS]


def wrong_on(rows):
    return np.where(rows[:, None], np.roll(RIGHT, 1, axis=1), RIGHT)


def against_right(data, probabilities, folds=()):
    first, second = Stored("a", data, probabilities, folds), Stored("b", data, RIGHT)
    return compare(data, ("a", "b"), first.predictions(), second.predictions())


@pytest.mark.parametrize(
    ("subjects", "wrong", "outcome"),
    [
        (4, np.arange(240) < 60, "too few subjects"),  # a gap by clip, that one subject makes
        (6, np.arange(240) < 40, "noise"),  # the same, among enough subjects
        (4, np.arange(240) < 2, "noise"),  # no gap by clip either
        (4, np.arange(240) % 2 == 0, "worse"),
    ],
)
def test_few_subjects_are_blamed_only_for_a_gap_that_they_hide(tmp_path, subjects, wrong, outcome):
    data = store(tmp_path, labelled(LABELS, subject=np.arange(240) * subjects // 240), folds=2)
    found = against_right(data, wrong_on(wrong))
    assert (found.outcome, found.subjects) == (outcome, subjects)
    assert ("too few subjects to tell" in found.verdict) == (outcome == "too few subjects")
    assert (found.summary()["outcome"], found.summary()["noise"]) == (outcome, outcome != "worse")


def test_one_subject_of_several_settles_nothing(tmp_path):
    data = store(tmp_path, labelled(LABELS, subject=np.arange(240) // 80), folds="subject")
    found = against_right(data, wrong_on(np.arange(240) % 2 == 0), folds=(0,))
    assert (found.outcome, found.subjects) == ("too few subjects", 1)


def test_without_subjects_the_clips_decide(tmp_path):
    found = against_right(store(tmp_path, labelled(LABELS)), wrong_on(np.arange(240) < 60))
    assert (found.outcome, found.subjects) == ("worse", None)


@pytest.mark.parametrize("noun", ["session", "recording"])
def test_other_groups_are_not_called_subjects(tmp_path, noun):
    data = store(tmp_path, labelled(LABELS, **{noun: np.arange(240) // 60}), folds=2, group=noun)
    found = against_right(data, wrong_on(np.arange(240) < 60))
    assert (found.outcome, found.subjects) == ("noise", None)
    assert found.verdict == f"There are too few {noun}s to tell 'a' and 'b' apart."
