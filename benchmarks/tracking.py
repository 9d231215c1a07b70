"""Time `log_metric` against `mlflow.log_metric` on the same store, and count what a kill loses.

python benchmarks/tracking.py [--points 2000] [--server]
"""

import argparse
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import mlflow

import sensemble

LOOP = """
import itertools, sys, time, sensemble
pause, is_busy = float(sys.argv[3]), sys.argv[4] == "busy"
with sensemble.Workspace(sys.argv[1]).run(name=sys.argv[2]) as run:
    for step in itertools.count():
        run.log_metric("loss", time.time(), fold=0)
        if not step:
            print(flush=True)
        end = time.monotonic() + pause
        while is_busy and time.monotonic() < end:
            pass
        time.sleep(0 if is_busy else pause)
"""
LOOPS = {
    "as fast as it can": (0, "idle"),
    "100 points a second, computing in Python": (0.01, "busy"),
    "10 points a second, waiting": (0.1, "idle"),
}


@contextmanager
def server(folder: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = ["server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    words.append(f"--backend-store-uri=sqlite:///{folder}/server.db")
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(
        [sys.executable, "-m", "mlflow", *words], cwd=folder, env=environment, **quiet
    )
    try:
        while process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait()


def seconds_to_log(ws: sensemble.Workspace, points: int, is_ours: bool) -> float:
    """Time a whole run, so that starting it and storing its last points count too."""
    uri, began = ws.store().uri, time.perf_counter()
    if is_ours:
        with ws.run(name="timed") as run:
            for step in range(points):
                run.log_metric("loss", 1 / (step + 1), step)
        run_id = run.run_id
    else:
        mlflow.set_tracking_uri(uri)
        with mlflow.start_run() as active:
            for step in range(points):
                mlflow.log_metric("loss", 1 / (step + 1), step)
        run_id = active.info.run_id
    seconds = time.perf_counter() - began
    assert len(ws.store().client.get_metric_history(run_id, "loss")) == points
    return seconds


def seconds_lost(ws: sensemble.Workspace, name: str, pause: float, how: str, after: float) -> float:
    """Kill a loop that logs the time, and see how old its last stored point is."""
    words = [sys.executable, "-c", LOOP, str(ws.folder.root), name, str(pause), how]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(after)
        process.kill()
        killed = time.time()
    return killed - ws.find(name).curves()["value"].max()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=2000)
    parser.add_argument("--server", action="store_true", help="Use a tracking server, not SQLite.")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        server(Path(folder)) if options.server else nullcontext() as address,
    ):
        ws = sensemble.Workspace(Path(folder, "workspace"))
        if address:
            ws.move_store(address)
        ws.add_data("labels", {"label": [0, 1] * 10}, folds=2)
        for is_ours in (True, False):
            seconds_to_log(ws, 10, is_ours)
        for points in (100, options.points):
            pairs = [[seconds_to_log(ws, points, ours) for ours in (True, False)] for _ in range(3)]
            ours, theirs = map(statistics.median, zip(*pairs, strict=True))
            print(f"{points} points: {ours:.3f} s against {theirs:.2f} s, {theirs / ours:.1f} x")
        for number, (title, loop) in enumerate(LOOPS.items()):
            delays = (3.0, 3.3, 3.6, 3.9)
            lost = [seconds_lost(ws, f"loop {number} {after}", *loop, after) for after in delays]
            print(f"A killed loop, {title}: lost at most {max(lost):.1f} s")


if __name__ == "__main__":
    main()
