"""`sensemble auto` against aeon's MultiRocket-Hydra and QUANT, on test sets.

    python -m venv peer && peer/bin/pip install aeon torch
    python benchmarks/accuracy.py DATA [--peer peer/bin/python] [--budget 60] [GROUP|SET...]

The groups are `ucr`, `gestures` and `simulated`. Each call of `auto` starts from a workspace
without runs, and is timed as a command.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
from scipy.interpolate import make_interp_spline

from sensemble import Workspace
from sensemble.data import readers
from sensemble.data.sensors import Sensor
from sensemble.data.source import Source
from sensemble.scoring.calibration import calibration_error

GESTURES = {
    "radar": "radar/{split}.npz",
    "shrec17": "shrec17/{split}.parquet",
    "utd_imu": "utd_imu/{split}.csv",
    "utd_fused": "utd_fused/{split}.parquet",
    "Handwriting": "archive/Handwriting_{SPLIT}.ts",
    "JapaneseVowels": "archive/JapaneseVowels_{SPLIT}.ts",
    "UWaveGestureLibrary": "archive/UWaveGestureLibrary_{SPLIT}.ts",
    "GesturePebbleZ2": "archive/GesturePebbleZ2_{SPLIT}.tsv",
}
SIMULATED = ("duration", "tremor")


def simulated(kind: str, seed: int) -> Source:
    """Make 150 swings on three axes at 100 Hz, whose three classes differ only in `kind`."""
    rng, labels, clips = np.random.default_rng(seed), np.arange(150) % 3, []
    for label in labels:
        frames = int(rng.uniform(0.9, 1.1) * (120 * 1.35**label if kind == "duration" else 600))
        knots = rng.normal(size=(8, 3))
        values = make_interp_spline(np.linspace(0, 1, 8), knots)(np.linspace(0, 1, frames))
        if kind == "tremor":  # none, or one at 20 or 30 Hz
            turns = (10 + 10 * label) * np.arange(frames)[:, None] / 100 + rng.random(3)
            values += 0.02 * bool(label) * np.sin(2 * np.pi * turns)
        clips.append({"motion": values + rng.normal(0, 0.02, values.shape)})
    ids, sensors = [f"{seed}-{row}" for row in range(150)], [Sensor("motion", "plain", (3,))]
    return Source("a simulation", ids, sensors, lambda: iter(clips), list(map(str, labels)))


def splits(folder: Path, name: str) -> list[Source]:
    if name in SIMULATED:
        return [simulated(name, seed) for seed in (0, 1)]
    file = GESTURES.get(name, f"ucr/{name}_{{SPLIT}}.tsv")
    paths = (file.format(split=split, SPLIT=split.upper()) for split in ("train", "test"))
    return [readers.read(folder / path) for path in paths]


def ours(train: Source, test: Source, budget: int, scratch: Path) -> dict:
    ws = Workspace(scratch / f"auto-{budget}")
    data = ws.add_data("data", train, test=test)
    command = [sys.executable, "-m", "sensemble", "auto", "--budget", str(budget), "--json"]
    started = time.perf_counter()
    blend = json.loads(subprocess.check_output([*command, "--workspace", ws.folder.root]))
    seconds = time.perf_counter() - started
    predictions = ws.find("auto", data).predictions("test").select(np.array(test.ids))
    labels = np.array([predictions.classes.index(label) for label in test.labels])
    return {
        "test": float((predictions.probabilities.argmax(axis=1) == labels).mean()),
        "calibration_error": calibration_error(labels, predictions.probabilities),
        "estimate": blend["estimate"],
        "interval": blend["interval"],
        "seconds": round(seconds, 1),
        "members": {name: round(weight, 2) for name, weight in blend["members"].items()},
    }


def channels(source: Source) -> list[np.ndarray]:
    """Return frames × channels for each clip. Landmarks are centred on the clip, as ours are."""

    def flat(values: np.ndarray, kind: str) -> np.ndarray:
        values = values - values.mean(axis=(0, 1)) if kind == "landmarks" else values
        return values.reshape(len(values), -1)

    return [
        np.hstack([flat(clip[sensor.name], sensor.kind) for sensor in source.sensors])
        for clip in source.clips()
    ]


def peers(train: Source, test: Source, python: str, scratch: Path) -> dict:
    """Run the peers, which need one length, on clips resampled to the longest training clip."""
    clips = {"train": channels(train), "test": channels(test)}
    frames = np.linspace(0, 1, max(map(len, clips["train"])))

    def resampled(clip: np.ndarray) -> np.ndarray:
        return make_interp_spline(np.linspace(0, 1, len(clip)), clip, k=1)(frames).T

    arrays = {split: np.float32([resampled(clip) for clip in clips[split]]) for split in clips}
    if len(train.sensors) > 1:  # its kernels add channels up, so their units must agree
        mean, spread = (part(arrays["train"], (0, 2), keepdims=True) for part in (np.mean, np.std))
        arrays = {split: (values - mean) / spread for split, values in arrays.items()}
    np.savez(file := scratch / "arrays.npz", **arrays, train_y=train.labels, test_y=test.labels)
    script = Path(__file__).with_name("aeon_peers.py")
    return json.loads(subprocess.check_output([python, script, file]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=["ucr"])
    parser.add_argument("--peer", help="The interpreter that has aeon.")
    parser.add_argument("--budget", type=int, default=60)
    asked, results = parser.parse_intermixed_args(), {}
    files = sorted((asked.data / "ucr").glob("*_TRAIN.tsv"))
    ucr = [file.name.removesuffix("_TRAIN.tsv") for file in files]
    groups = {"ucr": ucr, "gestures": list(GESTURES), "simulated": SIMULATED}
    for name in (name for word in asked.sets for name in groups.get(word, [word])):
        train, test = splits(asked.data, name)
        with TemporaryDirectory() as scratch:
            results[name] = {"auto": ours(train, test, asked.budget, Path(scratch))}
            if asked.peer:
                results[name] |= peers(train, test, asked.peer, Path(scratch))
        print(name, json.dumps(results[name]), file=sys.stderr, flush=True)
    means = {who: fmean(row[who]["test"] for row in results.values()) for who in results[name]}
    print(json.dumps({"means": means, "sets": results}))


if __name__ == "__main__":
    main()
