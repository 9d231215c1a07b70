import pytest

from tests.helpers import SMALL, store
from tests.trainers.batches import awkward_clips


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return store(tmp_path_factory.mktemp("small"), SMALL.source(), folds=3)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return store(tmp_path_factory.mktemp("awkward"), awkward_clips(), folds=3)
