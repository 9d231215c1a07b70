import numpy as np
import pytest

from sensemble import Quota, SensembleError
from sensemble.ensemble.decoding import decode
from tests.helpers import log


def test_the_gain_stands_apart_from_the_models_score(ws, table, model):
    run = log(ws, table, "m", probabilities := model())
    found = ws.analysis().decoding("m", Quota(2, by=["subject", "pose"]))
    decisions = decode(probabilities, np.arange(96) // 8, 2)
    assert (found.score, found.decoded) == (run.oof, (decisions == table.labels).mean())
    assert found.interval[0] < found.gain == pytest.approx(found.decoded - found.score)
    assert found.gain > 0
    assert (found.buckets, found.overflowing, found.against_the_labels) == (12, 0, 0)


def test_a_quota_that_is_too_tight_is_reported(ws, table, model):
    log(ws, table, "m", model())
    found = ws.analysis().decoding("m", Quota(1, by="subject", online=True))
    assert (found.buckets, found.overflowing, found.against_the_labels) == (6, 6, 6)
    assert found.over_orders[0] <= found.decoded <= found.over_orders[1]
    assert found.over_orders[0] < found.over_orders[1]


@pytest.fixture
def with_head(ws, table, model):
    """All three test samples look like class 10. By the head, t10 and t1 share a pose."""
    labels, poses = model(), model(0.5, head="pose")
    test = np.array([[0.5, 0.4, 0.1, 0], [0.6, 0.1, 0.3, 0], [0.9, 0.1, 0, 0]])
    with ws.run(table, name="m") as run:
        for fold in table.folds:
            run.log_fold(fold, labels[fold.valid], classes=table.classes, test=test)
            run.log_fold(
                fold,
                poses[fold.valid],
                classes=["sit", "stand"],
                test=np.eye(2)[[0, 1, 1]],
                head="pose",
            )
    ws.blend(name="final")
    return labels, poses


def test_buckets_from_a_predicted_head(ws, table, with_head):
    labels, poses = with_head
    decisions = decode(labels, list(zip(table.groups, poses.argmax(axis=1), strict=True)), 2)
    found = ws.analysis().decoding("final", Quota(2, by="subject", by_head="pose"))
    assert found.decoded == (decisions == table.labels).mean()
    assert ws.predict("final", quota=Quota(1, by_head="pose")).labels.tolist() == ["10", "NA", "10"]


def test_buckets_from_the_inputs_columns(ws, with_head):
    samples = {"id": ["t1", "t2", "t10"], "subject": [7, 7, 8], "label": ["10", "A", "10"]}
    assert ws.predict("final", samples).labels.tolist() == ["10"] * 3
    result = ws.predict("final", samples, quota=Quota(1, by="subject"))
    assert (result.labels.tolist(), result.score, result.decoded_score) == (
        samples["label"],
        2 / 3,
        1,
    )
    with pytest.raises(SensembleError, match="Name their file too"):
        ws.predict("final", quota=Quota(1, by="subject"))
    with pytest.raises(SensembleError, match="No member of 'final' predicts 'has_tof'"):
        ws.predict("final", quota=Quota(1, by_head="has_tof"))
