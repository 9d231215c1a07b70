"""Progress bars drawn by Rich, for the terminal and for notebooks."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from threading import RLock
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bars

from .progress import Advance, Progress

_DRAWS_A_SECOND = 4


class ProgressBars(Progress):
    """Draws a bar for each task. Concurrent tasks share one display, which goes with the last."""

    def __init__(self, console: Console) -> None:
        self._lock = RLock()
        self._bars = Bars(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeRemainingColumn(),
            TextColumn("{task.fields[status]}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=_DRAWS_A_SECOND,
            disable=console.is_jupyter or not console.is_terminal,
        )

    @contextmanager
    def task(self, title: str, steps: int) -> Iterator[Advance]:
        bars = self._bars

        def advance(status: str) -> None:
            bars.update(bar, advance=1, status=status)
            self._redraw(at_once=False)

        with self._lock:
            bar = bars.add_task(title, total=steps, status="")
            bars.start()
            self._redraw(at_once=True)
        try:
            yield advance
        finally:
            with self._lock:
                if len(bars.tasks) == 1:
                    bars.stop()
                bars.remove_task(bar)
                self._redraw(at_once=True)

    def _redraw(self, at_once: bool) -> None:
        """Do nothing, because in a terminal Rich redraws from a background thread."""


class NotebookProgress(ProgressBars):
    """Shows notes and bars below the running cell. Warnings remain Python warnings.

    Rich's live display needs ipywidgets, which many notebooks lack. So the bars go into a plain
    output that is updated in place.
    """

    def __init__(self) -> None:
        super().__init__(Console(force_jupyter=True))
        self._output: Any = None
        self._cell: int | None = None
        self._next_draw = 0.0

    def __reduce__(self) -> tuple[type[Progress], tuple[()]]:
        """A pickled copy is quiet, since another process cannot draw in this notebook."""
        return Progress, ()

    def note(self, text: str) -> None:
        super().note(text)
        print(f"{text}\n", end="", flush=True)  # in one write, so that threads' lines stay whole

    def _redraw(self, at_once: bool) -> None:
        if not at_once and time.monotonic() < self._next_draw:
            return
        with self._lock:
            self._next_draw = time.monotonic() + 1 / _DRAWS_A_SECOND
            content = {"text/plain": ""}
            if tasks := self._bars.tasks:
                content = self._bars.make_tasks_table(tasks)._repr_mimebundle_((), ())
            cell = import_module("IPython").get_ipython().execution_count
            if cell == self._cell:
                self._output.update(content, raw=True)
            else:
                display = import_module("IPython.display").display
                self._output, self._cell = display(content, raw=True, display_id=True), cell
