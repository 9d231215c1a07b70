"""Whole cross-validated runs, against a plain PyTorch script with the same model and augmentation.

    python benchmarks/training.py DATA [WORKLOAD...]    # DATA has the folders radar and shrec17

Both sides are timed as commands, from their imports to their last stored file.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean, geometric_mean, stdev
from tempfile import TemporaryDirectory

from sensemble import Workspace, recipes
from sensemble.core.settings import to_yaml
from sensemble.data.dataset import Dataset
from sensemble.data.simulator import RadarSimulator
from sensemble.scoring.outputs import MAIN
from sensemble.trainers.classifier import Classifier
from sensemble.trainers.recipe import Recipe
from sensemble.trainers.runtime.machine import Machine

RADAR = {"extends": "signeval-cnn", "early_stopping": False, "optimizer.lr": 2e-3}
WORKLOADS = {
    "efficientnet": (
        RadarSimulator(160, 0, classes=4, subjects=5, bins=256),
        RADAR | {"model.backbone": "efficientnet_b0.ra_in1k", "epochs": 15, "batch_size": 16},
    ),
    "resnet": (
        "radar/train.npz",
        RADAR
        | {"model.backbone": "resnet18.a1_in1k", "features.resize": [64, 64]}
        | {"epochs": 5, "batch_size": 32},
    ),
    "conv-transformer": (
        "shrec17/train.parquet",
        {
            "epochs": 3,
            "features.derive": {"centre": None, "difference": {"lags": [1, 2]}},
            "features.standardize": "none",
            "augment.raw": {
                "stretch": {"chance": 0.8},
                "affine": {"chance": 0.75},
                "time_mask": {"share": [0.2, 0.4], "chance": 0.5},
            },
            "model.kind": "conv-transformer",
            "loss.cross_entropy.label_smoothing": 0.1,
            "optimizer.lr": 2e-3,
        },
    ),
}


def timed(*words: object) -> tuple[float, dict]:
    started = time.perf_counter()
    output = subprocess.check_output([sys.executable, *map(str, words)])
    return time.perf_counter() - started, json.loads(output)


def plain(data: Dataset, recipe: Recipe, scratch: Path) -> tuple[float, dict]:
    (settings := scratch / "settings.json").write_text(json.dumps(recipe.settings()))
    return timed(Path(__file__).with_name("plain.py"), data.folder, settings, scratch)


def measured(source: object, recipe: Recipe, scratch: Path) -> dict:
    ws = Workspace(scratch / "workspace")
    data = ws.add_data("data", source)
    client = ws.experiment().client  # a workspace creates its database once, not for each run
    (file := scratch / "recipe.yaml").write_text(to_yaml(recipe.settings()))
    Classifier(recipe, data)  # so that neither side waits for a download
    seconds, ours = timed("-m", "sensemble", "train", file, "--workspace", ws.folder.root, "--json")
    plain_seconds, theirs = plain(data, recipe, scratch)

    run = ws.find(ours["run_id"])
    folds = [client.get_run(child).data.metrics for child in run.outputs[MAIN].values()]
    threads = json.loads(run.tags["sensemble.hardware"])["threads"]
    in_network = sum(fold["network_seconds"] for fold in folds) * threads / Machine.detect().cores
    run_seconds = (client.get_run(run.run_id).info.end_time - run.entry.started) / 1000
    gaps = [
        our_score - plain_score
        for our_score, plain_score in zip(ours["folds"], theirs["folds"], strict=True)
    ]
    return {
        "seconds": round(seconds, 1),
        "plain_seconds": round(plain_seconds, 1),
        "ratio": plain_seconds / seconds,
        "outside_share": 1 - in_network / run_seconds,
        "outside_share_with_imports": 1 - in_network / seconds,
        "cv": ours["cv"],
        "plain_cv": fmean(theirs["folds"]),
        "cv_gap_error": stdev(gaps) / len(gaps) ** 0.5,
    }


def main() -> dict:
    results = {}
    for name in sys.argv[2:] or WORKLOADS:
        where, settings = WORKLOADS[name]
        source = Path(sys.argv[1]) / where if isinstance(where, str) else where.source()
        with TemporaryDirectory() as scratch:
            recipe = Recipe.from_settings(recipes.resolve(settings))
            results[name] = measured(source, recipe, Path(scratch))
        print(name, results[name], file=sys.stderr, flush=True)
    return {"ratio": geometric_mean(result["ratio"] for result in results.values()), **results}


if __name__ == "__main__":
    print(json.dumps(main()))
