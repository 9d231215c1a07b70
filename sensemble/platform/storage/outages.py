"""An outage is a full or unreachable store, as opposed to a failure of the work itself."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import SQLAlchemyError

from sensemble.core.errors import Outage, redacted


@contextmanager
def outages(where: object, *kinds: type[Exception]) -> Iterator[None]:
    """Turn database errors, and errors of these kinds, into an `Outage`."""
    caught: tuple[type[Exception], ...] = (SQLAlchemyError, *kinds)
    try:
        yield
    except caught as error:
        raise outage(where, error) from None  # the original's text may hold a password


def outage(where: object, error: BaseException) -> Outage:
    """Make an `Outage` from an error's root cause, with passwords hidden."""
    while error.__cause__ is not None:
        error = error.__cause__
    cause = redacted(str(error)).strip().partition("\n")[0][:300] or type(error).__name__
    return Outage(
        redacted(f"Could not use {where}: {cause}")
        + "\nRepeat the command once that is mended, and it goes on."
    )
