import numpy as np
import pytest

from sensemble import SensembleError
from sensemble.data.readers import read
from tests.helpers import SHARED_DATA, store

X = np.random.default_rng(0).integers(0, 255, (12, 2, 5, 4)).astype(np.float32)
Y = np.arange(12) % 2
IDS = np.array([f"c{row}" for row in range(12)])


@pytest.fixture
def add(tmp_path):
    def save_and_store(save=np.savez, **arrays):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        save(folder / "my clips.npz", **arrays)
        return store(folder / "data", read(folder / "my clips.npz"))

    return save_and_store


def test_clips_are_stored_frames_first_and_mapped(add):
    data = add(X=X, y=Y)
    assert str(data.clips.sensors[0]) == "X (map, 2 channels × 4 bins)"
    assert isinstance(data.clips[3]["X"].base.base, np.memmap)
    np.testing.assert_array_equal(data.clips[3]["X"], X[3].transpose(1, 0, 2))


def test_three_axes_are_plain_channels(add):
    assert str(add(X=X[..., 0], y=Y).clips.sensors[0]) == "X (plain, 2 channels)"


@pytest.mark.parametrize(
    "arrays",
    [
        {"X": X[::-1], "y": Y[::-1], "id": IDS[::-1]},
        {"X": X.astype(np.uint8), "y": Y.astype(float), "id": IDS.astype(bytes)},
        {"X": X.astype(">f8"), "y": Y[:, None], "id": IDS, "save": np.savez_compressed},
        {"x": np.asfortranarray(X), "Y": Y.astype(str), "ids": IDS, "rate": 30},
    ],
)
def test_the_fingerprint_depends_on_content_alone(add, arrays):
    assert add(**arrays).fingerprint == add(X=X, y=Y, id=IDS).fingerprint


def test_the_fingerprint_follows_values_labels_and_groups(add):
    changes = [{}, {"X": X + 1}, {"y": 1 - Y}, {"group": np.arange(12) // 4}]
    assert len({add(**{"X": X, "y": Y, **change}).fingerprint for change in changes}) == 4


def test_nan_padding_gives_each_clip_its_own_length(add):
    padded = X.copy()
    padded[0, :, 3:] = padded[1, :, 2] = padded[2] = np.nan
    assert add(X=padded, y=Y).clips.lengths[:4].tolist() == [3, 5, 1, 5]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": X[:, 0, 0, 0], "y": Y}, r"shape \(12,\)\. It must be samples × time"),
        ({"X": X, "y": Y[:5]}, r"'y' has shape \(5,\), but X has 12 samples"),
        ({"X": X, "y": np.eye(2)[Y] * 0.9}, "one value a sample, such as the argmax"),
        ({"X": X, "y": Y, "subject": Y[:5]}, "'subject' has shape"),
        ({"a": X, "b": X, "y": Y}, r"no array 'X', only: a \(12, 2, 5, 4\), b"),
        ({"X": X}, "has no labels"),
        ({"X": X, "y": Y.astype(object)}, "pickled"),
        ({"X": X.astype(complex), "y": Y}, "real numbers"),
        ({"X": X, "y": Y, "id": Y}, "repeats the ids 0, 1"),
        ({"X": np.where(X > 250, -np.inf, X), "y": Y}, "infinite values"),
        ({"X": X, "y": np.where(Y, np.nan, 1)}, "label is missing"),
    ],
)
def test_bad_arrays_are_explained(add, arrays, message):
    with pytest.raises(SensembleError, match=message):
        add(**arrays)


def test_missing_and_damaged_files_are_explained(tmp_path):
    with pytest.raises(SensembleError, match="no file or folder"):
        read(tmp_path / "absent.npz")
    np.savez(tmp_path / "cut.npz", X=X, y=Y)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "cut.npz").read_bytes()[:500])
    with pytest.raises(SensembleError, match="damaged"):
        read(tmp_path / "cut.npz")


@pytest.mark.skipif(
    not SHARED_DATA.exists(), reason="the public radar data is not beside the checkout"
)
def test_real_radar_clips(tmp_path):
    data = store(tmp_path, read(SHARED_DATA / "radar" / "test.npz"))
    assert (len(data), len(data.classes)) == (400, 8)
    expected = np.load(SHARED_DATA / "radar" / "test.npz")["X"][-1].transpose(1, 0, 2)
    np.testing.assert_array_equal(data.clips[399]["X"], expected)
