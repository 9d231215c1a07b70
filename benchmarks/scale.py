"""A workspace with 4,000 configurations: its leaderboard, and one driver feeding 64 slots from it.

    python benchmarks/scale.py [leaderboard] [none] [forgiving]

The last two are pruning rules, each of which runs a study on a real Dask cluster whose fits only
wait, for 60 s each. One run is really trained on simulated clips, and its rows in the database are
copied with other scores, since logging 20,000 folds one by one would take a quarter of an hour.
"""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from distributed import Client

from sensemble import Workspace
from sensemble.core.settings import to_yaml
from sensemble.data.simulator import RadarSimulator

CONFIGURATIONS, SLOTS, FOLD_SECONDS = 4000, 64, 60
WATCHED = {"none": 240, "forgiving": 540}
RECIPE = {"extends": "conv1d", "epochs": 10, "features.resample": 16, "model.width": 8}
HOST = "127.0.0.1"
TABLES = ("runs", "tags", "params", "metrics", "latest_metrics")
REGISTRY = ("registered_models", "registered_model_tags", "model_versions", "model_version_tags")


def filled(root: Path) -> Workspace:
    ws, rng = Workspace(root), np.random.default_rng(0)
    ws.add_data("sim", RadarSimulator(2000, 0, classes=20, subjects=10, bins=16).source())
    run = ws.train(RECIPE, name="original", workers=1)
    ids = [run.run_id, *run.outputs[run.output].values()]
    with closing(sqlite3.connect(ws.folder.mlflow_db)) as database, database:
        database.execute("PRAGMA cache_size = -1000000")
        rows = {
            table: database.execute(f"SELECT * FROM {table}").fetchall()
            for table in TABLES + REGISTRY
        }
        for number in range(1, CONFIGURATIONS):
            names = {old: uuid.uuid4().hex for old in ids} | {
                run.tags["sensemble.key"]: str(number)
            }
            names |= {"original": f"copy-{number}", "sim.original": f"sim.copy-{number}"}
            names |= {score: rng.uniform(0.5, 0.9) for score in run.fold_scores.values()}
            for table, originals in rows.items():
                copies = [
                    [cell if type(cell) is int else names.get(cell, cell) for cell in row]
                    for row in originals
                ]
                marks = ",".join("?" * len(originals[0]))
                database.executemany(f"INSERT INTO {table} VALUES ({marks})", copies)
    return ws


def command(ws: Workspace, *words: object) -> list[str]:
    return [sys.executable, "-m", "sensemble", *map(str, words), f"--workspace={ws.folder.root}"]


def leaderboard(ws: Workspace) -> dict:
    """Time each command in a new process, up to its last line, as the median of three."""

    def timed(*words: str) -> tuple[float, str]:
        started = time.perf_counter()
        output = subprocess.check_output(command(ws, "leaderboard", *words), text=True)
        return time.perf_counter() - started, output

    as_text, as_json = ([timed(*words) for _ in range(3)] for words in ((), ("--json",)))
    listed = json.loads(as_json[0][1])
    assert as_text[0][1].count(" complete ") == len(listed)
    return {
        "rows": len(listed),
        "folds": sum(len(row["folds"]) for row in listed),
        "seconds": round(median(seconds for seconds, _ in as_text), 2),
        "json_seconds": round(median(seconds for seconds, _ in as_json), 2),
        "database_mb": ws.folder.mlflow_db.stat().st_size // 10**6,
    }


def slots(ws: Workspace, pruning: str, scratch: Path) -> dict:
    """Measure how busy the slots are, from the moment at which the first fit begins."""
    (log := scratch / pruning).mkdir()
    study = {"recipe": RECIPE, "space": {"seed": {"low": 0, "high": 10**9}}, "seed": len(pruning)}
    (file := scratch / f"{pruning}.yaml").write_text(to_yaml(study | {"trials": 10_000}))
    with socket.create_server((HOST, 0)) as probe:
        address = f"tcp://{HOST}:{(port := probe.getsockname()[1])}"

    with ExitStack() as stack:

        def start(words: list[str]) -> psutil.Popen:
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = psutil.Popen(words, env=os.environ | {"STAND_IN_LOG": str(log)}, **quiet)
            stack.callback(process.wait)
            stack.callback(process.send_signal, signal.SIGKILL)
            return process

        dask, local = (
            [sys.executable, "-m", "dask"],
            [f"--host={HOST}", f"--dashboard-address={HOST}:0"],
        )
        start([*dask, "scheduler", f"--port={port}", *local])
        stand_in = f"--preload={Path(__file__).with_name('stand_in.py')}"
        for _ in range(2):
            start(
                [
                    *dask,
                    "worker",
                    address,
                    f"--nthreads={SLOTS // 2}",
                    "--no-nanny",
                    f"--local-directory={scratch}",
                    stand_in,
                    *local,
                ]
            )
        with Client(address) as client:
            client.wait_for_workers(2)
        driver = start(command(ws, "search", file, "--pruning", pruning, "--cluster", address))
        while not any(log.iterdir()):
            assert driver.poll() is None, "the study failed"
            time.sleep(0.1)
        before = sum(driver.cpu_times()[:2])
        time.sleep(WATCHED[pruning])
        cpu, memory = sum(driver.cpu_times()[:2]) - before, driver.memory_info().rss
        began = np.array([int(file.name) / 1e9 for file in log.iterdir()])

    busy = (began.min() + WATCHED[pruning] - began).clip(0, FOLD_SECONDS).sum()
    states = [trial.state for trial in ws.study(pruning).trials]
    assert "FAIL" not in states
    return {
        "busy": round(busy / SLOTS / WATCHED[pruning], 3),
        "fits": len(began),
        "pruned": states.count("PRUNED"),
        "complete": states.count("COMPLETE"),
        "driver_seconds_a_fit": round(cpu / len(began), 3),
        "driver_mb": memory // 10**6,
    }


def main() -> dict:
    results = {}
    with TemporaryDirectory() as scratch:
        ws = filled(Path(scratch) / "workspace")
        for part in sys.argv[1:] or ["leaderboard", *WATCHED]:
            results[part] = (
                leaderboard(ws) if part == "leaderboard" else slots(ws, part, Path(scratch))
            )
            print(part, results[part], file=sys.stderr, flush=True)
    return results


if __name__ == "__main__":
    print(json.dumps(main()))
