"""Default studies against random search, on simulated objectives whose best value is known.

    python benchmarks/sampler.py [held-out|tuning] [SEEDS]

An objective gives a trial's true accuracy. Its predictions are simulated from that, with noise, and
go through the product's sampler, schedule and pruning rule. The sampler's settings were chosen on
the `tuning` objectives. The `held-out` ones, which have other seeds, are for reporting.
"""

import heapq
import json
import math
import sys
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from itertools import count
from statistics import NormalDist, fmean
from tempfile import TemporaryDirectory

import numpy as np
import optuna
from optuna.samplers import RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState
from scipy import stats

from sensemble import Workspace
from sensemble.core.hashing import derive_seed
from sensemble.data.dataset import Dataset
from sensemble.scoring.predictions import Predictions
from sensemble.search.pruning import should_prune
from sensemble.search.sampling import TrialSampler
from sensemble.search.schedule import Schedule

TRIALS, ROWS, SLOTS = 20, 2000, (1, 2, 8)
BEST, WORST = 0.9, 0.6
SHARED_NOISE = 0.8
"""This share of the variance in which rows are hard is the same for all trials."""

Loss = Callable[[optuna.Trial, np.ndarray], float]
"""Takes a trial and a seeded point in the unit cube, and returns a loss whose minimum is 0."""


def offsets(trial: optuna.Trial, centre: np.ndarray, size: int, prefix: str = "x") -> np.ndarray:
    return (
        np.array([trial.suggest_float(f"{prefix}{i}", 0, 1) for i in range(size)]) - centre[:size]
    )


def bowl(trial: optuna.Trial, centre: np.ndarray) -> float:
    return 2 * float((offsets(trial, centre, 4) ** 2).sum())


def two_of_eight(trial: optuna.Trial, centre: np.ndarray) -> float:
    return float(offsets(trial, centre, 8) ** 2 @ [6, 3, *[0.1] * 6])


def ripples(trial: optuna.Trial, centre: np.ndarray) -> float:
    x = offsets(trial, centre, 3)
    return float((2 * x**2 + 0.1 * (1 - np.cos(6 * np.pi * x))).sum())


def with_choice(trial: optuna.Trial, centre: np.ndarray) -> float:
    choice = trial.suggest_categorical("choice", [0, 1, 2, 3])
    return 0.2 * ((choice + int(4 * centre[-1])) % 4) + float(abs(offsets(trial, centre, 2)).sum())


def ridge(trial: optuna.Trial, centre: np.ndarray) -> float:
    """Two settings trade off against each other, as C and gamma of an SVM do."""
    x, y = offsets(trial, centre, 2)
    return float(8 * (x + y) ** 2 + (x - y) ** 2)


def cliff(trial: optuna.Trial, centre: np.ndarray) -> float:
    """The score rises slowly with a learning rate, and collapses beyond the best one."""
    rate = math.log10(trial.suggest_float("rate", 1e-5, 1, log=True)) + 4 * centre[-1]
    return (2 * rate**2 if rate > 0 else -0.3 * rate) + float(
        (offsets(trial, centre, 3) ** 2).sum()
    )


def steps(trial: optuna.Trial, centre: np.ndarray) -> float:
    """Six settings have a few values each, as in the built-in studies."""
    sizes = (5, 2, 2, 4, 3, 9)
    return sum(
        ((trial.suggest_int(f"n{i}", 0, size) - round(centre[i] * size)) / size) ** 2 / 2
        for i, size in enumerate(sizes)
    )


def conditional(trial: optuna.Trial, centre: np.ndarray) -> float:
    """Each of three models has two settings of its own."""
    model = trial.suggest_categorical("model", [0, 1, 2])
    x = offsets(trial, centre[2 * model :], 2, f"model{model}.x")
    return 0.15 * ((model + int(3 * centre[-1])) % 3) + 3 * float((x**2).sum())


def two_basins(trial: optuna.Trial, centre: np.ndarray) -> float:
    """A wide basin lures the search away from the narrower, best one."""
    x = offsets(trial, centre, 3)
    decoy = x + centre[:3] - centre[3:6]
    return float(min(6 * (x**2).sum(), 0.2 + 2 * (decoy**2).sum()))


def ten_settings(trial: optuna.Trial, centre: np.ndarray) -> float:
    return 0.3 * float(abs(offsets(trial, centre, 10)).sum())


OBJECTIVES: dict[str, list[Loss]] = {
    "tuning": [bowl, two_of_eight, ripples, with_choice],
    "held-out": [ridge, cliff, steps, conditional, two_basins, ten_settings],
}


@dataclass
class Outcome:
    regret: float
    """The points of true accuracy between the best possible values and the picked trial."""
    fits: list[int]
    """How many folds each trial ran."""


Method = Callable[[int, list[FrozenTrial], Schedule, Dataset], optuna.Trial]
"""Starts the next trial, given the study's seed and its earlier trials."""


def default(
    seed: int, trials: list[FrozenTrial], schedule: Schedule, data: Dataset
) -> optuna.Trial:
    sampler = TrialSampler(seed, len(trials), trials, schedule, data.metric)
    return optuna.create_study(sampler=sampler).ask()


def at_random(seed: int, trials: list[FrozenTrial], *_: object) -> optuna.Trial:
    return optuna.create_study(sampler=RandomSampler(derive_seed(seed, len(trials)))).ask()


def plain_tpe(seed: int, trials: list[FrozenTrial], schedule: Schedule, _: object) -> optuna.Trial:
    """Optuna's default sampler, which is kept reproducible by seeing only the ended trials."""
    sampler = TPESampler(seed=derive_seed(seed, len(trials)))
    known = optuna.create_study(sampler=sampler, direction="maximize")
    known.add_trials(trials[: schedule.ended(len(trials))])
    return known.ask()


def study(
    data: Dataset, loss: Loss, seed: int, method: Method, schedule: Schedule, prunes: bool = True
) -> Outcome:
    """Run the trials one by one, which gives the same result as running them in parallel."""
    rng, folds = np.random.default_rng(seed), data.folds
    centre, hardness = rng.uniform(0.1, 0.9, 12), rng.normal(size=ROWS)
    trials: list[FrozenTrial] = []
    accuracies, predictions = [], []

    def best_of(first: int) -> int | None:
        complete = [n for n in range(first) if trials[n].state == TrialState.COMPLETE]
        return max(complete, key=lambda n: trials[n].values[0], default=None)

    for number in range(TRIALS):
        trial = method(seed, trials, schedule, data)
        accuracies.append(WORST + (BEST - WORST) * math.exp(-loss(trial, centre)))
        noise = SHARED_NOISE**0.5 * hardness + (1 - SHARED_NOISE) ** 0.5 * rng.normal(size=ROWS)
        is_wrong = noise > NormalDist().inv_cdf(accuracies[-1])
        answers = np.eye(2)[data.labels ^ is_wrong]
        predictions.append(Predictions(data.ids, data.classes, answers, data.fingerprint, (0,)))
        rival, scores = best_of(schedule.rivals(number)) if prunes else None, {}
        for fold in folds:
            if fold.index and rival is not None:
                so_far = predictions[-1].select(data.ids[data.fold_of < fold.index])
                if should_prune("forgiving", data, so_far, predictions[rival]):
                    break
            scores[fold.index] = 1 - float(is_wrong[fold.valid].mean())
        is_complete = len(scores) == len(folds)
        trials.append(
            optuna.create_trial(
                state=TrialState.COMPLETE if is_complete else TrialState.PRUNED,
                value=fmean(scores.values()) if is_complete else None,
                params=trial.params,
                distributions=trial.distributions,
                intermediate_values=scores,
            )
        )
    regret = 100 * (BEST - accuracies[best_of(TRIALS) or 0])
    return Outcome(regret, [len(trial.intermediate_values) for trial in trials])


class WaitingForNoScore(Schedule):
    """Starts each trial as soon as there is room, which is the best case for slot use."""

    def scouted(self, number: int) -> int:
        return 0


def duration(schedule: Schedule, fits: list[int], seed: int) -> tuple[float, float]:
    """Simulate the slots' queue, and return the study's length in fits and the slots' busy share.

    A fit takes 0.75 to 1.25 units of time. Trial 0 queues all its folds at once, and the others
    one at a time.
    """
    seconds = np.random.default_rng(seed).uniform(0.75, 1.25, len(fits))
    done = [0] * len(fits)
    queue: deque[int] = deque()

    def have_ended(first: int) -> bool:
        return done[:first] == fits[:first]

    def life(number: int) -> Generator[None, None, None]:
        while not (
            have_ended(schedule.ended(number))
            and all(done[n] >= (1 if n else fits[0]) for n in range(schedule.scouted(number)))
        ):
            yield
        for fold in range(fits[number]):
            queue.append(number)
            while number and not (done[number] > fold and have_ended(schedule.rivals(number))):
                yield

    lives, now, order = [life(number) for number in range(len(fits))], 0.0, count()
    running: list[tuple[float, int, int]] = []
    while done != fits:
        for trial in lives:
            next(trial, None)
        while queue and len(running) < schedule.slots:
            number = queue.popleft()
            heapq.heappush(running, (now + seconds[number], next(order), number))
        now, _, number = heapq.heappop(running)
        done[number] += 1
    return now, float(seconds @ fits) / now / schedule.slots


def compare(data: Dataset, loss: Loss, seed: int) -> dict[str, float]:
    """Run every method on one seeded objective."""
    figures = {"random": study(data, loss, seed, at_random, Schedule(1), prunes=False).regret}
    for slots in SLOTS:
        schedule = Schedule(slots)
        figures[f"plain TPE {slots}"] = study(data, loss, seed, plain_tpe, schedule).regret
        outcome = study(data, loss, seed, default, schedule)
        figures[f"regret {slots}"], figures[f"fits {slots}"] = outcome.regret, sum(outcome.fits)
        for name, plan in {"": schedule, " without waiting": WaitingForNoScore(slots)}.items():
            length, busy = duration(plan, outcome.fits, seed)
            figures[f"length {slots}{name}"], figures[f"busy {slots}{name}"] = length, busy
    return figures


def summary(rows: list[dict[str, float]]) -> dict[str, object]:
    """Average the figures, and give each gain over random search with its paired 95% interval."""
    means: dict[str, object] = {key: round(fmean(row[key] for row in rows), 3) for key in rows[0]}
    for slots in SLOTS:
        gains = [row["random"] - row[f"regret {slots}"] for row in rows]
        interval = stats.ttest_1samp(gains, 0).confidence_interval()
        means[f"gain {slots}"] = [round(float(value), 2) for value in (fmean(gains), *interval)]
    return means


def measure(objectives: str = "held-out", seeds: int = 100) -> dict[str, dict[str, object]]:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with TemporaryDirectory() as folder:
        data = Workspace(folder).add_data("simulated", {"label": np.arange(ROWS) % 2})
        rows = {
            loss.__name__: [
                compare(data, loss, derive_seed(loss.__name__, seed)) for seed in range(seeds)
            ]
            for loss in OBJECTIVES[objectives]
        }
    rows["all"] = [row for part in rows.values() for row in part]
    return {name: summary(part) for name, part in rows.items()}


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:2], *map(int, sys.argv[2:3]))))
