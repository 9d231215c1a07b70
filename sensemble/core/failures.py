"""Errors in words, for records and warnings, and for the way from one process to another."""

import traceback

from .errors import SensembleError, redacted


def cause_of(error: BaseException) -> str:
    """One of our errors speaks for itself. Any other needs its type."""
    is_ours = isinstance(error, SensembleError)
    return redacted(str(error) if is_ours else f"{type(error).__name__}: {error}")


def traceback_of(error: BaseException) -> str:
    """With the errors that led to it, and those of other processes, but without passwords."""
    return redacted("".join(traceback.format_exception(error)))


def portable(error: Exception, place: str) -> Exception:
    """A copy that any process can unpickle. Pickling drops tracebacks, so a note holds them."""
    copy: Exception
    if isinstance(error, SensembleError):  # a plug-in's subclass exists only where it is loaded
        package = f"{__name__.partition('.')[0]}."
        kind = next(kind for kind in type(error).__mro__ if kind.__module__.startswith(package))
        copy = kind(*error.args) if kind is type(error) else kind(str(error))
    else:
        copy = RuntimeError(str(error) if type(error) is RuntimeError else cause_of(error))
    copy.add_note(f"Raised in {place}:\n{traceback_of(error)}")
    return copy
