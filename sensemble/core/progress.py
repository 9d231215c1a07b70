"""How long work reports on itself. The base class is silent; the command line draws bars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[str], None]
"""Marks one step as done, with a few words on how it is going."""


class Progress:
    def note(self, text: str) -> None:
        """Report one line that is worth keeping."""

    @contextmanager
    def task(self, title: str, steps: int) -> Iterator[Advance]:
        """Report on a piece of work for as long as it lasts."""
        yield lambda status: None
