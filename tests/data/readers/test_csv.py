"""CSV files against the cells that they were written from."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensemble import SensembleError
from sensemble.data import readers
from sensemble.data.readers.formats import csv_file, read_table
from sensemble.workflows.csv_output import write_csv
from tests.helpers import store

CELLS = st.text('ab1é,;|"\n', max_size=5).map(lambda text: f"x{text}y")


def cells_of(file):
    table = read_table(file)
    return [list(row) for row in zip(*map(table.text, table.columns), strict=True)]


@given(
    st.lists(st.tuples(CELLS, CELLS, CELLS, st.integers(0, 2), st.booleans()), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from([64, 2**22]),
)
def test_rows_of_uneven_length_keep_their_places(tmp_path_factory, rows, separator, block):
    writer = csv.writer(text := io.StringIO(), delimiter=separator, quoting=csv.QUOTE_ALL)
    writer.writerows([["A title"], [], ["id", "b", "c"]])
    for *cells, spare, has_gap in rows:
        writer.writerows([cells + [""] * spare, *[[], [" "]] * has_gap])
    (file := tmp_path_factory.mktemp("uneven") / "t.csv").write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_file, "_BYTES_AT_ONCE", block)
        assert cells_of(file) == [cells for *cells, _, _ in rows]


@pytest.mark.parametrize(
    ("content", "cells"),
    [
        (b'id, b\n1, "x y"\n2, "p, ""q"""\n', [["1", "x y"], ["2", 'p, "q"']]),
        (b'"id",  "b"\n"1",  "x"\n2,\t"y" \n', [["1", "x"], ["2", "y"]]),
        (
            b'id,b\n1,5" disk\n2,"a\n3,""b"""\n4,c\n',
            [["1", '5" disk'], ["2", 'a\n3,"b"'], ["4", "c"]],
        ),
        (b"a;b\n1,5;2,5\n", [["1,5", "2,5"]]),
        (b"One, two\nThree, four\nid;p\nx;0,5\ny;0,5\n", [["x", "0,5"], ["y", "0,5"]]),
        (b"id,b\n1,a;b;c;d\n2,e;f;g;h\n", [["1", "a;b;c;d"], ["2", "e;f;g;h"]]),
        (b"id;\na\n;\nb\n", [["a"], ["b"]]),
        (b"id\na\nb;c\nd\n", [["a"], ["b;c"], ["d"]]),
        (b"id,b\n 3.0 ,'=1\n3,1.50\n", [["3", "=1"], ["3", "1.50"]]),
    ],
)
def test_separators_and_quotes(tmp_path, content, cells):
    (file := tmp_path / "t.csv").write_bytes(content)
    assert cells_of(file) == cells


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'id,b\n1,x\n2,"y\n3,z\n', "line 3 opens a quote that is never closed"),
        (b'id,b\n1,x\n2,"y', "line 3 opens a quote that is never closed"),
        (b'id,b\n1,"oops\n2,x\n3,"oops\n4,x\n', "line 2 opens a quote that is never closed"),
        (b'id,b\n1,x\n2, "see\nalso 1, 2"\n', "line 3 opens a quote after a space"),
        (b'id,b\n1,"x\n' + b"2,y\n" * 1000, "line 2 opens a quote that is never closed"),
        (b"id,b\n" + b"1,x\n" * 99 + b"2," + b"y" * 3000 + b"\n3,z\n", "over 2 MB long"),
        (b"Title\n\nid,b\n1,2\n\n \n3,4,\n,\n5\n", "data row 3 has 1 cell, starting with '5'"),
    ],
)
def test_a_broken_file_is_refused_with_its_place(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(csv_file, "_BYTES_AT_ONCE", 1000)
    (file := tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(SensembleError, match=message):
        read_table(file)


def test_thousands_of_columns(tmp_path):
    values = np.random.default_rng(0).integers(100, size=(30, 4100))
    pd.DataFrame(values).add_prefix("c").to_csv(tmp_path / "wide.csv", index=False)
    table = read_table(tmp_path / "wide.csv")
    np.testing.assert_array_equal([table.numbers(name) for name in table.columns], values.T)


def test_each_file_of_a_folder_may_be_saved_its_own_way(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(12):
        clip = pd.DataFrame(rng.normal(size=(6, 3)).round(3), columns=["acc_x", "acc_y", "acc_z"])
        for folder in ("alike", "mixed"):
            (tmp_path / folder / f"g{number % 2}").mkdir(parents=True, exist_ok=True)
        clip.to_csv(tmp_path / f"alike/g{number % 2}/{number}.csv", index=False)
        clip = clip.sample(frac=1, axis=1, random_state=number)
        clip = clip.rename(columns=str.upper if number % 5 else str)
        file, way = tmp_path / f"mixed/g{number % 2}/{number}.csv", number % 4
        if way == 3:
            clip.to_parquet(file.with_suffix(".parquet"))
        else:
            clip.to_csv(file, index=False, sep=",;\t"[way], decimal=".,."[way])
    alike, mixed = (
        store(tmp_path / f"{folder}-data", readers.read(tmp_path / folder))
        for folder in ("alike", "mixed")
    )
    assert mixed.identity == alike.identity


@given(st.lists(CELLS, min_size=1), st.integers(0, 999))
def test_written_text_and_probabilities_read_back_exactly(tmp_path_factory, ids, seed):
    values = (np.random.default_rng(seed).random((len(ids), 2)) ** 20).astype(np.float32)
    file = tmp_path_factory.mktemp("written") / "out.csv"
    write_csv(file, ["id", "a,b", "c"], [np.array(ids), *values.T], for_spreadsheets=True)
    with file.open(encoding="utf-8", newline="") as text:
        header, *rows = csv.reader(text)
    assert (header, [row[0] for row in rows]) == (["id", "a,b", "c"], ids)
    np.testing.assert_array_equal(np.array([row[1:] for row in rows], dtype=np.float32), values)
