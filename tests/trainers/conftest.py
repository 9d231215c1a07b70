import numpy as np
import pytest

from sensemble.core.clips import Annotation
from sensemble.core.source import Source
from tests.helpers import SMALL, store
from tests.trainers.batches import EVERY_KIND


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return store(tmp_path_factory.mktemp("small"), SMALL.source(), folds=3)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """21 clips, of which some have one frame, and each but the last few lacks a sensor."""
    rng, lengths = np.random.default_rng(0), [1, 1, 1, *range(2, 38, 2)]
    clips = [
        {
            sensor.name: rng.normal(size=(length, *sensor.shape)) * (np.nan if at == row % 9 else 1)
            for at, sensor in enumerate(EVERY_KIND)
        }
        for row, length in enumerate(lengths)
    ]
    source = Source(
        "the test",
        [f"c{row:02}" for row in range(21)],
        EVERY_KIND,
        lambda: iter(clips),
        labels=list("abc" * 7),
        columns={"side": list("lr" * 11)[:21]},
        class_groups={"first": ["a"], "rest": ["b", "c"]},
        annotations={"phase": Annotation(["in", "out"], rng.integers(-1, 2, sum(lengths)))},
    )
    return store(tmp_path_factory.mktemp("awkward"), source, folds=3)
