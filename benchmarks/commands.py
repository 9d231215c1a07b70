"""Every command at a usual size and at ten times that, and three of them beside pandas.

    python benchmarks/commands.py [every] [pandas] [extremes]

It prints the tables of docs/benchmarks.md, or those that are named. All inputs are simulated. It
writes 3 GB of scratch files, and needs Linux.
"""

import os
import shlex
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, suppress
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

ROWS, FILES, CLIPS = 100_000, 2_000, 240
RUNS = ("first", "second", "third")
SENSEMBLE = [sys.executable, "-m", "sensemble"]


@dataclass(frozen=True)
class Step:
    title: str
    input: str
    command: str
    python: str = ""
    """This does the same through `Workspace`, and `data` is the dataset of labels."""
    is_listed: bool = True


def imported(run: str) -> Step:
    return Step(
        "import",
        "rows",
        f"import {run}.csv --test {run}-test.csv --name {run}",
        f"ws.import_oof('{run}.csv', data, test='{run}-test.csv', name='{run}')",
        is_listed=run == RUNS[-1],
    )


def blended(method: str) -> Step:
    command, call = f"blend --method {method}", f"ws.blend(data, method='{method}')"
    return Step(command, "rows", command, call)


def analysed(command: str, call: str) -> Step:
    title = " ".join(command.split()[: 1 + command.startswith("analyze")])
    return Step(title, "rows", command, f"ws.analysis(data).{call}")


ON_PREDICTIONS = [
    Step(
        "data add",
        "rows",
        "data add labels labels.csv --test test.csv",
        "data = ws.add_data('labels', 'labels.csv', test='test.csv')",
    ),
    Step("data show", "rows", "data show", "ws.data().summary()"),
    Step("data folds", "rows", "data folds -o folds.csv"),
    *map(imported, RUNS),
    Step("oof", "rows", "oof first -o oof.csv", "ws.export_oof('first', 'oof.csv', data)"),
    Step(
        "leaderboard",
        "rows",
        "leaderboard",
        "ws.analysis(data).tied_with_best(ws.leaderboard(data))",
    ),
    analysed("compare first second", "compare('first', 'second')"),
    *map(blended, ("auto", "cv", "broad", "optuna")),
    analysed("scaling", "scaling()"),
    analysed("analyze members", "members('champion')"),
    analysed("analyze mistakes", "mistakes('champion')"),
    analysed("analyze scouting", "scouting()"),
    analysed(
        "analyze decoding --quota 2 --by subject,sitting",
        "decoding('champion', sensemble.Quota(2, ['subject', 'sitting']))",
    ),
    Step(
        "predict",
        "rows",
        "predict champion --proba -o out.csv",
        "ws.predict('champion', data=data).save('out.csv', proba=True)",
    ),
    Step(
        "pull",
        "rows",
        "pull mlruns first second third --workspace pulled",
        f"sensemble.Workspace('pulled-by-python').pull('python', {RUNS})",
    ),
    Step("doctor", "rows", "doctor", "ws.doctor()"),
    Step("dashboard", "rows", "dashboard --port {port}"),
    Step("ui", "rows", "ui --port {port}"),
]
ON_CLIPS = [
    Step("data add", "files", "data add files files", "ws.add_data('files', 'files')"),
    Step("data simulate", "clips", "data simulate -o clips --clips {clips}"),
    Step("data add", "clips", "data add radar clips", "ws.add_data('radar', 'clips')"),
    Step("train", "clips", "train radar-tiny --data radar --name tiny epochs=2"),
    Step("search", "clips", "search radar-demo --data radar --trials 2 epochs=1"),
    Step(
        "ablate", "clips", "ablate radar-tiny --data radar --vary batch_size=16 --seeds 1 epochs=1"
    ),
    Step("auto --budget 20", "clips", "auto --data radar --budget 20"),
    Step(
        "predict",
        "clips",
        "predict tiny clips/train --data radar -o out.csv",
    ),
    Step("export", "clips", "export tiny exported --data radar"),
    Step("gc", "clips", "gc --keep 1 --yes"),
]
WITHOUT_INPUT = [Step(command, "", command) for command in ("--help", "recipes", "keys", "demo")]
BESIDE_PANDAS = {
    "4 classes, short ids in order, accuracy, CSV": (4, "short", 0, False, ".csv", "accuracy"),
    "10 classes, shuffled UUIDs, 100 subjects, macro F1, CSV": (
        *(10, "UUIDs", 100, True, ".csv"),
        "macro_f1",
    ),
    "20 classes, shuffled numbers, log loss, Parquet": (
        *(20, "numbers", 0, True, ".parquet"),
        "log_loss",
    ),
}


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    """Call it in a new process, since a command's peak memory counts that of its parent."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def simulate(what: str, *arguments: object) -> None:
    import simulated_inputs

    getattr(simulated_inputs, what)(*arguments)


def measured(command: list[str], status: int = 0, url: str = "") -> tuple[float, int]:
    """Return the seconds until a command ends or answers at `url`, and its peak memory in MB."""
    print(shlex.join(command[1:]), file=sys.stderr)
    with Path("output.txt").open("w") as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output)
    while url and process.poll() is None:
        with suppress(OSError), urllib.request.urlopen(url, timeout=5):
            seconds = time.perf_counter() - started
            process.terminate()
            process.wait()
            return seconds, 0
        time.sleep(0.02)
    _, ending, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(ending) != status:
        sys.exit(Path("output.txt").read_text())
    return time.perf_counter() - started, usage.ru_maxrss // 1024


def by_command(command: str, status: int = 0, **fields: int) -> tuple[float, int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    page = {"dashboard": "_stcore/health", "ui": "health"}.get(command.split()[0])
    words = command.format(port=port, **fields).split()
    return measured([*SENSEMBLE, *words], status, f"http://127.0.0.1:{port}/{page}" if page else "")


def by_python(steps: list[Step]) -> list[float | None]:
    """Time each step in one process that has its imports and its store already."""
    import sensemble

    names = {"sensemble": sensemble, "ws": sensemble.Workspace("python")}
    names["ws"].store().open_client()
    seconds: list[float | None] = []
    for step in steps:
        started = time.perf_counter()
        exec(step.python, names)
        seconds.append(time.perf_counter() - started if step.python else None)
    return seconds


def at_scale(scale: int) -> Iterator[tuple[float, int, float | None]]:
    for steps in (ON_PREDICTIONS, ON_CLIPS):
        with TemporaryDirectory() as folder, chdir(folder):
            if steps is ON_CLIPS:
                apart(simulate, "recordings", Path("files"), scale * FILES)
            else:
                apart(
                    simulate, "predictions", Path(), scale * ROWS, 10, "short", 100, False, ".csv"
                )
            commands = [by_command(step.command, clips=scale * CLIPS) for step in steps]
            for command, python in zip(commands, apart(by_python, steps), strict=True):
                yield *command, python


def every() -> Iterator[list[object]]:
    yield [
        "Command",
        "Input",
        "Usual",
        "Ten times",
        "Peak MB at ten times",
        "Python: usual",
        "Python: ten times",
    ]
    steps = [*ON_PREDICTIONS, *ON_CLIPS]
    for step, usual, large in zip(steps, [*at_scale(1)], [*at_scale(10)], strict=True):
        if step.is_listed:
            yield [f"`{step.title}`", step.input, usual[0], *large[:2], usual[2], large[2]]
    with TemporaryDirectory() as folder, chdir(folder):
        for step in WITHOUT_INPUT:
            yield [f"`{step.title}`", "", by_command(step.command)[0], *[None] * 4]


def beside_pandas(title: str, commands: Iterable[str], pattern: str) -> list[object]:
    """Compare the commands' median time with that of pandas reading these files after each."""
    reader = "read_parquet" if pattern.endswith(".parquet") else "read_csv"
    reading = f"import glob, pandas; [pandas.{reader}(file) for file in glob.glob({pattern!r})]"
    pairs = [
        (by_command(command)[0], measured([sys.executable, "-c", reading])[0])
        for command in commands
    ]
    ours, theirs = map(median, zip(*pairs, strict=True))
    return [title, ours, f"{theirs:.2f}", f"{ours / theirs:.1f}"]


def pandas() -> Iterator[list[object]]:
    yield ["Command", "Seconds", "pandas", "Ratio"]
    for title, (*shape, suffix, metric) in BESIDE_PANDAS.items():
        with TemporaryDirectory() as folder, chdir(folder):
            apart(simulate, "predictions", Path(), 10 * ROWS, *shape, suffix)
            by_command(f"data add labels labels{suffix} --metric {metric}")
            imports = [f"import {run}{suffix} --name {run}" for run in RUNS]
            yield beside_pandas(f"`import`: {title}", imports, RUNS[0] + suffix)
            yield beside_pandas("`blend` of those three", ["blend"] * 3, RUNS[0] + suffix)
    with TemporaryDirectory() as folder, chdir(folder):
        apart(simulate, "recordings", Path("files"), FILES)
        adds = [f"data add {name} files" for name in RUNS]
        yield beside_pandas(f"`data add` of {FILES:,} files", adds, "files/*/*.csv")


def extremes() -> Iterator[list[object]]:
    yield ["`data add` of", "Seconds", "Peak MB"]
    with TemporaryDirectory() as folder, chdir(folder):
        apart(simulate, "extremes", Path())
        yield ["50,000 labels in 10,000 classes", *by_command("data add a classes.csv")]
        yield ["30 rows of 4,100 columns", *by_command("data add b columns.csv")]
        yield ["5,000,001 rows, which are refused", *by_command("data add c rows.csv", status=1)]


def as_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.{0 if value >= 10 else 1 if value >= 0.1 else 2}f}"
    return f"{value:,}" if value and isinstance(value, int) else str(value or "")


def main() -> None:
    tables = {table.__name__: table for table in (every, pandas, extremes)}
    for name in sys.argv[1:] or tables:
        header, *rows = tables[name]()
        rules = ["---" if title in ("Command", "Input", header[0]) else "---:" for title in header]
        for row in (header, rules, *rows):
            print("|", " | ".join(map(as_cell, row)), "|")
        print(flush=True)


if __name__ == "__main__":
    main()
