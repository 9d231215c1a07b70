from dataclasses import replace
from itertools import pairwise

import pytest

from sensemble.scoring.outputs import MAIN
from sensemble.trainers import checkpoints
from sensemble.trainers.fit import fit
from sensemble.trainers.job import Job
from sensemble.trainers.optim import ridge
from tests.helpers import QUICK, SMALL, TINY, store
from tests.trainers.fitting import ONE_THREAD, Keeper, recipe_with

EVERY_STATE = {"ema": 0.9, "optimizer.lookahead": 2, "awp": True, "model.dropout": 0.2}


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return store(tmp_path_factory.mktemp("data") / "data", SMALL.source())


def job_for(data, base, changes, every=0.0):
    settings = recipe_with({"epochs": 3, "batch_size": 16, **changes}, base).settings()
    return replace(Job.without([0], settings, data, ONE_THREAD), checkpoint_seconds=every)


@pytest.mark.parametrize(
    ("base", "changes"),
    [
        (QUICK, EVERY_STATE),
        (TINY, {"optimizer.algorithm": "muon", "model.width": 32}),
        (TINY, {"optimizer.algorithm": "radam", "mixing.mixup": 0.5}),
        (TINY, {"epochs": 9, "optimizer.lr": 1e-9, "early_stopping": {"window": 1, "patience": 2}}),
        (TINY, {"class_weights": 0.5, "balanced_sampling": 1}),
        ("conv-transformer", {"model.width": 8}),
        ("rocket", {"epochs": 2, "batch_size": 8}),
    ],
)
def test_a_fit_goes_on_from_any_checkpoint_to_the_same_bytes(clips, monkeypatch, base, changes):
    monkeypatch.setattr(checkpoints, "_MOST_OF_THE_TIME", 1e9)
    monkeypatch.setattr(ridge, "_MOST_ROWS", 40)
    monkeypatch.setattr(ridge, "_FEWEST_CLIPS", 20)
    job, whole = job_for(clips, base, changes), Keeper()
    expected = fit(job, clips, whole)

    for content in {*whole.saved[1:5], whole.saved[-1]}:
        resumed = fit(replace(job, checkpoint_seconds=99), clips, rest := Keeper(content))
        assert resumed.weights == expected.weights
        assert resumed.valid[MAIN].tobytes() == expected.valid[MAIN].tobytes()
        assert rest == whole[len(whole) - len(rest) :]
        assert len(rest.steps) < len(whole.steps)
        assert rest.steps == whole.steps[len(whole.steps) - len(rest.steps) :]


def test_checkpoints_come_every_50_seconds_unless_that_would_take_too_much_time(monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

    def intervals(cost, first=0):
        monkeypatch.setattr(checkpoints, "time", clock := Clock())
        callbacks, moments = Keeper(), []

        def save(content):
            moments.append(clock.now)
            clock.now += cost + first * (len(moments) == 1)

        callbacks.checkpoint = save
        offered = checkpoints.Checkpoints(
            Job("", {}, "", (), (), (), ONE_THREAD), callbacks, clock.monotonic
        )
        for step in range(1000):
            clock.now += 1
            offered.offer(step, dict)
        return {later - earlier for earlier, later in pairwise(moments)}

    assert intervals(0) == {50}
    assert intervals(3) == {50, 200}
    assert intervals(0, first=30) == {50}


def test_a_finished_seed_is_kept_until_the_others_are_done(clips):
    for seeds, saved in ((1, 0), (2, 1)):
        fit(job_for(clips, TINY, {"seeds": seeds}, every=99), clips, callbacks := Keeper())
        assert len(callbacks.saved) == saved
