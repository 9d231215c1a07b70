"""Telling a store that is full or out of reach from work that has failed."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import SQLAlchemyError

from sensemble.core.errors import Outage, redacted


@contextmanager
def outages(where: object, *kinds: type[Exception]) -> Iterator[None]:
    """A database's errors, and those of these kinds, become an `Outage`."""
    caught: tuple[type[Exception], ...] = (SQLAlchemyError, *kinds)
    try:
        yield
    except caught as error:
        raise outage(where, error) from None  # whose text may hold a password


def outage(where: object, error: BaseException) -> Outage:
    while error.__cause__ is not None:
        error = error.__cause__
    cause = redacted(str(error)).strip().partition("\n")[0][:300] or type(error).__name__
    return Outage(
        redacted(f"Could not use {where}: {cause}")
        + "\nRepeat the command once that is mended, and it goes on."
    )
