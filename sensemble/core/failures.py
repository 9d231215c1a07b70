"""Turns exceptions into text for logs, and into copies that can be sent between processes."""

import traceback

from .errors import SensembleError, redacted


def cause_of(error: BaseException) -> str:
    """Return the error's message without secrets, and with its type unless it is one of ours."""
    is_ours = isinstance(error, SensembleError)
    return redacted(str(error) if is_ours else f"{type(error).__name__}: {error}")


def traceback_of(error: BaseException) -> str:
    """Format the traceback without secrets, including chained errors from any process."""
    return redacted("".join(traceback.format_exception(error)))


def portable(error: Exception, place: str) -> Exception:
    """Copy an error so that any process can unpickle it.

    Pickling drops tracebacks, so the copy carries its traceback as a note.
    """
    copy: Exception
    if isinstance(error, SensembleError):  # a plug-in's subclass exists only where it is loaded
        package = f"{__name__.partition('.')[0]}."
        kind = next(kind for kind in type(error).__mro__ if kind.__module__.startswith(package))
        copy = kind(*error.args) if kind is type(error) else kind(str(error))
    else:
        copy = RuntimeError(str(error) if type(error) is RuntimeError else cause_of(error))
    copy.add_note(f"Raised in {place}:\n{traceback_of(error)}")
    return copy
