"""A long table, a label table and an OOF file, as people and spreadsheets save them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensemble import SensembleError
from sensemble.core import limits
from sensemble.core.settings import from_yaml
from sensemble.data import readers, source
from sensemble.data.readers.formats import csv_file, read_table
from sensemble.data.readers.probabilities import read_oof
from sensemble.data.readers.tables import column_store, signals
from sensemble.workflows.csv_output import write_csv
from tests.helpers import store
from tests.layouts import recordings

LABELS = pd.DataFrame({"id": [f"{row:03}" for row in range(15)], "label": ["NA", "None", "é"] * 5})
OOF = LABELS[["id"]].assign(
    **{"NA": 0.125, "None": np.arange(15) / 32, "é": 0.875 - np.arange(15) / 32}
)


def csv(table, **options):
    return table.to_csv(index=False, **options)


def lines(change):
    return lambda table: "\n".join(change(csv(table).splitlines(), len(table.columns)))


WAYS = {
    "semicolons and decimal commas": lambda table: csv(table, sep=";", decimal=","),
    "quoted decimal commas": lambda table: csv(table, decimal=","),
    "tabs": lambda table: csv(table, sep="\t"),
    "a BOM and CRLF": lambda table: "\ufeff" + csv(table, lineterminator="\r\n"),
    "a title": lambda table: "Study 7\n\n" + csv(table),
    "a title with a comma": lambda table: "Labels, March 2026\n" + csv(table),
    "a padded title": lines(lambda rows, width: ["Study 7" + "," * (width - 1), *rows]),
    "empty rows": lines(lambda rows, width: [*rows[:3], "", "," * (width - 1), *rows[3:], "", ""]),
    "a row of spaces": lines(lambda rows, width: [*rows[:3], "   ", *rows[3:]]),
    "mixed line ends": lines(
        lambda rows, width: [row + "\r" * (at % 2) for at, row in enumerate(rows)]
    ),
    "untidy headers": lambda table: csv(table.rename(columns=lambda name: f" {name.upper()} ")),
    "spaces after commas": lambda table: csv(table).replace(",", ", "),
    "an empty last column": lines(lambda rows, width: [f"{row}," for row in rows]),
    "reordered": lambda table: csv(table.sample(frac=1, random_state=0).iloc[:, ::-1]),
    "with its index": lambda table: table.to_csv(),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    return [
        store(folder / str(len(table)), readers.read(table)) for table in (recordings(), LABELS)
    ]


@pytest.mark.parametrize("way", WAYS)
def test_each_kind_of_table_reads_as_the_clean_one(clean, tmp_path, way):
    def saved(table):
        (file := tmp_path / "my table [1]*.csv").write_bytes(WAYS[way](table).encode())
        return file

    for number, (table, expected) in enumerate(zip((recordings(), LABELS), clean, strict=True)):
        assert (
            store(tmp_path / str(number), readers.read(saved(table))).identity == expected.identity
        )
    oof, _ = read_oof(read_table(saved(OOF)), clean[1])
    np.testing.assert_array_equal(oof.in_class_order(OOF.columns[1:]), OOF.iloc[:, 1:])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [*rows[:-1], rows[-1].rpartition(",")[0]], "data row 576 has 7 cells"),
        (lambda rows: [*rows, "Total"], "data row 577 has 1 cell"),
        (lambda rows: [*rows[:5], rows[5] + ",1", *rows[6:]], "column 9 has no name.*data row 5"),
        (
            lambda rows: [*rows, *rows[1:] * 40, rows[1] + ",1"],
            "column 9 has no name.*data row 23617",
        ),
        (
            lambda rows: [*rows[:5], rows[5].rpartition(",")[0] + ',"1,234"', *rows[6:]],
            r"'1,234' in the numeric column 'acc_z' \(data row 5",
        ),
        (lambda rows: [*rows, *rows], "'frame' is 'frame' in data row 577"),
        (lambda rows: [row.split(",", 5)[5] for row in rows[1:]], "no header"),
    ],
)
def test_what_could_be_read_two_ways_is_refused(tmp_path, change, message):
    (file := tmp_path / "t.csv").write_text("\n".join(change(csv(recordings()).splitlines())))
    with pytest.raises(SensembleError, match=message):
        readers.read(file)


def test_reading_in_small_pieces_changes_nothing(clean, tmp_path, monkeypatch):
    monkeypatch.setattr(csv_file, "_BYTES_AT_ONCE", 2000)
    monkeypatch.setattr(column_store, "_BYTES_IN_MEMORY", 5000)
    monkeypatch.setattr(signals, "_VALUES_AT_ONCE", 200)
    monkeypatch.setattr(source, "_VALUES_A_PART", 300)
    (file := tmp_path / "t.csv").write_text(WAYS["reordered"](recordings()))
    loaded = readers.read(file)
    assert store(tmp_path / "data", loaded).identity == clean[0].identity
    parts = list(loaded.in_chunks())
    assert len(parts) > 3
    assert sorted(digest for part in parts for digest in part.digests) == sorted(
        clean[0].clips.digests
    )


@given(
    st.lists(
        st.text("=+-@'1a.,\"", min_size=1).filter(lambda text: not text.endswith(".0")), min_size=1
    )
)
def test_no_written_cell_is_a_formula_and_each_reads_back(tmp_path_factory, labels):
    file = tmp_path_factory.mktemp("cells") / "out.csv"
    columns = [np.arange(len(labels) + 2), np.array(["=1+1", "-1", *labels])]
    write_csv(file, ["id", "label"], columns, for_spreadsheets=True)
    cells = pd.read_csv(file, dtype=str)["label"].tolist()
    assert cells[:2] == ["'=1+1", "-1"]
    assert not [cell for cell in cells if cell[0] in "=@" and len(cell) > 1]
    assert read_table(file).text("label")[2:] == labels


def test_what_is_beyond_a_limit_is_refused_unread(ws, tmp_path):
    with (huge := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.BYTES.most + 1)
    bomb = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    attempts = {
        "bytes": lambda: readers.read(huge),
        "columns": lambda: readers.read({f"c{number}": [1] for number in range(20_001)}),
        "characters": lambda: readers.read({"label": ["a" * 1001]}),
        "classes": lambda: ws.add_data("many", {"label": [*range(10_001)] * 2}),
        "folds": lambda: ws.add_data("many", LABELS, folds=10**9),
        "values in one clip": lambda: readers.read(np.broadcast_to(0.0, (1, 10**5, 10**5))),
        "values or more": lambda: from_yaml(bomb, "bomb.yaml"),
        "bytes of YAML": lambda: ws.add_data("x", LABELS, schema=huge),
    }
    for what, attempt in attempts.items():
        with pytest.raises(SensembleError, match=f"{what}.*, and the limit is"):
            attempt()
