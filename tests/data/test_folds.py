import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from sensemble import SensembleError
from sensemble.core.ordering import natural_order
from sensemble.data.folds.fold import draw_folds
from tests.helpers import labelled, store


def table(seed, rows, classes, groups):
    rng = np.random.default_rng(seed)
    ids = np.array([f"clip{row}" for row in range(rows)])
    return (
        ids,
        rng.integers(classes, size=rows).astype(str),
        rng.integers(groups, size=rows).astype(str),
    )


@given(
    st.integers(0, 999), st.integers(30, 80), st.integers(2, 5), st.integers(2, 12), st.booleans()
)
def test_folds_ignore_row_order_keep_groups_whole_and_are_never_empty(
    seed, rows, classes, group_count, grouped
):
    ids, labels, groups = table(seed, rows, classes, group_count)
    order = np.random.default_rng(seed).permutation(rows)

    folds = draw_folds(ids, labels, groups if grouped else None, 5)
    shuffled = draw_folds(ids[order], labels[order], groups[order] if grouped else None, 5)

    assert (shuffled == folds[order]).all()
    assert set(folds) == set(range(min(5, len(set(groups))) if grouped else 5))
    if grouped:
        assert all(len(set(folds[groups == group])) == 1 for group in groups)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("grouped", [False, True])
@given(st.integers(0, 999), st.integers(2, 30), st.integers(8, 60), st.integers(2, 7))
def test_folds_are_scikit_learns_with_seed_42(grouped, seed, classes, group_count, count):
    _, labels, groups = table(seed, 240, classes, group_count)
    ids, numbers = [f"{row:03}" for row in range(240)], labels.astype(int)
    folds = draw_folds(ids, labels, groups if grouped else None, count)
    splitter = (StratifiedGroupKFold if grouped else StratifiedKFold)(
        count, shuffle=True, random_state=42
    )
    splits = splitter.split(ids, numbers, groups.astype(int) if grouped else None)
    for index, (_, valid) in enumerate(splits):
        assert np.flatnonzero(folds == index).tolist() == valid.tolist()


@given(st.integers(0, 999))
def test_no_fold_is_empty_when_each_subject_has_one_class(seed):
    sizes = np.random.default_rng(seed).integers(5, 40, size=6)
    groups = np.repeat(list("abcdef"), sizes)
    labels = np.repeat(list("xyzxyw"), sizes)
    assert set(draw_folds(np.arange(len(groups)).astype(str), labels, groups, 5)) == set(range(5))


@pytest.mark.parametrize("column", ["subject", "Participant_ID", "signer", "group", "user id"])
def test_subjects_are_found_without_a_flag(tmp_path, column):
    data = store(tmp_path, labelled([0, 1] * 9, **{column: np.repeat([1, 2, 3], 6)}))
    assert data.group_column == column
    assert data.fold_of.tolist() == [0] * 6 + [1] * 6 + [2] * 6
    assert data.population == "new people"


def test_one_fold_a_subject(tmp_path):
    data = store(tmp_path, labelled([0, 1] * 7, subject=np.repeat(range(7), 2)), folds="subject")
    assert len(data.folds) == 7


def test_own_folds_that_split_a_subject_do_not_claim_new_people(tmp_path):
    source = labelled([0, 1] * 4, subject=[1, 1, 1, 1, 2, 2, 2, 2], split=[1, 1, 2, 2] * 2)
    data = store(tmp_path, source, fold_column="split")
    assert data.fold_of.tolist() == [0, 0, 1, 1] * 2
    assert data.population == "new clips from the same people"


def test_extra_columns_are_balanced_too(tmp_path):
    hand = ["left"] * 10 + ["right"] * 90
    data = store(tmp_path, labelled([0, 1] * 50, hand=hand), stratify=["hand"])
    assert np.bincount(data.fold_of[:10]).tolist() == [2] * 5


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([0, 1] * 5, {"folds": 1}, "at least 2 folds"),
        ([0, 1] * 5, {"folds": "many"}, "a number or 'subject'"),
        ([0, 1] * 5, {"folds": "subject"}, "names none"),
        ([0, 1] * 5, {"group": "who"}, "Unknown column 'who'"),
        ([0, 1] * 5, {"metric": "acuracy"}, "Did you mean 'accuracy'"),
        (range(10), {}, "No class has the two clips"),
        ([0] * 10, {}, "two classes"),
        ([0, 1, ""] * 5, {}, "label is missing for the clips id2"),
    ],
)
def test_impossible_folds_are_explained(tmp_path, labels, options, message):
    with pytest.raises(SensembleError, match=message):
        store(tmp_path, labelled(labels), **options)


@pytest.mark.parametrize(("classes", "clips"), [(52, 2), (7, 3), (3, 4), (2, 2)])
def test_a_few_clips_a_class_lie_in_different_folds(tmp_path, classes, clips):
    labels = np.random.default_rng(0).permutation(np.arange(classes * clips) % classes)
    data = store(tmp_path, labelled(labels))
    assert len(data.folds) == min(5, len(labels))
    assert np.ptp(np.bincount(data.fold_of)) <= 1
    assert all(np.bincount(data.labels[fold.valid]).max() == 1 for fold in data.folds)


def test_numbers_in_names_sort_as_numbers():
    assert natural_order(["10", "2", "b", "a10", "a2", "02"]) == ["02", "2", "10", "a2", "a10", "b"]


@given(st.lists(st.text("ab-0019 é", max_size=6)))
def test_natural_order_is_that_of_words_and_whole_numbers(names):
    def key(name):
        parts = re.split("([0-9]+)", name)
        return [int(part) if index % 2 else part for index, part in enumerate(parts)], name

    assert natural_order(names) == sorted(set(names), key=key)
