"""The errors that a user can fix, and helpers that word their messages."""

import errno
import os
import re
import shlex
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

_IN_COMMAND = "SENSEMBLE_IN_COMMAND"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EPIPE)
# A password may hold any character, so its login reaches to the last @.
_LOGIN = re.compile(r"(?<=://)(?:(?P<user>[^:/\s]*):(?P<password>\S*)|[^:/\s]+)(?=@)")
SECRET_PARAMETER = re.compile(
    r"(?!sslkey)[\w.-]*"  # which names a file
    r"(?:token|key|key_?id|secret|password|passwd|pwd|pass|signature|sig|credentials?|auth|jwt)",
    re.IGNORECASE,
)
_SECRETS = re.compile(
    rf"((?:(?<=[?&;]){SECRET_PARAMETER.pattern}|password)=)[^&\s]+", re.IGNORECASE
)
_LONGEST_USER = 19
CLUSTER_PACKAGES = ("distributed>=2026.11", "psycopg[binary]>=3.2,<4")


class SensembleError(Exception):
    """An error whose message gives a cause and a remedy. Commands print it without a traceback."""


class Outage(SensembleError):  # noqa: N818
    """A disk, server or machine is unavailable. The work counts as interrupted, not as failed."""


def is_outage(error: BaseException | None) -> bool:
    """Return whether the error is an `Outage`, a full disk or a closed pipe.

    The last two can be raised anywhere, even while a line of progress is printed.
    """
    if isinstance(error, OSError):
        is_windows_pipe = sys.platform == "win32" and error.filename is None
        return error.errno in _NO_ROOM or (is_windows_pipe and error.errno == errno.EINVAL)
    return isinstance(error, Outage)


def option(name: str, value: object = None) -> str:
    """Name an option as its user types it: `--fold-column` in a command, `fold_column=` in Python.

    `True` stands for a flag.
    """
    if _IN_COMMAND not in os.environ:
        return f"{name}={'' if value is None else repr(value)}"
    if isinstance(value, dict):
        value = ",".join(f"{key}={entry}" for key, entry in value.items())
    flag = "--" + name.replace("_", "-")
    return flag if value is None or value is True else f"{flag} {shlex.quote(str(value))}"


@contextmanager
def wording_for_commands() -> Iterator[None]:
    """Make `option` spell options as command-line flags, here and in worker processes."""
    os.environ[_IN_COMMAND] = "1"
    try:
        yield
    finally:
        os.environ.pop(_IN_COMMAND, None)


def lacks_extra(what: str) -> SensembleError:
    """Build the error for a feature whose optional packages are not installed.

    It lists the packages themselves, because `sensemble` on PyPI is not this project.
    """
    packages = " ".join(f'"{package}"' for package in CLUSTER_PACKAGES)
    return SensembleError(f"{what} needs more packages: pip install {packages}")


def redacted(text: str) -> str:
    """Replace the passwords, tokens and keys in any URIs with asterisks."""
    return _SECRETS.sub(r"\1***", _LOGIN.sub(_starred_login, text))


def _starred_login(login: re.Match[str]) -> str:
    """Hide the password, or the whole login if the user name looks like a token."""
    user, password = login["user"], login["password"]
    is_token = password in (None, "", "x", "X", "x-oauth-basic") or len(user) > _LONGEST_USER
    return "***" if is_token else f"{user}:***"


def listing(items: Iterable[object], most: int = 5) -> str:
    """Join items for a message, as in `a, b, c and 12 more`."""
    names = [str(item) for item in items]
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def repeats(names: Iterable[str]) -> list[str]:
    """Return the names that occur more than once."""
    names = list(names)
    if len(set(names)) == len(names):
        return []
    return [name for name, count in Counter(names).items() if count > 1]


def counted(count: int, noun: str) -> str:
    """Format a count with its noun, as in `1 fold` or `5 folds`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """Format seconds as `45 s`, `3 min` or `2.5 h`.

    Zero means unknown, and gives an empty string.
    """
    if seconds < 120:
        return f"{seconds:.0f} s" if seconds else ""
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Word a message about an unknown name, suggesting the nearest known one or listing them."""
    choices = list(known)
    if nearest := get_close_matches(name, choices, n=1):
        return f"Unknown {what} '{name}'. Did you mean '{nearest[0]}'?"
    if choices:
        return f"Unknown {what} '{name}'. Choose from: {listing(choices, most=15)}."
    return f"Unknown {what} '{name}'."
