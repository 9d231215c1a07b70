"""The terminal: results go to stdout, and progress to stderr."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import Any, Protocol

from rich import box
from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bars
from rich.table import Table

from sensemble.core.errors import redacted
from sensemble.core.progress import Advance, Progress

# Without markup and emoji codes, a name such as [b] or :x: shows as typed.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)
_MOST_DRAWN = 200
"""Rows of a table. Rich takes over a millisecond for each."""


class Summarised(Protocol):
    def summary(self) -> dict[str, Any]: ...


class TerminalProgress(Progress):
    """Tasks that run side by side share one display, which is gone while there is none."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._bars = Bars(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeRemainingColumn(),
            TextColumn("{task.fields[status]}", markup=False),
            console=stderr,
            transient=True,
            refresh_per_second=4,
            disable=not stderr.is_terminal,
        )

    def note(self, text: str) -> None:
        stderr.print(text, style="dim", soft_wrap=True)

    def warn(self, text: str) -> None:
        stderr.print(text, style="yellow", soft_wrap=True)

    @contextmanager
    def task(self, title: str, steps: int) -> Iterator[Advance]:
        bars = self._bars
        with self._lock:
            bar = bars.add_task(title, total=steps, status="")
            bars.start()
        try:
            yield lambda status: bars.update(bar, advance=1, status=status)
        finally:
            with self._lock:
                if len(bars.tasks) == 1:
                    bars.stop()
                bars.remove_task(bar)


class _TerminalLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        stderr.print(redacted(self.format(record)), soft_wrap=True)


def show_log() -> None:
    """Print Sensemble's log on stderr from now on, with the traceback of every error."""
    handler, log = _TerminalLog(), logging.getLogger("sensemble")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    log.handlers = [handler]
    log.setLevel(logging.DEBUG)


def say(text: str = "", style: str | None = None) -> None:
    stdout.print(text, style=style, soft_wrap=True)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def show(result: Summarised, as_json: bool, describe: Callable[[], None]) -> None:
    if as_json:
        print_json(result.summary())
    else:
        describe()


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns that are empty throughout are left out."""
    cells = [[str(cell) for cell in row] for row in rows]
    filled = [at for at in range(len(header)) if any(row[at] for row in cells)]
    if len(cells) > _MOST_DRAWN:
        widths = [max(len(row[at]) for row in (header, *cells)) for at in range(len(header))]
        for row in (header, *cells):
            print("  ".join(row[at].ljust(widths[at]) for at in filled).rstrip())
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for at in filled:
        table.add_column(header[at], overflow="fold")  # a name cut short could not be typed
    for row in cells:
        table.add_row(*(row[at] for at in filled))
    console = stdout if stdout.is_terminal else Console(markup=False, emoji=False, width=1000)
    console.print(table)
