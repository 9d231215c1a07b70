import pytest

from tests.helpers import SMALL, store


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return store(tmp_path_factory.mktemp("small"), SMALL.source(), folds=3)
