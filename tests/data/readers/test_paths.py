"""Facts from paths, proposed patterns, zips, and the account of every file."""

import gc
import shutil
import tempfile
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sensemble import SensembleError
from sensemble.core import limits
from sensemble.core.progress import SensembleWarning
from sensemble.data.readers.paths.inventory import File
from sensemble.data.readers.paths.patterns import matches
from sensemble.data.readers.paths.proposal import proposed_pattern
from tests.data.readers.saved import advice, as_csv, assert_holds, clips, save
from tests.helpers import TINY, contents
from tests.layouts import recordings

PATTERN = "{subject}/{label}_{take:d}.csv"


@pytest.mark.parametrize(
    "name",
    [
        "{subject}/{label}_1.csv",
        "{subject}/{subject}_{label}.csv",
        "{label}/{subject}_take1.csv",
        "{label}/{subject}/1.csv",
        "{subject}-{label}.csv",
        "data/{subject}/{label} 01.CSV",
    ],
)
def test_the_proposed_pattern_gives_the_labels_and_the_subjects(ws, tmp_path, name):
    truth = save(tmp_path, name)
    try:
        said = " ".join(ws.add_data("d", tmp_path, dry_run=True).notes)
        assert "The classes are the folders' names" in said
    except SensembleError as error:
        said = error
    data = ws.add_data("d", tmp_path, pattern=advice(said, "pattern"), folds="subject")
    assert_holds(data, truth)
    assert data.summary()["groups"] == 5


@given(
    st.lists(st.text("ap1_-. {/", min_size=1, max_size=7), min_size=2, max_size=6, unique=True),
    st.booleans(),
)
@settings(max_examples=300)
def test_any_names_give_a_pattern_that_fits_most_of_them_or_none(names, needs_label):
    files = [File(Path(name), f"{name}.csv", Path()) for name in names]
    if pattern := proposed_pattern(files, needs_label, are_frames=False):
        assert len(matches(pattern, files)) >= 2


def test_refusals_for_no_subjects_and_no_match_lead_to_a_pattern(ws, tmp_path):
    truth = save(tmp_path, "{label}/{subject}.csv")
    for options in ({"folds": "subject"}, {"pattern": "{label}.txt"}):
        with pytest.raises(SensembleError) as refusal:
            ws.add_data("d", tmp_path, **options)
        pattern = advice(str(refusal.value).partition("The names")[2], "pattern")
        assert_holds(ws.add_data("d", tmp_path, pattern=pattern, folds="subject"), truth)


@pytest.mark.parametrize("pattern", ["{label", "{a.b}.csv", "{label:?}.csv"])
def test_a_faulty_pattern_is_explained(ws, tmp_path, pattern):
    save(tmp_path)
    with pytest.raises(SensembleError, match="pattern="):
        ws.add_data("d", tmp_path, pattern=pattern)


def test_later_files_need_no_options_and_stored_test_clips_hide_their_labels(ws, tmp_path):
    def bare(file, values):
        np.savetxt(file, values, delimiter=",")

    save(folder := tmp_path / "all", write=bare)
    data = ws.add_data("d", folder, test=folder, pattern=PATTERN, columns="acc_x,acc_y,acc_z")
    assert not any(b"lift" in content for content in contents(data.folder / "test").values())
    ws.train(TINY, name="run")
    every = ws.predict("run", folder)
    assert every.scored_rows == 10
    assert ws.predict("run", folder / "p02").scored_rows == 2
    new = shutil.copy(folder / "p01/lift_1.csv", tmp_path / "new.csv")
    np.testing.assert_allclose(
        ws.predict("run", new).predictions.probabilities,
        every.predictions.probabilities[:1],
        atol=1e-6,
    )
    (folder / "README.md").write_text("Recorded in May.")
    with pytest.warns(SensembleWarning, match="README"):
        ws.predict("run", folder)


@pytest.mark.parametrize(
    ("shape", "kind"), [((15,), "plain"), ((300,), "plain"), ((5, 3), "landmarks")]
)
def test_a_file_for_each_frame(ws, tmp_path, shape, kind):
    def by_frame(file, values):
        for number, frame in enumerate(values):
            np.save(file.with_name(f"{number}.npy"), frame.reshape(shape))

    truth = save(tmp_path, "{label}/{subject}/0.npy", by_frame, frames=12, channels=np.prod(shape))
    with pytest.raises(SensembleError) as refusal:
        ws.add_data("d", tmp_path)
    pattern = advice(refusal.value, "pattern")
    if kind == "landmarks":  # a matrix could as well be a whole take, so the user renames the field
        pattern = pattern.replace("{take}", "{frame}")
    data = ws.add_data("d", tmp_path, pattern=pattern)
    assert_holds(data, truth)
    assert data.clips.sensors[0].kind == kind


def test_every_file_is_read_or_counted(ws, tmp_path):
    truth = save(tmp_path, "{label}/{subject}.csv")
    (tmp_path / "lift/p01.csv").rename(tmp_path / "lift/__p01.txt")
    others = {
        "README.txt": b"Recorded on 3 May.\nAsk us, if in doubt.\n",
        "train.txt": b"lift/p01.csv\nlift/p02.csv\n",
        "subjects.csv": b"subject,age\np01,30\np02,31\n",
        "lift/photo.jpg": b"\xff\xd8\0\0",
        "lift/p06.csv": b"acc_x,acc_y,acc_z\n",
        "lift/p07.csv": b"",
        "lift/about.csv": b"note,by\nwindy,me\n",
    }
    for name, content in (others | {".DS_Store": b"", "lift/Thumbs.db": b""}).items():
        (tmp_path / name).write_bytes(content)
    data = ws.add_data("d", tmp_path, dry_run=True)
    assert_holds(data, truth)
    said = " ".join(data.notes)
    assert [name for name in others if name not in said] == []
    assert "Thumbs" not in said
    assert ws.datasets() == []


def test_files_with_several_clips_each_are_not_read_as_one_clip(ws, tmp_path):
    for subject, rows in (table := recordings()).groupby("subject"):
        rows.drop(columns="subject").to_csv(tmp_path / f"{subject}.csv", index=False)
    expected = ws.add_data("long", table).identity
    assert ws.add_data("d", tmp_path, pattern="{subject}.csv").identity == expected


@pytest.mark.parametrize("ending", ["csv", "npy", "mat", "zip"])
def test_lfs_pointers_are_named(ws, tmp_path, ending):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:1ea4\nsize 3672\n"
    save(tmp_path, "{label}/{subject}." + ending, lambda file, _: file.write_text(pointer))
    with pytest.raises(SensembleError, match=r"Git LFS pointer.*git lfs pull"):
        ws.add_data("d", tmp_path)


def test_an_unknown_format_leads_to_python(ws, tmp_path):
    truth = save(tmp_path, "{label}_{subject}.wav", lambda file, _: file.write_bytes(b"RIFF\0\0"))
    with pytest.raises(SensembleError, match=r"WAV.*'X': clips, 'y': labels, 'subject': subjects"):
        ws.add_data("d", tmp_path)
    labels, subjects = zip(*truth, strict=True)
    given = {"X": [values.T for values in truth.values()], "y": labels, "subject": subjects}
    assert_holds(ws.add_data("d", given), truth)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_a_zip_reads_as_its_folder_and_leaves_nothing(ws, tmp_path, scratch):
    truth = save(tmp_path / "set")
    archive = shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")
    assert_holds(ws.add_data("d", archive, pattern=PATTERN), truth)
    gc.collect()
    assert list(scratch.iterdir()) == []
    as_csv(tmp_path / "set/p01/lift_1.csv", [*clips()["lift", "p01"], ["ERR", 0, 0]])
    shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")
    with pytest.raises(SensembleError, match=r"set\.zip/set/p01/lift_1\.csv") as refusal:
        ws.add_data("bad", archive, pattern=PATTERN)
    assert str(scratch) not in str(refusal.value)


@pytest.mark.parametrize("member", ["../../../out.csv", "a\\..\\..\\..\\..\\out.csv", "{}/out.csv"])
def test_a_zip_never_writes_outside_its_scratch_folder(ws, tmp_path, scratch, member):
    with ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(member.format(scratch), "no data")
    with pytest.raises(SensembleError):
        ws.add_data("d", tmp_path / "a.zip")
    assert not (scratch / "out.csv").exists()


def test_packed_files_keep_to_the_limits(ws, tmp_path, monkeypatch):
    table = recordings()
    table.to_csv(inner := tmp_path / "t.csv")
    for level in range(4):
        with ZipFile(outer := tmp_path / f"{level}.zip", "w") as archive:
            archive.write(inner, inner.name)
        inner = outer
    with pytest.raises(SensembleError, match="4 levels of zips"):
        ws.add_data("d", outer)
    monkeypatch.setattr(limits, "BYTES", limits.Limit(20_000, "bytes"))
    for name in ("t.csv.gz", "t.csv.zip"):
        table.to_csv(tmp_path / name)
        assert (tmp_path / name).stat().st_size < 20_000
        with pytest.raises(SensembleError, match="unpacked, has"):
            ws.add_data("d", tmp_path / name)
