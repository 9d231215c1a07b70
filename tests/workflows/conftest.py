import numpy as np
import pytest

from tests.helpers import noisy_probabilities


@pytest.fixture
def table(ws):
    """No sensors. Each of 6 subjects shows each of 4 classes twice in each of 2 poses."""
    row = np.arange(96)
    train = {
        "id": [f"{number:03}" for number in row],
        "label": np.array(["a", "A", "NA", "10"])[row % 4],
        "subject": row // 16,
        "pose": np.array(["sit", "stand"])[row // 8 % 2],
        "has_tof": row % 3 > 0,
    }
    test = {"id": ["t2", "t10", "t1"], "has_tof": ["yes", "no", "yes"]}
    schema = {"class_groups": {"letter": ["a", "A"]}}
    return ws.add_data("table", train, test=test, folds=3, schema=schema)


@pytest.fixture
def model(table):
    """Makes the probabilities of a model of some skill."""
    rng = np.random.default_rng(0)

    def make(skill=1.5, head="label"):
        data = table.for_head(head)
        return noisy_probabilities(data.labels, len(data.classes), skill, rng)

    return make
