"""A training step of six published recipes on a GPU, beside plain scripts.

    python benchmarks/gpu.py [WORKLOAD...]
    python benchmarks/gpu.py --smoke       # the same code in small, on a CPU

It needs only the trainer's dependencies, and its clips are simulated. Our time includes loading
and augmentation, and is that of the median epoch, leaving out the first and the last.
"""

import argparse
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import plain_steps
import simulated
import torch

from sensemble import recipes
from sensemble.core.progress import Progress
from sensemble.data.dataset import Dataset
from sensemble.data.ingest import write_dataset
from sensemble.data.simulator import RadarSimulator
from sensemble.data.validation import DatasetOptions
from sensemble.platform.execution.process_pool import ProcessPool
from sensemble.trainers.batching import steps_per_epoch
from sensemble.trainers.compatibility import adapted_to_data
from sensemble.trainers.fit import fit
from sensemble.trainers.job import FitCallbacks, Job
from sensemble.trainers.recipe import Recipe
from sensemble.trainers.runtime.hardware import Hardware
from sensemble.trainers.runtime.machine import Machine, ResourceEstimate

SOURCES = {
    "radar": (
        lambda clips: RadarSimulator(clips, 0, min(126, clips // 10), bins=256).source(),
        4800,
    ),
    "skeletons": (simulated.skeletons, 1960),
    "wrist": (simulated.wrist, 5120),
    "signs": (simulated.signs, 5120),
}


@dataclass(frozen=True)
class Workload:
    source: str
    recipe: dict
    small: dict
    """`--smoke` makes these changes to the recipe."""
    epochs: int = 5
    plain_steps: int = 30


WORKLOADS = {
    "signeval-cnn": Workload(
        "radar",
        {"extends": "signeval-cnn", "model.pretrained": False, "early_stopping": False},
        {"model.backbone": "test_efficientnet", "features.resize": [32, 32]},
    ),
    "conv1d-muon": Workload("skeletons", {"extends": "conv1d-muon"}, {"model.depth": 1}, epochs=12),
    "cmi-3rd": Workload(
        "wrist",
        {"extends": "cmi-3rd-base"},
        {"model": {"branch_width": 8, "width": 8, "blocks": 1}, "features.window.frames": 16},
    ),
    "cmi-55th": Workload("wrist", {"extends": "cmi-55th-base"}, {"model.width": 8}, epochs=8),
    "cmi-30th": Workload(
        "wrist",
        {"extends": "cmi-30th-base", "model.pretrained": False, "soft_labels": 0},
        {"model": {"backbone": "test_vit", "size": [32, 32]}, "features.window.frames": 16},
        epochs=3,
        plain_steps=12,
    ),
    "asl-1st": Workload(
        "signs",
        {"extends": "asl-base", "awp.after": 0, "model.dropout_after": 0},
        {"model": {"width": 8, "stages": 1}},
        epochs=5,
        plain_steps=6,
    ),
}


@dataclass
class Timer(FitCallbacks):
    """An epoch's time runs from the report of the one before to its own, with its validation."""

    reports: list[float] = field(default_factory=list)

    def epoch(self, epoch: int, metrics: dict[str, float]) -> None:
        self.reports.append(time.perf_counter())

    def ms_a_step(self, job: Job) -> float:
        steps = steps_per_epoch(len(job.train_ids), job.recipe["batch_size"])
        return 1000 * median(np.diff(self.reports[:-1])) / steps


def ours(job: Job, data: Dataset) -> float:
    fit(job, data, timer := Timer())
    return timer.ms_a_step(job)


def side_by_side(job: Job, data: Dataset, machine: Machine, count: int, epochs: int) -> float:
    """Run fits at once in worker processes, as `train` does, and divide the time among them."""
    job = replace(job, recipe=job.recipe | {"epochs": epochs, "validations": epochs})
    pool, share = ProcessPool(machine.gpus[:1]), Fraction(job.hardware.device == "cuda", count)
    timers = [Timer() for _ in range(count)]
    try:
        with ThreadPoolExecutor(count) as threads:
            list(threads.map(lambda timer: pool.fit(job, data, timer, share), timers))
    finally:
        pool.close()
    return median(timer.ms_a_step(job) for timer in timers) / count


def measured(name: str, data: Dataset, smoke: bool) -> dict[str, float]:
    workload, machine = WORKLOADS[name], Machine.detect()
    epochs = 3 if smoke else workload.epochs
    changes = {"epochs": epochs, "validations": epochs}
    changes |= {**workload.small, "batch_size": 8} if smoke else {}
    settings = recipes.resolve(changes, base=recipes.resolve(workload.recipe))
    recipe, _ = adapted_to_data(Recipe.from_settings(settings), data)
    hardware = (
        Hardware("cpu", 1) if smoke else machine.hardware_for(ResourceEstimate.of(recipe, data), 5)
    )
    validated = Job.without([0], recipe.settings(), data, hardware)
    job = replace(validated, valid_ids=())
    result = {"ms": ours(job, data), "ms_validating_every_epoch": ours(validated, data)}
    if name == "conv1d-muon":
        count, longer = (2, epochs) if smoke else (5, 40)
        result["ms_side_by_side"] = side_by_side(job, data, machine, count, longer)
    steps = 1 if smoke else workload.plain_steps
    # oneDNN's bf16 fails on some of the small shapes. A GPU never uses it.
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        plain = [plain_steps.ms_a_step(job, data, autocast, steps) for autocast in (False, True)]
    result |= {"plain_ms": plain[0], "plain_autocast_ms": plain[1]}
    return result | {"ratio": min(plain) / result["ms"]}


def main() -> dict:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"Of {', '.join(WORKLOADS)}.")
    parser.add_argument("--smoke", action="store_true")
    options = parser.parse_args()
    if not (options.smoke or torch.cuda.is_available()):
        sys.exit("There is no GPU here. --smoke runs the benchmark in small on a CPU.")
    results = {"device": "cpu" if options.smoke else torch.cuda.get_device_name()}
    with TemporaryDirectory() as scratch:

        @cache
        def dataset(name: str) -> Dataset:
            make, clips = SOURCES[name]
            source = make(30 if options.smoke else clips)
            return write_dataset(
                Path(scratch, name), name, source, None, DatasetOptions(), Progress()
            )

        for name in options.workloads or WORKLOADS:
            figures = measured(name, dataset(WORKLOADS[name].source), options.smoke)
            results[name] = {key: round(float(value), 2) for key, value in figures.items()}
            print(name, results[name], file=sys.stderr, flush=True)
    return results


if __name__ == "__main__":
    print(json.dumps(main()))
