"""How an epoch's time, and the memory beyond the mapped data, grow with ten times the rows.

    python benchmarks/growth.py

Each fit has a process of its own, on simulated radar clips. It needs Linux.
"""

import json
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from sensemble import recipes
from sensemble.core.progress import Progress
from sensemble.data.dataset import Dataset
from sensemble.data.ingest import write_dataset
from sensemble.data.simulator import RadarSimulator
from sensemble.data.validation import DatasetOptions
from sensemble.trainers.fit import fit
from sensemble.trainers.job import FitCallbacks, Job
from sensemble.trainers.recipe import Recipe
from sensemble.trainers.runtime.hardware import Hardware

ROWS = (2_500, 25_000)
RECIPES = ("conv1d-muon", "rocket")


class Watch(FitCallbacks):
    """Times from the first step, so that imports do not flatter the ratio."""

    def __init__(self) -> None:
        self.started, self.peak_kb = 0.0, 0
        Thread(target=self._sample, daemon=True).start()

    def step(self, epoch: int, done: int, seconds: float) -> None:
        self.started = self.started or time.perf_counter()

    def _sample(self) -> None:
        while True:
            (anonymous_kb,) = re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())
            self.peak_kb = max(self.peak_kb, int(anonymous_kb))
            time.sleep(0.01)


def one_epoch(name: str, folder: str) -> dict:
    data, watch = Dataset(Path(folder)), Watch()
    recipe = Recipe.from_settings(recipes.resolve({"extends": name, "epochs": 1}))
    fit(Job.without([0], recipe.settings(), data, Hardware("cpu", 1)), data, watch)
    return {"seconds": time.perf_counter() - watch.started, "peak_mb": watch.peak_kb // 1024}


def main() -> dict:
    results: dict[str, dict] = {name: {} for name in RECIPES}
    for rows in ROWS:
        with TemporaryDirectory() as scratch:
            source = RadarSimulator(rows, 0).source()
            data = write_dataset(
                Path(scratch) / "d", "d", source, None, DatasetOptions(), Progress()
            )
            for name in RECIPES:
                output = subprocess.check_output([sys.executable, __file__, name, data.folder])
                results[name][rows] = json.loads(output)
    for by_rows in results.values():
        few, many = (by_rows[rows] for rows in ROWS)
        by_rows["ratios"] = {key: many[key] / few[key] for key in few}
    return results


if __name__ == "__main__":
    print(json.dumps(one_epoch(*sys.argv[1:]) if sys.argv[1:] else main()))
