"""The terminal: results go to stdout, and progress to stderr."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from rich import box
from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bars
from rich.table import Table

from sensemble.core.progress import Advance, Progress

# Without markup and emoji codes, a name such as [b] or :x: shows as typed.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


class Summarised(Protocol):
    def summary(self) -> dict[str, Any]: ...


class TerminalProgress(Progress):
    def note(self, text: str) -> None:
        stderr.print(text, style="dim", soft_wrap=True)

    @contextmanager
    def task(self, title: str, steps: int) -> Iterator[Advance]:
        bars = Bars(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeRemainingColumn(),
            TextColumn("{task.fields[status]}", markup=False),
            console=stderr,
            transient=True,
            disable=not stderr.is_terminal,
        )
        with bars:
            bar = bars.add_task(title, total=steps, status="")
            yield lambda status: bars.update(bar, advance=1, status=status)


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
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for at in filled:
        table.add_column(header[at], overflow="fold")  # a name cut short could not be typed
    for row in cells:
        table.add_row(*(row[at] for at in filled))
    console = stdout if stdout.is_terminal else Console(markup=False, emoji=False, width=1000)
    console.print(table)
