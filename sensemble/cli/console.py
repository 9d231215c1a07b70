"""Printing in the terminal: results go to stdout, and progress to stderr."""

import json
import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from rich import box
from rich.console import Console
from rich.table import Table

from sensemble.core.errors import redacted
from sensemble.core.progress_bars import ProgressBars

# Without markup and emoji codes, a name such as [b] or :x: shows as typed.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)
_MOST_DRAWN = 200
"""Longer tables are printed plainly, because Rich takes over a millisecond for each row."""


class Summarised(Protocol):
    """A result that can describe itself for `--json`."""

    def summary(self) -> dict[str, Any]: ...


class TerminalProgress(ProgressBars):
    """Prints notes and warnings on stderr, and draws bars there if it is a terminal."""

    def __init__(self) -> None:
        super().__init__(stderr)

    def note(self, text: str) -> None:
        stderr.print(text, style="dim", soft_wrap=True)

    def warn(self, text: str) -> None:
        stderr.print(text, style="yellow", soft_wrap=True)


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
    """Print a line of results, without wrapping it."""
    stdout.print(text, style=style, soft_wrap=True)


def direction(higher_is_better: bool) -> str:
    """Give the words to put after a metric's name: a warning for a loss, and else none."""
    return "" if higher_is_better else " (lower is better)"


def print_json(document: object) -> None:
    """Print one JSON document."""
    print(json.dumps(document, indent=2))


def show(result: Summarised, as_json: bool, describe: Callable[[], None]) -> None:
    """Print a result's summary as JSON, or else call `describe` to print it for a reader."""
    if as_json:
        print_json(result.summary())
    else:
        describe()


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, leaving out the columns that are empty in every row."""
    cells = [[str(cell) for cell in row] for row in rows]
    filled = [column for column in range(len(header)) if any(row[column] for row in cells)]
    if len(cells) > _MOST_DRAWN:
        widths = [
            max(len(row[column]) for row in (header, *cells)) for column in range(len(header))
        ]
        for row in (header, *cells):
            print("  ".join(row[column].ljust(widths[column]) for column in filled).rstrip())
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in filled:
        table.add_column(header[column], overflow="fold")  # a name cut short could not be typed
    for row in cells:
        table.add_row(*(row[column] for column in filled))
    console = stdout if stdout.is_terminal else Console(markup=False, emoji=False, width=1000)
    console.print(table)
