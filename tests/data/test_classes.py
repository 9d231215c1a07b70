"""From labels to classes, and what gives them away."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensemble import SensembleError
from sensemble.data.spelling import commonest_spellings, respelled
from tests.helpers import labelled, store
from tests.layouts import recordings


def test_spellings_of_a_word_merge_under_the_commonest(ws):
    table = {"label": ["Clap"] * 5 + ["CLAP", "clap."] + ["thumbs up"] * 5 + ["thumbs_up"]}
    groups = {"class_groups": {"loud": ["clap"]}}
    data = ws.add_data("merged", table, schema=groups)
    assert data.summary()["class_counts"] == {"Clap": 7, "thumbs up": 6}
    assert data.class_groups["loud"] == ["Clap"]
    assert "'CLAP' as 'Clap', 'clap.' as 'Clap'" in data.notes[0]
    assert len(ws.add_data("exact", table, exact_labels=True).classes) == 5


@pytest.mark.parametrize(
    "pair", ["a A", "C C#", "-1 1", "1.5 15", "rot-90 rot90", "R R'", "? !", "s1_11 s11_1", "A A-"]
)
def test_real_differences_stay(tmp_path, pair):
    assert set(store(tmp_path, labelled(pair.split() * 5)).classes) == set(pair.split())


def test_names_are_respelled_only_where_it_is_plain():
    assert respelled(["A01", "a01", "Wave!", "b"], ["a01", "wave"]) == ["a01", "a01", "wave", "b"]
    assert respelled(["CLAP", "Clap"], ["clap", "Clap"]) == ["CLAP", "Clap"]
    assert respelled(["A", "C#", "-1"], ["a", "C", "1"]) == ["a", "C#", "-1"]
    assert respelled(["cafe\u0301"], ["café"]) == ["café"]
    assert respelled(["A", "a"], ["a", "b"]) == ["A", "a"]


@given(st.lists(st.text("aAb1 .-#", min_size=1, max_size=3)))
def test_merging_ignores_order_and_leaves_nothing_to_merge(names):
    usual = commonest_spellings(names)
    assert usual == commonest_spellings(names[::-1])
    assert commonest_spellings(usual.get(name, name) for name in names) == {}


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.arange(40) / 7, "a regression target"),
        (np.arange(200) % 40 / 7, "a regression target"),
        ([f"clip {number % 38}" for number in range(40)], "ids or measurements"),
    ],
)
def test_what_is_no_class_is_refused(tmp_path, labels, message):
    source = labelled(labels, subject=np.arange(len(labels)) % 3)
    with pytest.raises(SensembleError, match=f"{message}.*label=.*exact_labels=True"):
        store(tmp_path, source)


def test_a_few_fractions_are_classes(tmp_path):
    assert store(tmp_path, labelled([0.5, 1.0, 1.5] * 5)).classes == ("0.5", "1.0", "1.5")


def test_y_beside_x_is_an_axis(ws):
    x, y = np.random.default_rng(0).random((2, 20))
    assert ws.add_data("labels", {"x": x, "y": y, "label": ["a", "b"] * 10}).classes == ("a", "b")
    long = recordings().rename(columns={"acc_x": "x", "acc_y": "y"})
    assert ws.add_data("long", long).classes == ("clap", "wave")
    assert ws.add_data("only y", {"x": x, "y": [0, 1] * 10}).classes == ("0", "1")


def test_a_repeated_header_is_no_sample(ws, tmp_path):
    rows = [f"{number},{'ab'[number % 2]}\n" for number in range(20)]
    text = "".join(["id,label\n", *rows[:9], "\ufeffid,Label\n", *rows[9:]])
    (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
    assert ws.add_data("d", tmp_path / "labels.csv").summary()["class_counts"] == {"a": 10, "b": 10}


def test_a_channel_that_holds_the_labels_code_is_named(ws):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 3, 10)), rng.permutation(60) % 3
    X[:, 0] += y[:, None] / 2  # which tells something, as a real signal does
    assert ws.add_data("sound", (X, y)).notes == []
    X[:, 2] = X[:, 2] / 10 + np.array([7, 2, 3])[y, None]
    (note,) = ws.add_data("leaky", (X, y)).notes
    assert note.startswith("Channels whose mean predicts the label almost by itself: X[2].")
