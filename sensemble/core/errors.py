"""The error for mistakes that a user can mend, and the phrases that word it."""

import errno
import re
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EPIPE)
_PASSWORDS = re.compile(r"(://[^:/\s]*:)\S*(?=@)|((?i:password)=)[^&\s]+")


class SensembleError(Exception):
    """Names a cause and its remedy. The command line prints it without a traceback."""


class Outage(SensembleError):  # noqa: N818
    """A disk, a server or the machine cannot serve. The work is interrupted, not failed."""


def is_outage(error: BaseException | None) -> bool:
    """A full disk can show anywhere, even as a line of progress is printed."""
    return isinstance(error, Outage) or getattr(error, "errno", None) in _NO_ROOM


def lacks_extra(what: str) -> SensembleError:
    return SensembleError(f"{what} needs more packages: pip install 'sensemble[cluster]'")


def redacted(text: str) -> str:
    """With stars for the passwords in any URIs."""
    return _PASSWORDS.sub(r"\1\2***", text)


def listing(items: Iterable[object], most: int = 5) -> str:
    """`a, b, c and 12 more`."""
    names = [str(item) for item in items]
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def repeats(names: Iterable[str]) -> list[str]:
    """The names that occur more than once."""
    names = list(names)
    if len(set(names)) == len(names):
        return []
    return [name for name, count in Counter(names).items() if count > 1]


def counted(count: int, noun: str) -> str:
    """`1 fold`, `5 folds`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """`45 s`, `3 min`, `2.5 h`, and nothing for 0, which stands for unknown."""
    if seconds < 120:
        return f"{seconds:.0f} s" if seconds else ""
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Say that a name is unknown, with the nearest known one, or else the choices."""
    choices = list(known)
    if nearest := get_close_matches(name, choices, n=1):
        return f"Unknown {what} '{name}'. Did you mean '{nearest[0]}'?"
    if choices:
        return f"Unknown {what} '{name}'. Choose from: {listing(choices, most=15)}."
    return f"Unknown {what} '{name}'."
