"""Replays of fully evaluated studies under each pruning rule.

    python benchmarks/pruning.py DATA WORKSPACE

The studies are trained once, without pruning, and stay in the workspace for later replays. Each is
replayed in 100 random orders of its trials, from every first fold.
"""

import json
import sys
from functools import cache
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np

from sensemble import Workspace
from sensemble.data.dataset import Dataset
from sensemble.platform.tracking.records import Run
from sensemble.scoring.predictions import Predictions
from sensemble.search.pruning import Rule, should_prune
from sensemble.search.schedule import Schedule

STUDIES = {
    "shrec17": ("train.parquet", 3),
    "myo_lis": ("train.parquet", 6),
    "utd_imu": ("train.csv", 15),
}
"""Each dataset has a file, and a number of epochs for the shipped study conv1d-augment."""
TRIALS, ORDERS, SLOTS = 30, 100, 2
RULES: tuple[Rule, ...] = ("none", "strict", "forgiving")


def replay(data: Dataset, runs: list[Run], rule: Rule, slots: int) -> dict[str, float]:
    folds, predictions = len(data.folds), [run.predictions() for run in runs]
    scores = [data.metric.oriented(run.cv) for run in runs]

    @cache
    def folds_run(trial: int, best: int, first: int) -> int:
        for done in range(1, folds):
            seen = np.isin(data.fold_of, (first + np.arange(done)) % folds)
            so_far = predictions[trial].select(data.ids[seen])
            if should_prune(rule, data, so_far, predictions[best]):
                return done
        return folds

    saved, lost, rng = [], [], np.random.default_rng(0)
    orders = [rng.permutation(len(runs)).tolist() for _ in range(ORDERS)]
    for order, first in product(orders, range(folds)):
        fits = [folds]
        for number, trial in enumerate(order[1:], 1):
            known = range(Schedule(slots).rivals(number))
            best = max((order[at] for at in known if fits[at] == folds), key=scores.__getitem__)
            fits.append(folds_run(trial, best, first))
        best_score = max(
            scores[trial] for trial, ran in zip(order, fits, strict=True) if ran == folds
        )
        saved.append(1 - fmean(fits) / folds)
        lost.append(100 * (max(scores) - best_score))
    return {"saved": fmean(saved), "points_lost": fmean(lost)}


def keeps_the_triplet(ws: Workspace, rule: Rule) -> bool:
    """Compare 0.9057 with 0.9078 on a fold of 2,949 rows, of which 2, 5 or 10% differ."""
    labels = np.arange(14_742) % 2
    data = ws.add_data("triplet", {"label": labels})
    rows = data.folds[0].valid

    def wrong_on(start: int, count: int) -> Predictions:
        answers = labels[rows] ^ np.isin(np.arange(len(rows)), range(start, start + count))
        return Predictions(data.ids[rows], data.classes, np.eye(2)[answers], data.fingerprint, (0,))

    shifts = [round(share * len(rows) / 2) for share in (0.02, 0.05, 0.1)]
    return not any(should_prune(rule, data, wrong_on(at, 278), wrong_on(0, 272)) for at in shifts)


def main() -> None:
    ws, results = Workspace(sys.argv[2]), {}
    for name, (file, epochs) in STUDIES.items():
        data = ws.add_data(name, Path(sys.argv[1]) / name / file)
        keys = {"epochs": epochs, "validations": 1}
        study = ws.search("conv1d-augment", data, trials=TRIALS, pruning="none", overrides=keys)
        runs = [trial.run for trial in study.trials]
        results[name] = {rule: replay(data, runs, rule, SLOTS) for rule in RULES}
        results[name]["cv"] = np.quantile([run.cv for run in runs], [0, 0.5, 1]).tolist()
        print(name, results[name], file=sys.stderr, flush=True)
    means = {
        key: fmean(result["forgiving"][key] for result in results.values())
        for key in ("saved", "points_lost")
    }
    triplet = {rule: keeps_the_triplet(ws, rule) for rule in RULES}
    print(json.dumps({**means, "keeps_the_triplet": triplet, **results}))


if __name__ == "__main__":
    main()
