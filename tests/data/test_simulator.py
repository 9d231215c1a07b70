from dataclasses import replace
from itertools import islice

import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import confusion_matrix

from sensemble.data.simulator import PUBLISHED_SIZE, RadarSimulator
from tests.helpers import SMALL


def test_the_seed_decides_the_clips():
    first, again, other = (
        next(sim.source().clips())["X"] for sim in (SMALL, SMALL, replace(SMALL, seed=1))
    )
    assert first.tobytes() == again.tobytes() != other.tobytes()


def test_the_published_size():
    source = PUBLISHED_SIZE.source()
    assert (len(source.ids), len(source.test.ids), len(set(source.labels))) == (14_742, 9_828, 126)
    shapes = {clip["X"].shape for clip in islice(source.clips(), 50)}
    assert len(shapes) > 10
    assert all(14 <= frames <= 58 and rest == [3, 256] for frames, *rest in shapes)


def test_it_is_learnable_but_new_subjects_and_lookalikes_are_harder():
    def flat(source):
        clips = [clip["X"] for clip in source.clips()]
        picked = [clip[np.linspace(0, len(clip) - 1, 12).astype(int)] for clip in clips]
        return np.array([(clip - clip.mean()).ravel() for clip in picked]), np.array(
            source.labels, int
        )

    source = RadarSimulator(clips=1200, test_clips=480, bins=32).source()
    (X, y), (strangers, truth) = flat(source), flat(source.test)
    model = RidgeClassifier(alpha=1e4).fit(X[:900], y[:900])

    assert not set(source.columns["subject"]) & set(source.test.columns["subject"])
    assert 0.4 < model.score(strangers, truth) < model.score(X[900:], y[900:]) < 1
    confused = confusion_matrix(truth, model.predict(strangers)) * (1 - np.eye(12))
    between_lookalikes = sum(
        confused[sign, sign + 1] + confused[sign + 1, sign] for sign in (0, 4, 8)
    )
    assert between_lookalikes / 6 > 3 * confused.sum() / (12 * 11)
