import pytest

from sensemble import SensembleError
from sensemble.data import readers
from sensemble.data.readers import formats

NEW_FORMAT = """
import numpy as np

from ..sensors import Sensor
from ..source import Source

def recognises(path):
    return path.suffix == ".words"

def read(path, reading):
    words = path.read_text().split()
    clips = [{"X": np.ones((len(word), 1))} for word in words]
    return Source(str(path), words, [Sensor("X", "plain", (1,))], lambda: iter(clips))
"""
EXAMPLES = {
    "signeval": ("folder/train/1_A/SAMPLE_1/SAMPLE_1_RTM1.npy", ""),
    "train_test_folder": ("folder/train.csv", ""),
    "recordings": ("folder.npz/walk/1.csv", ""),
    "npz": ("clips.NPZ", ""),
    "uea": ("clips.ts", ""),
    "ucr": ("clips.tsv", "1\t0.5\t0.7\n"),
    "table_layouts": ("clips.tsv", "id\tx\ty\n"),
}


@pytest.mark.parametrize("name", formats.FORMATS)
def test_no_format_is_hidden_by_one_that_is_listed_before_it(tmp_path, name):
    file, text = EXAMPLES[name]
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(text)
    assert formats.format_of(tmp_path / file.partition("/")[0]).__name__.endswith(f".{name}")


def test_a_new_format_is_one_module_and_one_entry(tmp_path, monkeypatch):
    files = [tmp_path / "a.words", tmp_path / "b.words"]
    files[0].write_text("one three")
    files[1].write_text("four")
    with pytest.raises(SensembleError, match="Cannot read"):
        readers.read(files[0])

    (tmp_path / "words.py").write_text(NEW_FORMAT)
    monkeypatch.setattr(readers, "__path__", [*readers.__path__, str(tmp_path)])
    monkeypatch.setattr(formats, "FORMATS", (*formats.FORMATS, "words"))
    assert readers.read(files[0]).ids == ["one", "three"]
    assert readers.read(files).lengths().tolist() == [3, 5, 4]
