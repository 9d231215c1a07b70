"""The interface through which long work reports its progress."""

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
    """Warns of a problem that did not stop the work, such as a failed trial."""


class Progress:
    """Receives notes, warnings and progress from long work.

    This base class draws nothing: it logs to the `sensemble` logger and raises Python warnings.
    Pass `progress=Progress()` to `Workspace` to silence a notebook, or subclass it to report
    elsewhere.
    """

    def note(self, text: str) -> None:
        """Report a line of information.

        Args:
            text: The line.
        """
        _log.info(text)

    def warn(self, text: str) -> None:
        """Report a problem that did not stop the work.

        Args:
            text: What happened, and what to do about it.
        """
        _log.warning(text)
        # An export's copy of our class lies in a package that other processes cannot import.
        is_export = not __name__.startswith("sensemble.")
        warnings.warn(text, UserWarning if is_export else SensembleWarning, stacklevel=3)

    @contextmanager
    def task(self, title: str, steps: int) -> Iterator[Advance]:
        """Report on a piece of work for the length of a `with` block. Tasks may overlap.

        Args:
            title: What is being done.
            steps: How many steps it will take.

        Yields:
            A function to call after each step, with a few words of status.
        """
        yield lambda status: None

    def opened_study(self, name: str) -> None:
        """Report the name of the study that is about to run, which may have taken a suffix."""

    @contextmanager
    def training(self, run_id: str) -> Iterator[None]:
        """Report that a run is being trained, for the length of a `with` block."""
        yield
