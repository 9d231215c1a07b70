"""How many planted label errors `sensemble analyze labels` puts at the top of its list.

    python benchmarks/mislabels.py DATA WORKSPACE

In each public set, 5% of the labels are changed, and two recipes are trained on them. With
an even seed a label becomes any other class. With an odd seed it becomes the class whose mean clip
is nearest, which is harder to notice. With N errors planted, a figure is the share of them among
the first N clips of a list. The workspace keeps the runs, so a second call is quick.
"""

import json
import sys
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.spatial.distance import cdist

from sensemble import Dataset, Workspace
from sensemble.data import readers

SETS = {
    "choosing": {
        "utd_imu": "utd_imu/train.csv",
        "JapaneseVowels": "archive/JapaneseVowels_TRAIN.ts",
        "GesturePebbleZ2": "archive/GesturePebbleZ2_TRAIN.tsv",
        "CricketY": "ucr/CricketY_TRAIN.tsv",
        "LargeKitchenAppliances": "ucr/LargeKitchenAppliances_TRAIN.tsv",
        "myo_lis": "myo_lis/train.parquet",
        "UWaveGestureLibrary": "archive/UWaveGestureLibrary_TRAIN.ts",
        "Handwriting": "archive/Handwriting_TRAIN.ts",
        "EOGHorizontalSignal": "ucr/EOGHorizontalSignal_TRAIN.tsv",
        "shrec17": "shrec17/train.parquet",
    },
    "reporting": {
        "Car": "ucr/Car_TRAIN.tsv",
        "hapt": "hapt/train.parquet",
        "utd_imu test": "utd_imu/test.csv",
        "CricketY test": "ucr/CricketY_TEST.tsv",
        "UWaveGestureLibrary test": "archive/UWaveGestureLibrary_TEST.ts",
        "Handwriting test": "archive/Handwriting_TEST.ts",
    },
}
"""The rule was chosen on the first ten sets, and is reported on clips that played no part."""
SEEDS, SHARE = range(4), 0.05
RECIPES = {"rocket": {}, "conv1d": {"epochs": 12}}


def with_planted_errors(ws: Workspace, name: str, file: Path, seed: int) -> tuple[Dataset, Dataset]:
    """Return the dataset, and a copy with wrong labels on which the recipes are trained."""
    spans = file.with_name(f"{file.stem}_spans.csv")
    source = readers.read(file, readers.Reading(spans=[spans] if spans.exists() else []))
    clean, rng = ws.add_data(name, source), np.random.default_rng(seed)
    labels, count = clean.labels.copy(), len(clean.classes)
    rows = rng.choice(len(labels), round(SHARE * len(labels)), replace=False)
    if seed % 2:
        clips = clean.to_numpy(32)
        clips = np.nan_to_num(clips / clips.std(axis=(0, 2), keepdims=True))
        means = [clips[labels == label].mean(axis=0).ravel() for label in range(count)]
        labels[rows] = cdist(means, means).argsort(axis=1)[labels[rows], 1]
    else:
        labels[rows] = (labels[rows] + rng.integers(1, count, len(rows))) % count
    noisy = ws.add_data(
        f"{name}-{seed}", replace(source, labels=[clean.classes[n] for n in labels])
    )
    for recipe, keys in RECIPES.items():
        ws.train(recipe, noisy, name=recipe, **keys)
    return clean, noisy


def rankings(ws: Workspace, data: Dataset) -> dict[str, np.ndarray]:
    """Order the rows by Sensemble's rule, by that rule on one run, and by three other rules."""
    analysis, rows, best = ws.analysis(data), np.arange(len(data)), ws.leaderboard(data)[0]
    lists = {"sensemble": analysis.labels(), "best_run_alone": analysis.labels(best.name)}
    orders = {name: data.clips.rows(found.columns["id"].tolist()) for name, found in lists.items()}
    runs = [ws.find(name, data).predictions().select(data.ids).probabilities for name in RECIPES]
    mean = np.mean(runs, axis=0, dtype=np.float64).clip(min=1e-12)
    is_given = np.arange(len(data.classes)) == data.labels[:, None]

    def given_and_rival(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return table[rows, data.labels], np.where(is_given, 0, table).max(axis=1)

    usual = (mean * is_given).sum(axis=0) / is_given.sum(axis=0)  # each class's own confidence
    scores = {
        "margin": np.subtract(*given_and_rival(mean)),
        "probability": mean[rows, data.labels],
        "odds_by_class": np.divide(*given_and_rival(mean / usual)),
    }
    return orders | {name: score.argsort() for name, score in scores.items()}


def main() -> None:
    folder, ws, results = Path(sys.argv[1]), Workspace(sys.argv[2]), {}
    for part, sets in SETS.items():
        shares = defaultdict[str, dict[str, list[float]]](lambda: defaultdict(list))
        for (name, file), seed in product(sets.items(), SEEDS):
            clean, noisy = with_planted_errors(ws, name, folder / file, seed)
            is_wrong = clean.y != noisy.y
            for rule, order in rankings(ws, noisy).items():
                for key in ("all", ("any_class", "nearest_class")[seed % 2], name):
                    shares[rule][key].append(is_wrong[order[: is_wrong.sum()]].mean())
        results[part] = {
            rule: {key: round(fmean(values), 3) for key, values in by_key.items()}
            for rule, by_key in shares.items()
        }
    print(json.dumps(results))


if __name__ == "__main__":
    main()
