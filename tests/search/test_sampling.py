from statistics import fmean

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from benchmarks import sampler as benchmark
from sensemble.scoring.metrics import Accuracy, LogLoss
from sensemble.search.sampling import TrialSampler
from sensemble.search.schedule import Schedule

UNIT = FloatDistribution(0, 1)


def trial(x, folds, state=TrialState.COMPLETE):
    return optuna.create_trial(
        state=state,
        value=fmean(folds) if state == TrialState.COMPLETE else None,
        params={"x": x},
        distributions={"x": UNIT},
        intermediate_values=dict(enumerate(folds)),
    )


def draws(trials, slots=1, metric=None):
    schedule, metric = Schedule(slots), metric or Accuracy()
    samplers = (TrialSampler(seed, len(trials), trials, schedule, metric) for seed in range(10))
    return [sampler.draw("x", UNIT) for sampler in samplers]


def test_the_first_trials_cover_every_choice_and_every_part_of_a_range():
    def first_five(distribution):
        samplers = (TrialSampler(0, n, [], Schedule(1), Accuracy()) for n in range(5))
        return sorted(sampler.draw("x", distribution) for sampler in samplers)

    assert first_five(CategoricalDistribution(list("abcde"))) == list("abcde")
    assert first_five(IntDistribution(2, 10, step=2)) == [2, 4, 6, 8, 10]
    assert first_five(FloatDistribution(0, 1, step=0.25)) == [0, 0.25, 0.5, 0.75, 1]
    assert [len(str(int(x))) for x in first_five(FloatDistribution(1, 1e5, log=True))] == [
        *range(1, 6)
    ]


def test_on_eight_slots_trial_8_follows_the_first_folds_of_running_trials():
    running = [trial(n / 7, [n / 7], TrialState.RUNNING) for n in (0, 7, 1, 6, 2, 5, 3, 4)]
    assert fmean(draws(running, 8)) > 0.6 > 0.4 > fmean(draws(running, 8, LogLoss()))


def test_a_trial_that_got_further_than_it_had_to_changes_no_draw():
    slow = [trial(n / 8, [n / 8], TrialState.RUNNING) for n in range(8)]
    fast = [trial(n / 8, [n / 8, -n, -n]) for n in range(7)] + [trial(0.1, [9, 9, 9])]
    assert draws(slow, 8) == draws(fast, 8)


def test_an_easy_first_fold_does_not_flatter_the_pruned_trials():
    complete = [trial(0.9, [0.9, 0.5, 0.4]), trial(0.7, [0.88, 0.5, 0.4])]
    pruned = [trial(x, [0.8 - x], TrialState.PRUNED) for x in (0.05, 0.1, 0.15, 0.2)]
    assert fmean(draws(complete + pruned)) > 0.6


@pytest.mark.parametrize("slots", [1, 2, 8, 64])
def test_a_trial_waits_only_for_earlier_ones_and_knows_those_that_ended(slots):
    schedule = Schedule(slots)
    for number in range(300):
        assert schedule.ended(number) <= schedule.rivals(number) <= number
        if number >= schedule.startup:
            assert schedule.ended(number) <= schedule.scouted(number) <= number


def test_the_benchmark_runs_and_one_slot_never_idles(monkeypatch):
    monkeypatch.setitem(benchmark.OBJECTIVES, "tuning", [benchmark.conditional])
    figures = benchmark.measure("tuning", 2)["all"]
    assert figures["busy 1"] == 1 > figures["busy 8"]
    assert figures["fits 1"] < 100
