"""`data add` on simulated recordings in several saved forms, beside only loading their files.

    python benchmarks/saved_forms.py

The other process loads the same files with pandas or NumPy, and neither joins, checks nor stores.
"""

import shlex
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

RNG = np.random.default_rng(0)


def walk(*shape: int) -> np.ndarray:
    return RNG.normal(size=shape).cumsum(axis=0).round(4)


def sensor_files() -> None:
    for number in range(500):
        (folder := Path(f"d/{'ab'[number % 2]}/rec{number}")).mkdir(parents=True)
        for name, rate in (("Accelerometer", 50), ("Gyroscope", 100)):
            table = pd.DataFrame(walk(5 * rate, 3), columns=list("xyz"))
            table.assign(time=table.index / rate).to_csv(folder / f"{name}.csv", index=False)


def frame_files() -> None:
    for number in range(300):
        (folder := Path(f"d/{'ab'[number % 2]}/{number}")).mkdir(parents=True)
        for frame, values in enumerate(walk(30, 1662)):
            np.save(folder / f"{frame}.npy", values)


def spaced_logs() -> None:
    Path("d").mkdir()
    for number in range(8):
        labels = np.arange(100_000) // 5000 % 4
        np.savetxt(f"d/subject{number}.dat", np.c_[walk(100_000, 20), labels], "%.6g")


def wide_rows() -> None:
    table = pd.DataFrame(walk(187, 50_000).T).add_prefix("t")
    table.assign(label=table.index % 5).to_csv("d.csv", index=False)


FORMS = {
    "500 recordings, each two sensors' files": (sensor_files, "d", "pandas.read_csv(f)", "d/*/*/*"),
    "300 clips, each 30 `.npy` frames of 1,662 values": (
        frame_files,
        "d --pattern {label}/{take}/{frame}.npy",
        "numpy.load(f)",
        "d/*/*/*",
    ),
    "8 logs of 100,000 × 21 numbers between spaces": (
        spaced_logs,
        "d --pattern {subject}.dat --label column_21 --window 100",
        "pandas.read_csv(f, sep=' ', header=None)",
        "d/*",
    ),
    "50,000 clips of 187 frames, a row each": (wide_rows, "d.csv", "pandas.read_csv(f)", "d.csv"),
}


def seconds(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    print("| Files | `data add` | Loading alone |\n| --- | ---: | ---: |")
    for title, (write, options, load, files) in FORMS.items():
        with TemporaryDirectory() as folder, chdir(folder):
            write()
            ours = seconds("-m", "sensemble", "data", "add", "d", *shlex.split(options))
            library = load.partition(".")[0]
            bare = seconds("-c", f"import glob, {library}; [{load} for f in glob.glob('{files}')]")
            print(f"| {title} | {ours:.1f} s | {bare:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
