"""Kills a study again and again, and counts what it has lost beside an undisturbed one.

    python benchmarks/faults.py [KILLS]

The study is a real command on simulated clips, and is killed with SIGKILL, workers and all. Once
it is finished, it starts over in a new workspace. It needs Linux or macOS.
"""

import json
import os
import random
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import chain, count, cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from sensemble import Workspace
from sensemble.core.settings import to_yaml
from sensemble.data.simulator import RadarSimulator

STUDY = {
    "recipe": {"extends": "conv1d", "epochs": 12, "features.resample": 32, "model.width": 16},
    "space": {"optimizer.lr": {"low": 1e-4, "high": 3e-2, "log": True}, "ema": [0, 0.9]},
}
# What must appear in the workspace, and the most seconds from then to the kill.
MOMENTS = {
    "creating the store": ("drafts/*/mlflow.db", 1.0),
    "creating the studies' store": ("drafts/*/optuna.db", 0.03),
    "writing artifacts": ("drafts/*/oof", 0.01),
    "writing a checkpoint": ("drafts/*/*-*.safetensors", 0.0),
    "at random": ("checkpoints/*", 1.5),
}


class Victim:
    """Runs a study in one workspace, and remembers the folds that it was seen to hold."""

    def __init__(self, root: Path, trials: int, workers: int) -> None:
        self.ws, self.folds, self.lost = Workspace(root), {}, set()
        self.ws.add_data("sim", RadarSimulator(120, 12, 4, 6, 16).source(), folds=3)
        (file := root / "study.yaml").write_text(to_yaml(STUDY | {"trials": trials}))
        words = "search", file, "--workers", workers, "--workspace", root
        self._log = root / "log.txt"
        self._command = [sys.executable, "-m", "sensemble", *map(str, words)]

    def start(self) -> psutil.Popen:
        often = {"SENSEMBLE_CHECKPOINT_SECONDS": "0.1", "OMP_NUM_THREADS": "1"}
        with self._log.open("wb") as log:
            return psutil.Popen(self._command, env=os.environ | often, stdout=log, stderr=log)

    def kill(self, moment: str, rng: random.Random) -> bool:
        """Start the study and kill it. Return False if it finished first."""
        pattern, delay = MOMENTS[moment]
        before, process = self._files(pattern), self.start()
        while process.poll() is None and self._files(pattern) <= before:
            time.sleep(0.001)
        time.sleep(rng.uniform(0, delay))
        if process.poll() is not None:
            assert process.returncode == 0, self._log.read_text()
            return False
        process.suspend()  # so that the moment does not pass while its workers are looked up
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()
        return True

    def inspect(self) -> None:
        """Check that the workspace opens, is whole, and has each fold that it ever had."""
        assert self.ws.doctor() == []
        assert all(run.status != "running" for run in self.ws.experiment().runs())
        stored = {
            (run.name, fold): (child, run.predictions(folds=[fold]).probabilities.tobytes())
            for run in self.ws.leaderboard()
            for fold, child in run.outputs[run.output].items()
        }
        self.lost |= {key for key, fold in self.folds.items() if stored.get(key) != fold}
        self.folds = stored

    def finished(self) -> dict:
        """Finish the study, and return each fold's bytes and each trial's values and outcome."""
        assert self.start().wait() == 0, self._log.read_text()
        self.inspect()
        trials = {
            trial.number: (trial.params, trial.state) for trial in self.ws.study("study").trials
        }
        return trials | {key: oof for key, (_, oof) in self.folds.items()}

    def _files(self, pattern: str) -> set[Path]:
        with suppress(FileNotFoundError):
            return set(self.ws.folder.root.glob(pattern))
        return set()


def measure(kills: int, trials: int = 6, workers: int = 2) -> dict:
    rng, aimed, lost, folds = random.Random(0), Counter[str](), 0, 0
    with TemporaryDirectory() as scratch:
        expected = Victim(Path(scratch) / "undisturbed", trials, workers).finished()
        for number in count():
            victim = Victim(Path(scratch) / str(number), trials, workers)
            creating, later = list(MOMENTS)[:2], [*list(MOMENTS)[2:], "at random"]
            for moment in chain(creating, cycle(later)):
                if aimed.total() == kills or not victim.kill(moment, rng):
                    break
                aimed[moment] += 1
                victim.inspect()
                print(f"{aimed.total()}: {moment}, {len(victim.folds)} folds", file=sys.stderr)
            actual = victim.finished()
            wrong = {key for key in {*actual, *expected} if actual.get(key) != expected.get(key)}
            lost, folds = lost + len(wrong | victim.lost), folds + len(victim.folds)
            if aimed.total() == kills:
                break
    return {
        "kills": aimed.total(),
        "lost": lost,
        "folds": folds,
        "studies": number + 1,
        "moments": aimed,
    }


if __name__ == "__main__":
    print(json.dumps(measure(int(sys.argv[1]) if sys.argv[1:] else 50)))
