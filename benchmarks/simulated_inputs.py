"""The simulated files that `commands.py` times the commands on."""

import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

RUNS = {"first": 1.6, "second": 1.5, "third": 1.2}
"""How far each simulated model raises the true class's logit above unit noise."""


def write(file: Path, columns: dict[str, np.ndarray]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.suffix == ".parquet":
        parquet.write_table(pa.table(columns), file)
    else:
        plain = csv.WriteOptions(quoting_style="none", quoting_header="none")
        csv.write_csv(pa.table(columns), file, plain)


def predictions(
    folder: Path, rows: int, classes: int, ids: str, subjects: int, shuffled: bool, suffix: str
) -> None:
    """Write `labels`, and each run's probabilities for those rows and for a tenth as many more."""
    rng, everyone = np.random.default_rng(0), rows + rows // 10
    if ids == "UUIDs":
        names = np.array([str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(everyone)])
    else:
        names = np.arange(everyone) if ids == "numbers" else np.char.mod("s%07d", range(everyone))
    labels, class_names = rng.integers(classes, size=everyone), np.char.mod("c%d", range(classes))
    table = {"id": names[:rows], "label": class_names[labels[:rows]]}
    if subjects:
        table["subject"] = rng.integers(subjects, size=rows)
        sitting = pd.Series(table["subject"]).groupby(table["subject"]).cumcount() // classes
        table["sitting"] = sitting.to_numpy()
    write(folder / f"labels{suffix}", table)
    write(folder / f"test{suffix}", {"id": names[rows:]})
    for run, skill in RUNS.items():
        odds = np.exp(rng.normal(size=(everyone, classes)) + skill * np.eye(classes)[labels])
        probabilities = (odds / odds.sum(axis=1, keepdims=True)).round(6)
        for file, part in ((run, np.arange(rows)), (f"{run}-test", np.arange(rows, everyone))):
            order = rng.permutation(part) if shuffled else part
            by_class = dict(zip(class_names.tolist(), probabilities[order].T, strict=True))
            write(folder / f"{file}{suffix}", {"id": names[order], **by_class})


def recordings(folder: Path, files: int) -> None:
    """Write one CSV a recording, of 100 frames of an IMU, in a folder for each of 8 classes."""
    rng = np.random.default_rng(0)
    channels = [f"{sensor}_{axis}" for sensor in ("acc", "gyro") for axis in "xyz"]
    for number in range(files):
        signals = dict(zip(channels, rng.normal(size=(6, 100)).round(4), strict=True))
        write(folder / f"g{number % 8}" / f"{number}.csv", {"time": np.arange(100) / 50, **signals})


def extremes(folder: Path) -> None:
    """Write tables of labels with the most classes allowed, a row too many, and many columns."""
    rows = np.arange(5_000_001)
    write(folder / "classes.csv", {"id": rows[:50_000], "label": rows[:50_000] % 10_000})
    write(folder / "rows.csv", {"id": rows, "label": rows % 3})
    facts = np.random.default_rng(0).normal(size=(4098, 30)).round(3)
    columns = {f"f{number}": values for number, values in enumerate(facts)}
    write(folder / "columns.csv", {"id": rows[:30], "label": rows[:30] % 2, **columns})
