"""Every format gives the values that were saved in it, and every layout can be reached."""

import gzip
import json
import uuid

import cbor2
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from scipy.io import savemat

from sensemble import SensembleError
from sensemble.data import readers
from sensemble.data.readers import Reading, formats, layouts
from tests.data.readers.saved import AXES, assert_holds, clips, save
from tests.layouts import recordings

EXAMPLES = {
    "signeval": {"folder/train/1_A/SAMPLE_1/SAMPLE_1_RTM1.npy": ""},
    "train_test_folder": {"folder/train.csv": ""},
    "partitioned_parquet": {"folder/subject=1/0.parquet": ""},
    "array_folder": {"folder/X.npy": "", "folder/y.npy": ""},
    "folder": {"folder.npz/walk/1.csv": ""},
    "uea": {"clips.ts": ""},
    "ucr": {"clips.tsv": "1\t0.5\t0.7\n"},
    "single_file": {"clips.tsv": "id\tx\ty\n"},
}


def frame(values):
    return pd.DataFrame(values, columns=AXES)


def text(change=str, encoding="utf-8", **options):
    return lambda file, values: file.write_bytes(
        change(frame(values).to_csv(**{"index": False} | options)).encode(encoding)
    )


def sample(values):
    sensors = [{"name": name, "units": "g"} for name in AXES]
    return {"payload": {"interval_ms": 16, "sensors": sensors, "values": values.tolist()}}


def arff(file, values):
    head = "@relation r\n" + "".join(f"@attribute {name} numeric\n" for name in AXES)
    file.write_text(f"{head}@data\n{frame(values).to_csv(index=False, header=False)}")


WRITERS = {
    "bare.csv": text(header=False),
    "bare with decimal commas.csv": text(header=False, sep=";", decimal=","),
    "spaces and decimal commas.txt": text(header=False, sep=" ", decimal=","),
    "spaces below a title.dat": text(lambda rows: f"Walk of 3 May\n\n{rows}", sep=" "),
    "aligned.txt": lambda file, values: np.savetxt(file, values, "%10.3f"),
    "numpy's header.txt": lambda file, values: np.savetxt(file, values, header=" ".join(AXES)),
    "pandas' numbers.csv": lambda file, values: pd.DataFrame(values).to_csv(file),
    "ends in semicolons.txt": text(header=False, lineterminator=";\r\n"),
    "comments.csv": text(lambda rows: f"# a, b, c\n# rate: 50\n{rows}"),
    "units.csv": text(lambda rows: rows.replace("\n", "\ng,g,g\n", 1)),
    "double spaced.csv": text(lineterminator="\r\r\n"),
    "windows.csv": text(lambda rows: f"Übung\n{rows}", "cp1252", sep=";", decimal=","),
    "unicode.txt": text(encoding="utf-16", sep="\t", lineterminator="\r\n"),
    "unknown ending.imu": text(),
    "packed.csv.gz": lambda file, values: file.write_bytes(
        gzip.compress(frame(values).to_csv(index=False).encode())
    ),
    "book.xlsx": lambda file, values: frame(values).to_excel(file, index=False, startrow=2),
    "table.parquet": lambda file, values: frame(values).to_parquet(file),
    "array.npy": np.save,
    "archive.npz": lambda file, values: np.savez(file, imu=np.asfortranarray(values)),
    "plain.mat": lambda file, values: savemat(file, {"d": values, "rate": 50}),
    "struct.mat": lambda file, values: savemat(file, {"s": {"imu": values, "note": "ok"}}),
    "weka.arff": arff,
    "sample.json": lambda file, values: file.write_text(json.dumps(sample(values))),
    "sample.cbor": lambda file, values: file.write_bytes(cbor2.dumps(sample(values))),
}


@pytest.mark.parametrize("name", layouts.LAYOUTS)
def test_no_layout_is_hidden_by_one_that_is_listed_before_it(tmp_path, name):
    for file, content in EXAMPLES[name].items():
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text(content)
    (path,) = tmp_path.iterdir()
    assert layouts.layout_of(path, Reading()).__name__.endswith(f".{name}")


def test_every_format_has_a_sample():
    assert set(map(formats.format_of, WRITERS)) >= set(formats.FORMATS.values())


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_its_values_and_names_a_damaged_file(ws, tmp_path, name):
    truth = save(tmp_path, "{label}/{subject}" + formats.ending(name), WRITERS[name])
    assert_holds(ws.add_data("d", tmp_path, dry_run=True), truth)
    if formats.format_of(name) not in ("csv_file", None) or name.endswith(".gz"):
        (file := min(tmp_path.glob("lift/*"))).write_bytes(file.read_bytes()[:70])
        with pytest.raises(SensembleError, match=file.name):
            ws.add_data("d", tmp_path, dry_run=True)


@given(
    st.lists(st.text("aéÜßµ°²€œ", min_size=1, max_size=6), min_size=1, max_size=30),
    st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
    st.sampled_from([0, 99]),
)
def test_text_is_decoded_as_it_was_encoded(tmp_path_factory, labels, encoding, plain_rows):
    labels = ["a"] * plain_rows + labels
    file = tmp_path_factory.mktemp("text") / "t.csv"
    pd.DataFrame({"label": labels}).to_csv(file, index_label="id", encoding=encoding)
    assert readers.read(file).labels == labels


def test_a_partitioned_table_is_one_table_whatever_its_types(ws, tmp_path):
    table = recordings()
    ids = {name: uuid.uuid5(uuid.NAMESPACE_OID, name) for name in table["sequence_id"]}
    expected = ws.add_data("long", table.assign(sequence_id=table["sequence_id"].map(ids).map(str)))
    stored = pa.Table.from_pandas(table.drop(columns="sequence_id")).append_column(
        "sequence_id", pa.array([ids[name].bytes for name in table["sequence_id"]], pa.uuid())
    )
    for subject in set(table["subject"]):
        part = stored.filter(pa.array(table["subject"] == subject)).drop_columns("subject")
        (folder := tmp_path / f"subject={subject}").mkdir()
        for number, rows in enumerate([part[:30], part[30:]]):  # which cuts a clip in two
            label = rows["label"].cast(pa.string_view())
            rows = rows.drop_columns("label").append_column("label", label)
            parquet.write_table(rows, folder / f"part-{number}.parquet")
    (tmp_path / "_SUCCESS").touch()
    data = ws.add_data("parts", tmp_path)
    assert (data.identity, data.notes) == (expected.identity, expected.notes)


def test_an_export_of_edge_impulse_has_labels_a_rate_and_test_clips(ws, tmp_path):
    for split in ("training", "testing"):
        truth = save(tmp_path / split, "{label}.{subject}.json", WRITERS["sample.json"])
        files = [
            {
                "path": f"{label}.{subject}.json",
                "label": {"type": "label", "label": label},
                "metadata": {"subject": subject},
            }
            for label, subject in truth
        ]
        (tmp_path / split / "info.labels").write_text(json.dumps({"files": files}))
    data = ws.add_data("d", tmp_path)
    assert_holds(data, truth)
    assert (data.summary()["rate"], data.group_column, len(data.test)) == (62.5, "subject", 10)
    assert "lift" not in "".join(data.test.ids)


@pytest.mark.parametrize("form", [".ts", ".tsv", ".txt", ".arff", "relational.arff"])
def test_an_archives_folder_reads_alike_in_each_of_its_formats(ws, tmp_path, form):
    truth = {(str(len(label)), s): values for (label, s), values in clips(channels=1).items()}
    rows = [(label, list(map(str, values.ravel()))) for (label, _), values in truth.items()]
    frames = "".join(f"@attribute att{frame} numeric\n" for frame in range(24))
    end = "@attribute target {4,8}\n@data\n"
    head, line = {
        ".ts": ("@classLabel true 4 8\n@data\n", lambda y, x: f"{','.join(x)}:{y}"),
        ".tsv": ("", lambda y, x: "\t".join([y, *x])),
        ".txt": ("", lambda y, x: "  ".join(["", f"{float(y):e}", *x])),
        ".arff": (f"@relation r\n{frames}{end}", lambda y, x: ",".join([*x, y])),
        "relational.arff": (
            f"@relation r\n@attribute c relational\n{frames}@end c\n{end}",
            lambda y, x: f"'{','.join(x)}',{y}",
        ),
    }[form]
    for split in ("TRAIN", "TEST"):
        file = tmp_path / f"Toy_{split}{form.removeprefix('relational')}"
        file.write_text(head + "\n".join(line(*row) for row in rows))
    data = ws.add_data("d", tmp_path)
    assert_holds(data, truth)
    assert (len(data.test), str(data.clips.sensors[0])) == (10, "X (plain, 1 channel)")
