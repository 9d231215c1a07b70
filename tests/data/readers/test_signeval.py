import numpy as np
import pytest

from sensemble import SensembleError
from sensemble.data.readers import read
from sensemble.data.readers.signeval import write_signeval
from tests.helpers import SMALL, store


def write_clip(parent, name, frames, bins=8):
    (parent / name).mkdir(parents=True)
    for antenna in (1, 2, 3):
        np.save(parent / name / f"{name}_RTM{antenna}.npy", np.full((frames, bins), antenna, float))


@pytest.fixture
def root(tmp_path):
    for number in range(10):
        write_clip(
            tmp_path / "train" / ["2_B", "10_THANK_YOU"][number % 2], f"SAMPLE_{number}", 3 + number
        )
    write_clip(tmp_path / "val", "SAMPLE_100", 4)
    write_clip(tmp_path / "test", "SAMPLE_020", 5)
    (tmp_path / "train" / ".DS_Store").touch()
    return tmp_path


def test_the_competition_layout(root):
    data = store(root / "stored", read(root))
    (row,) = data.clips.rows(["7"])
    assert data.classes == ("2", "10")
    assert (data.classes[data.labels[row]], data.columns["name"][row]) == ("10", "THANK_YOU")
    assert data.clips[row]["X"].shape == (10, 3, 8)
    assert data.clips[row]["X"][0, :, 0].tolist() == [1, 2, 3]
    assert data.test.ids.tolist() == ["100", "20"]
    assert not data.simulated


def test_one_split_can_be_read_alone(root):
    assert read(root / "train").ids == read(root).ids
    assert (read(root / "val").ids, read(root / "val").labels) == (["100"], None)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.unlink(), "RTM2.npy is missing"),
        (lambda file: file.write_text("hello"), "damaged"),
        (lambda file: np.save(file, np.zeros(8)), r"shape \(8,\)"),
        (lambda file: np.save(file, np.zeros((2, 8))), "differ in shape"),
        (lambda file: write_clip(file.parents[1], "SAMPLE_99", 8, bins=5), "5 range bins"),
        (lambda file: write_clip(file.parents[1], "SAMPLE_1", 8), "repeats the ids 1"),
    ],
)
def test_a_bad_clip_is_named(root, damage, message):
    damage(root / "train" / "2_B" / "SAMPLE_4" / "SAMPLE_4_RTM2.npy")
    with pytest.raises(SensembleError, match=message):
        store(root / "stored", read(root))


def test_an_unrelated_folder_shows_the_layout(tmp_path):
    with pytest.raises(SensembleError, match="Found no clips"):
        read(tmp_path)


def test_simulated_files_read_back_as_the_same_simulated_dataset(tmp_path):
    write_signeval(tmp_path / "files", SMALL.source())
    direct, reread = (
        store(tmp_path / "a", SMALL.source()),
        store(tmp_path / "b", read(tmp_path / "files")),
    )
    assert (reread.fingerprint, reread.test.fingerprint) == (
        direct.fingerprint,
        direct.test.fingerprint,
    )
    assert reread.title == "data (simulated)"
    assert read(tmp_path / "files" / "train").simulated
