"""The dashboard in headless Chromium, on 371 simulated runs of 14,742 rows × 126 classes.

    python benchmarks/dashboard.py [WORKSPACE]

It needs Linux, `chromium` and 6 GB of scratch files. Logging the runs takes minutes, so name a
WORKSPACE to keep them for next time. The last line is JSON.
"""

import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import numpy as np
from playwright.sync_api import Page, sync_playwright
from selection import CLASSES, FAMILIES, ROWS, simulate, timed

from sensemble import Workspace

RUNS, TICKS, PAUSE = 371, 17, 1.0
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def fill(ws: Workspace) -> None:
    data = ws.add_data("simulated", {"label": np.arange(ROWS) % CLASSES})
    done = {run.name for run in ws.leaderboard() if run.status == "complete"}
    for number, values in enumerate(simulate(data.labels, RUNS) if len(done) < RUNS else ()):
        if (name := f"simulated-{number}") not in done:
            log(ws, name, f"family-{number % FAMILIES}", values)


def log(ws: Workspace, name: str, family: str, values: np.ndarray) -> str:
    data, params = ws.data(), {f"setting.{number}": number for number in range(80)}
    with ws.run(data, name=name, family=family, params=params) as run:  # as many as a recipe has
        for fold in data.folds:
            run.log_fold(fold, values[fold.valid], classes=data.classes)
    return run.run_id


def wait_for(url: str) -> None:
    for _ in range(240):
        with suppress(OSError), urlopen(url):
            return
        time.sleep(0.25)
    raise SystemExit(f"Nothing answers at {url}")


def own_megabytes(pid: int) -> float:
    """Sum the memory of a process and its descendants, without mapped files."""
    status = Path(f"/proc/{pid}/status").read_text()
    lists = (file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children"))
    below = sum(own_megabytes(int(child)) for text in lists for child in text.split())
    return int(status.partition("RssAnon:")[2].split()[0]) / 1024 + below


def browse(page: Page, url: str, ws: Workspace, pid: int) -> dict[str, float]:
    def until(condition: str) -> None:
        """Looks at every frame. A locator would look only twice a second."""
        page.wait_for_function(condition, timeout=60_000)

    def leaderboard() -> None:
        page.goto(url)
        until(
            "[...document.querySelectorAll('div')].some(it => it.shadowRoot?.querySelector('td'))"
        )

    def tick(count: int) -> None:
        page.locator("td input").nth(count - 1).check()
        until(f"document.querySelector('.stMetric')?.textContent.includes('Blend of {count} run')")

    timings = {"first_leaderboard_seconds": timed(leaderboard)[0]}
    timings["leaderboard_seconds"] = median(timed(leaderboard)[0] for _ in range(3))
    page.get_by_role("link", name="Ensemble").first.click()
    page.get_by_text("Start from", exact=True).wait_for()
    ticks, memory = [], []
    for count in range(1, TICKS + 1):
        time.sleep(PAUSE)
        ticks.append(timed(lambda count=count: tick(count))[0])
        memory.append(own_megabytes(pid))
    print("ticks:", *(f"{seconds:.2f}" for seconds in ticks), file=sys.stderr)

    page.get_by_role("link", name="Leaderboard").first.click()
    run_id = log(ws, "newcomer", "oracle", np.eye(CLASSES)[ws.data().labels])
    page.get_by_role("checkbox", name="newcomer").wait_for(timeout=10_000)  # without a reload
    ws.experiment().client.delete_run(run_id)
    return timings | {
        "median_tick_seconds": median(ticks),
        "slowest_tick_seconds": max(ticks),
        "peak_mb": max(*memory, own_megabytes(pid)),
    }


def main() -> None:
    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        ws = Workspace(sys.argv[1] if sys.argv[1:] else scratch)
        fill(ws)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        words = ["dashboard", f"--port={port}", f"--workspace={ws.folder.root}"]
        server = subprocess.Popen([sys.executable, "-m", "sensemble", *words], stdout=sys.stderr)
        try:
            start, _ = timed(lambda: wait_for(f"http://127.0.0.1:{port}/_stcore/health"))
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=QUIET
            )
            page = browser.new_page(viewport={"width": 1500, "height": 1000})
            timings = {"start_seconds": start} | browse(
                page, f"http://127.0.0.1:{port}", ws, server.pid
            )
        finally:
            server.terminate()
            server.wait()
    print(json.dumps({key: round(value, 2) for key, value in timings.items()}))


if __name__ == "__main__":
    main()
