import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensemble import SensembleError
from sensemble.core.ordering import encode
from sensemble.data import readers
from sensemble.data.clips import Clips
from sensemble.data.quality.profile import measure, profile_of
from sensemble.data.quality.screening import Screening
from sensemble.data.sensors import Sensor
from sensemble.data.source import Source
from tests.helpers import SHARED_DATA

GYRO = Sensor("gyro", "vector", (3,), measures="rotation_rate")


def source_of(clips, sensors=(GYRO,)):
    return Source("the file", list(map(str, range(len(clips)))), sensors, lambda: iter(clips))


def screening_for(train, labels):
    clips = Clips.in_memory(train.ids, train.sensors, train.clips(), {}, {})
    names = [sensor.name for sensor in train.sensors]
    return Screening(train.sensors, profile_of(clips, encode(labels)), names)


def moving(amounts, seed=0):
    rng = np.random.default_rng(seed)
    return source_of([{"gyro": amount * rng.normal(size=(30, 3))} for amount in amounts])


@given(seed=st.integers(0, 9999), missing=st.sampled_from([0, 0.2]), cells=st.integers(1, 4))
def test_measures_are_those_of_the_obvious_formulas(seed, missing, cells):
    rng = np.random.default_rng(seed)
    values = (1000 + rng.normal(size=(30, 3, cells))).astype(np.float32)
    values[:, 0] = 0.1
    values[rng.random(values.shape) < missing] = np.nan
    exact = values.astype(float)
    deviations = exact - np.nanmean(exact, axis=0)
    size, motion = (np.sqrt(np.nanmean(part**2, axis=(0, 2))) for part in (exact, deviations))
    np.testing.assert_allclose(measure(values), [size, motion], rtol=1e-4, atol=1e-12)
    assert measure(values)[1, 0] == 0


def test_from_lying_to_running_a_wrong_unit_shows_and_one_activity_is_no_fault():
    amounts = np.tile([0.5, 20, 60, 100], 25)
    screening = screening_for(moving(amounts), list(map(str, amounts)))
    for amount in (0.5, 100):
        assert screening(moving([amount] * 20, seed=1)).flags == {}
    with pytest.raises(SensembleError, match="far smaller in 25 of 100 clips"):
        screening(moving(amounts / 57.3, seed=1))


def test_a_rare_class_is_in_range_and_a_faulty_training_clip_widens_nothing():
    amounts, labels = [0.001, *[1] * 2999, 50, 50], ["walk"] * 3000 + ["fall"] * 2
    screening = screening_for(moving(amounts), labels)
    assert screening(moving([50, 50, 1, 0.02], seed=1)).flags == {"3": "'gyro' is far smaller"}


def test_landmarks_that_lost_an_axis_are_refused():
    hand, rng = Sensor("hand", "landmarks", (5, 3)), np.random.default_rng(0)
    clips = [{"hand": rng.normal(size=(20, 5, 3))} for _ in range(10)]
    screening = screening_for(source_of(clips, [hand]), ["a", "b"] * 5)
    with pytest.raises(SensembleError, match="never changes"):
        screening(source_of([{"hand": clip["hand"] * [1, 1, 0]} for clip in clips], [hand]))


@pytest.mark.skipif(not SHARED_DATA.exists(), reason="needs the real data in ../shared/data")
def test_no_real_test_file_is_refused_or_flagged_nor_any_clip_of_it():
    files = [*SHARED_DATA.glob("*/test.*"), *SHARED_DATA.glob("*/*_TEST.*")]
    files = [file for file in files if file.parent.name != "hapt"]  # whose labels lie apart
    assert len(files) >= 20
    for file in files:
        train = readers.read(
            file.with_stem(file.stem.replace("test", "train").replace("TEST", "TRAIN"))
        )
        test = readers.read_held_out(file, readers.Reading().for_test(train))
        screening, clips = screening_for(train, train.labels), list(test.clips())
        for some in (clips, *([clip] for clip in clips)):
            screened = screening(source_of(some, test.sensors))
            assert (screened.flags, screened.conversions) == ({}, []), file
