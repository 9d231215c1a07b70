"""How long work reports on itself. The base class logs and warns; the command line draws bars."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[str], None]
"""Marks one step as done, with a few words on how it is going."""

_log = logging.getLogger(__name__)
# Without a handler, Python would print each logged error, beside the warning or error about it.
logging.getLogger(__name__.partition(".")[0]).addHandler(logging.NullHandler())


class SensembleWarning(UserWarning):
    """Something that went on, but that the user must not miss."""


class Progress:
    def note(self, text: str) -> None:
        """Report one line that is worth keeping."""
        _log.info(text)

    def warn(self, text: str) -> None:
        """Report one line that the user must not miss."""
        _log.warning(text)
        # An export's copy of our class lies in a package that other processes cannot import.
        is_export = not __name__.startswith("sensemble.")
        warnings.warn(text, UserWarning if is_export else SensembleWarning, stacklevel=3)

    @contextmanager
    def task(self, title: str, steps: int) -> Iterator[Advance]:
        """Report on a piece of work for as long as it lasts."""
        yield lambda status: None
