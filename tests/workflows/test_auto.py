"""The clock here is a stand-in that only fits move, so no test depends on the machine's speed."""

import _thread
import signal
from dataclasses import replace

import numpy as np
import pytest

from sensemble import SensembleError, recipes
from sensemble.core.progress import SensembleWarning
from sensemble.core.settings import to_yaml
from sensemble.data.simulator import RadarSimulator
from sensemble.platform.execution.local_workers import LocalWorkers
from sensemble.platform.execution.process_pool import ProcessPool
from sensemble.search.auto import budget, pace
from sensemble.search.auto.portfolio import Portfolio, next_wave
from tests.helpers import SMALL, Notes, labelled, store, wait_until

pytestmark = pytest.mark.filterwarnings("ignore:Left out auto-offline")

SECONDS_PER_ROW = 0.2
NETWORK = {"extends": "conv1d-muon", "features.resample": 16, "model": {"width": 8, "depth": 1}}
SMALL_PORTFOLIO = {
    "members": {
        "rocket": {"recipe": {"extends": "rocket", "model.groups": 2}, "epochs": 1, "steps": 0},
        "offline": {"recipe": {"extends": "radar-cnn"}},
        "first": {"recipe": NETWORK, "epochs": 8, "steps": 0},
        "second": {"recipe": NETWORK, "epochs": 8, "steps": 0},
    },
    "space": {"optimizer.lr": {"low": 0.01, "high": 0.05}},
}


@pytest.fixture
def clock(monkeypatch, tmp_path):
    class Clock:
        def __init__(self):
            self.now, self.jobs, self.workers = 0.0, [], None

        def monotonic(self):
            return self.now

        def before_fit(self, job):
            pass

    clock, fit, enter = Clock(), ProcessPool.fit, LocalWorkers.__enter__
    measured = pace.Pace.measured

    def slow_fit(pool, job, *rest):
        clock.before_fit(job)
        result = fit(pool, job, *rest)
        seconds = SECONDS_PER_ROW * len(job.train_ids) * job.recipe["epochs"]
        if job.valid_ids or job.test_ids:  # not a probe
            clock.now += seconds
            clock.jobs.append(job)
        return replace(result, seconds=seconds)

    def remember(workers):
        clock.workers = workers
        return enter(workers)

    (file := tmp_path / "portfolio.yaml").write_text(to_yaml(SMALL_PORTFOLIO))
    monkeypatch.setattr(recipes, "PORTFOLIO", file)
    monkeypatch.setattr(budget, "time", clock)
    monkeypatch.setattr(ProcessPool, "fit", slow_fit)
    monkeypatch.setattr(LocalWorkers, "__enter__", remember)
    monkeypatch.setattr(
        pace.Pace,
        "measured",
        lambda *given: replace(measured(*given), seconds_per_row=SECONDS_PER_ROW),
    )
    return clock


def auto(ws, clock, seconds, **options):
    started, ws.progress = clock.now, Notes()
    return ws.auto(budget=seconds, started=started, **options), clock.now - started


def is_last_fold(job, clock, kind):
    """Tell whether two folds of this kind of model are done, in whichever order they ran."""
    folds = [done for done in clock.jobs if done.valid_ids and done.recipe["model"]["kind"] == kind]
    return bool(job.valid_ids) and len(folds) == 2


def test_it_keeps_to_its_budget_and_a_second_call_builds_on_the_first(ws, data, clock):
    with pytest.warns(SensembleWarning, match="Left out auto-offline"):
        first, taken = auto(ws, clock, 300)
    assert 0.7 * 300 < taken <= 300
    assert ws.find("auto-first").cv_run_id, "few rows call for a refit"
    rocket, epochs = ws.find("auto-rocket").run_id, int(ws.find("auto-first").params["epochs"])

    second, taken = auto(ws, clock, 1500)
    assert 0.85 * 1500 < taken <= 1.1 * 1500
    assert ws.find("auto-rocket").run_id == rocket
    assert not any("auto-rocket" in line for line in ws.progress.lines)
    assert int(ws.find("auto-first").params["epochs"]) == 8 > epochs
    states = [trial.state for trial in ws.study("auto-search").trials]
    assert states[0] == "COMPLETE", "the time that is left goes to a search"
    assert set(states) <= {"COMPLETE", "PRUNED"}
    assert [blend.run_id for blend in ws.blends()] == [second.run_id, first.run_id]
    assert ws.champion().run_id == second.run_id
    live = ws.predict("auto", SMALL.source().test).predictions.probabilities
    np.testing.assert_allclose(live, second.predictions("test").probabilities, atol=1e-5)


def test_an_interruption_leaves_a_blend_and_loses_no_fold(ws, data, clock, request):
    def press_ctrl_c(job):
        if is_last_fold(job, clock, "conv1d"):
            members_before.extend(ws.champion().members)
            _thread.interrupt_main()
            wait_until(lambda: clock.workers.is_stopped)
            clock.workers.raise_if_stopped()

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    clock.before_fit, members_before = press_ctrl_c, []
    with pytest.raises(KeyboardInterrupt):
        ws.auto(budget=800, started=0)
    assert members_before, "even a kill would leave a blend"
    assert set(ws.find("auto").members) == {"auto-rocket", "auto-rocket-cv"}
    interrupted = ws.find("auto-first-cv")
    assert len(interrupted.fold_scores) == 2

    del clock.before_fit
    auto(ws, clock, 650)
    resumed = ws.find("auto-first-cv")
    assert (resumed.run_id, resumed.status) == (interrupted.run_id, "complete")
    seed = int(resumed.params["seed"])
    fitted = [job.name for job in clock.jobs if job.recipe["seed"] == seed]
    assert sorted(fitted) == ["fold 0", "fold 1", "fold 2", "refit"]
    assert fitted[0] != "refit", "which alone would leave no score"


def test_a_short_call_does_not_replace_a_longer_member(ws, data, clock):
    auto(ws, clock, 500)
    longest = ws.find("auto-first")
    ws.train("auto-first", name="auto-first", epochs=99, refit=False, folds=[0])
    assert longest.run_id in {member.run_id for member, _ in auto(ws, clock, 150)[0].tree.shares()}


def test_the_deadline_stops_a_fit_and_blends_the_folds_there_are(ws, data, clock):
    clock.before_fit = lambda job: is_last_fold(job, clock, "rocket") and clock.workers.stop()
    blend = ws.auto(budget=800, started=0).blend
    assert (list(blend.members), blend.scores.rows) == (["auto-rocket-cv"], 48)


def test_limits_count_one_refit_for_each_member(ws, data, clock):
    blend, _ = auto(ws, clock, 800, max_mb=0.012)
    assert blend.blend.megabytes == sum(ws.find(name).megabytes for name in blend.members) <= 0.012
    assert all(ws.find(name).cv_run_id for name in blend.members)
    with pytest.raises(SensembleError, match=r"auto-rocket: One model .* above 0\.0001 MB"):
        auto(ws, clock, 800, max_mb=0.0001)


def test_a_renamed_member_and_blend_are_built_on(ws, data, clock):
    first, _ = auto(ws, clock, 100)
    rocket, client = ws.find("auto-rocket"), ws.store().client
    client.update_run(rocket.run_id, name="quick one")
    client.update_run(first.run_id, name="shipped")
    second, _ = auto(ws, clock, 100)
    assert ws.find("auto-rocket").run_id == rocket.run_id
    assert "quick one" in second.members
    assert (ws.champion().run_id, ws.find("shipped").run_id) == (second.run_id, first.run_id)


def test_a_members_error_is_warned_of_logged_and_chained(ws, data, clock, caplog):
    def broken_fit(job):
        raise KeyError("lost")

    clock.before_fit = broken_fit
    with (
        pytest.warns(SensembleWarning, match=r"Left out auto-\w+: KeyError: 'lost'"),
        pytest.raises(SensembleError, match="No member could be used") as raised,
    ):
        ws.auto(budget=100, started=0)
    assert "in broken_fit" in caplog.text
    assert isinstance(raised.value.__cause__.exceptions[0], KeyError)


def test_what_cannot_work_is_refused(ws, data):
    with pytest.raises(SensembleError, match="budget= needs"):
        ws.auto(budget=0)
    with pytest.raises(SensembleError, match="too few for one fold"):
        ws.auto(budget=0.01)
    with pytest.raises(SensembleError, match="no sensors"):
        ws.auto(ws.add_data("labels", {"label": [0, 1] * 10}), budget=60)


@pytest.mark.parametrize(
    ("accuracies", "chosen"),
    [
        ({"conv": 0.9, "gentle": 0.6, "shapelets": 0.6}, ["timed"]),
        ({"conv": 0.6, "gentle": 0.6, "shapelets": 0.9}, ["shapelets-more"]),
    ],
)
def test_the_time_goes_to_the_family_that_scores_best(tmp_path, accuracies, chosen):
    data = store(tmp_path, labelled(np.arange(40) % 2), metric="balanced_accuracy")
    waiting = candidates = Portfolio.on(data).candidates
    assert {each.recipe.class_weights for each in candidates} == {1}
    for expected in (["rocket"], ["shapelets", "quant"], ["conv"], ["gentle"], chosen):
        wave = next_wave(candidates, waiting, accuracies, 400, at_once=1)
        assert [each.name for each in wave] == expected
        waiting = [each for each in waiting if each not in wave]


def test_the_portfolio_follows_kinds_and_sizes(tmp_path):
    maps = store(tmp_path / "maps", RadarSimulator(240, 0, classes=2, bins=100).source())
    plain = store(tmp_path / "plain", labelled(np.arange(40) % 2))
    on_maps, on_plain = (
        {candidate.name: candidate.recipe for candidate in Portfolio.on(data).candidates}
        for data in (maps, plain)
    )
    assert set(on_maps) - set(on_plain) == {"picture"}
    assert {"shapelets", "quant"} < set(on_plain) - set(on_maps)
    assert (on_maps["conv"].refit, on_plain["conv"].refit) == (False, True)
    assert (on_maps["conv"].features.resize, on_plain["conv"].features.resize) == ((32, 32), None)
    assert on_maps["conv"].epochs < on_plain["conv"].epochs
    assert len({recipe.seed for recipe in on_maps.values()}) == len(on_maps)
