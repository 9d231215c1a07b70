import json

import numpy as np
import pytest

from sensemble import SensembleError
from sensemble.scoring.predictions import Predictions, average


def predictions(ids, rows, classes="xy", fingerprint="f"):
    return Predictions(np.array(list(ids)), tuple(classes), np.array(rows), fingerprint, (0,))


def test_rows_and_classes_join_by_name():
    first = predictions("ab", [[1, 0], [0.2, 0.8]])
    second = predictions("ba", [[0.4, 0.6], [1, 0]], classes="yx")
    mean = average([first, second], [3, 1]).select(np.array(["a", "b"]))
    np.testing.assert_allclose(mean.probabilities, [[0.75, 0.25], [0.3, 0.7]], rtol=1e-6)


def test_a_row_is_averaged_over_only_those_who_predicted_it():
    mean = average([predictions("ab", [[1, 0], [1, 0]]), predictions("bc", [[0, 1], [0, 1]])])
    assert mean.ids.tolist() == ["a", "b", "c"]
    assert mean.probabilities.tolist() == [[1, 0], [0.5, 0.5], [0, 1]]


def test_other_data_does_not_blend():
    with pytest.raises(SensembleError, match="different data or folds"):
        average([predictions("a", [[1, 0]]), predictions("a", [[1, 0]], fingerprint="g")])


def test_an_absent_row_is_an_error_not_zeros():
    with pytest.raises(SensembleError, match="no entry for z"):
        predictions("ab", [[1, 0], [0, 1]]).select(np.array(["a", "z"]))


def test_saved_predictions_come_back_mapped(tmp_path):
    predictions(["007", "é"], [[0.25, 0.75], [1, 0]]).save(tmp_path / "p")
    loaded = Predictions.load(tmp_path / "p")
    assert isinstance(loaded.probabilities, np.memmap)
    assert dict(zip(loaded.ids, loaded.labels, strict=True)) == {"007": "y", "é": "x"}


def test_many_ids_are_saved_as_plain_json(tmp_path):
    ids = [f'"é{row}\\' for row in range(10_000)]
    predictions(ids, np.eye(2)[np.arange(10_000) % 2]).save(tmp_path / "oof")
    assert json.loads((tmp_path / "oof" / "index.json").read_bytes())["ids"] == ids
    assert Predictions.load(tmp_path / "oof").ids.tolist() == ids
