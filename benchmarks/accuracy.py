"""`sensemble auto` against aeon's MultiRocket-Hydra, on the test sets of eight public datasets.

    python -m venv peer && peer/bin/pip install aeon torch
    python benchmarks/accuracy.py DATA peer/bin/python [SET...]

Each call of `auto` starts from a workspace without runs, and is timed as a command.
"""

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
from sensemble.data.source import Source

SETS = {
    "radar": "radar/{split}.npz",
    "shrec17": "shrec17/{split}.parquet",
    "utd_imu": "utd_imu/{split}.csv",
    "utd_fused": "utd_fused/{split}.parquet",
    "Handwriting": "archive/Handwriting_{SPLIT}.ts",
    "JapaneseVowels": "archive/JapaneseVowels_{SPLIT}.ts",
    "UWaveGestureLibrary": "archive/UWaveGestureLibrary_{SPLIT}.ts",
    "GesturePebbleZ2": "archive/GesturePebbleZ2_{SPLIT}.tsv",
}
SHORT, LONG, LONG_ON_RADAR = 30, 300, 900


def ours(train: Source, test: Source, budget: int, scratch: Path) -> dict:
    ws = Workspace(scratch / f"auto-{budget}")
    data = ws.add_data("data", train, test=test)
    command = [sys.executable, "-m", "sensemble", "auto", "--budget", str(budget), "--json"]
    started = time.perf_counter()
    blend = json.loads(subprocess.check_output([*command, "--workspace", ws.folder.root]))
    seconds = time.perf_counter() - started
    predictions = ws.find("auto", data).predictions("test").select(np.array(test.ids))
    answers = np.array(predictions.classes)[predictions.probabilities.argmax(axis=1)]
    return {
        "test": float((answers == np.array(test.labels)).mean()),
        "estimate": blend["estimate"],
        "interval": blend["interval"],
        "seconds": round(seconds, 1),
        "members": list(blend["members"]),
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


def peer(train: Source, test: Source, python: str, scratch: Path) -> dict:
    """Run the peer, which needs one length, on clips resampled to the longest training clip."""
    clips = {"train": channels(train), "test": channels(test)}
    frames = np.linspace(0, 1, max(map(len, clips["train"])))

    def resampled(clip: np.ndarray) -> np.ndarray:
        return make_interp_spline(np.linspace(0, 1, len(clip)), clip, k=1)(frames).T

    arrays = {split: np.float32([resampled(clip) for clip in clips[split]]) for split in clips}
    if len(train.sensors) > 1:  # its kernels add channels up, so their units must agree
        mean, spread = (part(arrays["train"], (0, 2), keepdims=True) for part in (np.mean, np.std))
        arrays = {split: (values - mean) / spread for split, values in arrays.items()}
    np.savez(file := scratch / "arrays.npz", **arrays, train_y=train.labels, test_y=test.labels)
    script = Path(__file__).with_name("multirocket_hydra.py")
    return json.loads(subprocess.check_output([python, script, file]))


def main() -> None:
    folder, python, results = Path(sys.argv[1]), sys.argv[2], {}
    for name in sys.argv[3:] or SETS:
        train, test = (
            readers.read(folder / SETS[name].format(split=split, SPLIT=split.upper()))
            for split in ("train", "test")
        )
        with TemporaryDirectory() as scratch:
            results[name] = {
                "peer": peer(train, test, python, Path(scratch)),
                "short": ours(train, test, SHORT, Path(scratch)),
                "long": ours(
                    train, test, LONG_ON_RADAR if name == "radar" else LONG, Path(scratch)
                ),
            }
        print(name, json.dumps(results[name]), file=sys.stderr, flush=True)
    summary = {}
    for budget in ("short", "long"):
        leads = [result[budget]["test"] - result["peer"]["test"] for result in results.values()]
        summary[budget] = {"ahead": sum(lead > 0 for lead in leads), "mean_lead": fmean(leads)}
    print(json.dumps({**summary, "sets": results}))


if __name__ == "__main__":
    main()
