"""Whole cross-validated runs, against a plain PyTorch script with the same model and augmentation.

    python benchmarks/training.py DATA [WORKLOAD...]    # DATA has the folders radar and shrec17
    python benchmarks/training.py --cuda                # needs neither data, MLflow nor a download

On a CPU both sides are timed as commands, from their imports to their last stored file.
"""

import json
import subprocess
import sys
import time
from hashlib import sha256
from pathlib import Path
from statistics import fmean, geometric_mean, stdev
from tempfile import TemporaryDirectory

from sensemble import recipes
from sensemble.core.dataset import Dataset
from sensemble.core.ingest import write_dataset
from sensemble.core.outputs import MAIN
from sensemble.core.progress import Progress
from sensemble.core.settings import to_yaml
from sensemble.core.validation import Validation
from sensemble.readers.simulator import RadarSimulator
from sensemble.trainers.classifier import Classifier
from sensemble.trainers.fitting import fit
from sensemble.trainers.job import Job, Sink
from sensemble.trainers.machine import Demand, Machine
from sensemble.trainers.recipe import Recipe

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
PUBLISHED = {
    "extends": "signeval-cnn",
    "epochs": 3,
    "early_stopping": False,
    "model.pretrained": False,
}


def timed(*words: object) -> tuple[float, dict]:
    started = time.perf_counter()
    output = subprocess.check_output([sys.executable, *map(str, words)])
    return time.perf_counter() - started, json.loads(output)


def plain(
    data: Dataset, recipe: Recipe, scratch: Path, device: str, folds: int
) -> tuple[float, dict]:
    (settings := scratch / "settings.json").write_text(json.dumps(recipe.settings()))
    return timed(
        Path(__file__).with_name("plain.py"), data.folder, settings, scratch, device, folds
    )


def on_cpu(source: object, recipe: Recipe, scratch: Path) -> dict:
    from sensemble import Workspace

    ws = Workspace(scratch / "workspace")
    data = ws.add_data("data", source)
    client = ws.experiment().client  # a workspace creates its database once, not for each run
    (file := scratch / "recipe.yaml").write_text(to_yaml(recipe.settings()))
    Classifier(recipe, data)  # so that neither side waits for a download
    seconds, ours = timed("-m", "sensemble", "train", file, "--workspace", ws.folder.root, "--json")
    plain_seconds, theirs = plain(data, recipe, scratch, "cpu", len(data.folds))

    run = ws.find(ours["run_id"])
    folds = [client.get_run(child).data.metrics for child in run.outputs[MAIN].values()]
    threads = json.loads(run.tags["sensemble.hardware"])["threads"]
    in_network = sum(fold["network_seconds"] for fold in folds) * threads / Machine.detect().cores
    run_seconds = (client.get_run(run.run_id).info.end_time - run.entry.started) / 1000
    gaps = [own - other for own, other in zip(ours["folds"], theirs["folds"], strict=True)]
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


def one_fold(folder: Path) -> dict:
    """Of the published recipe, on the trainer alone."""
    data, recipe = Dataset(folder), Recipe.from_settings(recipes.resolve(PUBLISHED))
    hardware = Machine.detect().hardware_for(Demand.of(recipe, data), 1)
    result = fit(Job.without([0], recipe.settings(), data, hardware), data, Sink())
    return {
        "hardware": repr(hardware),
        "digest": sha256(result.valid[MAIN].tobytes() + result.weights[0]).hexdigest(),
    }


def on_cuda(scratch: Path) -> dict:
    if not Machine.detect().gpus:
        sys.exit("There is no GPU here.")
    source = RadarSimulator(14_742, 0, classes=126, bins=256).source()
    data = write_dataset(scratch / "data", "data", source, None, Validation(), Progress())
    (seconds, first), (again, second) = (timed(__file__, "--one-fold", data.folder) for _ in "12")
    recipe = Recipe.from_settings(recipes.resolve(PUBLISHED))
    plain_seconds, _ = plain(data, recipe, scratch, "cuda", 1)
    return {
        "hardware": first["hardware"],
        "seconds": [round(seconds, 1), round(again, 1)],
        "plain_seconds": round(plain_seconds, 1),
        "ratio": plain_seconds / fmean([seconds, again]),
        "same_bytes": first["digest"] == second["digest"],
    }


def main() -> dict:
    if sys.argv[1] == "--one-fold":
        return one_fold(Path(sys.argv[2]))
    if sys.argv[1] == "--cuda":
        with TemporaryDirectory() as scratch:
            return on_cuda(Path(scratch))
    results = {}
    for name in sys.argv[2:] or WORKLOADS:
        where, settings = WORKLOADS[name]
        source = Path(sys.argv[1]) / where if isinstance(where, str) else where.source()
        with TemporaryDirectory() as scratch:
            recipe = Recipe.from_settings(recipes.resolve(settings))
            results[name] = on_cpu(source, recipe, Path(scratch))
        print(name, results[name], file=sys.stderr, flush=True)
    return {"ratio": geometric_mean(its["ratio"] for its in results.values()), **results}


if __name__ == "__main__":
    print(json.dumps(main()))
