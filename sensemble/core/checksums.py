"""Computes and caches the checksums of stored files."""

import hashlib
import logging
import time
from pathlib import Path

from .errors import Outage
from .hashing import fingerprint

_MIN_BYTES_TO_CACHE = 2**20
"""A smaller file is read as quickly as its cache entry would be."""
_SECONDS_A_DAY = 24 * 3600

_log = logging.getLogger(__name__)
_known: dict[Path, tuple[str, str]] = {}
"""Maps each file that this process has checked to its state at that time and its checksum."""


class DamagedFileError(Outage):
    """A stored file is missing or altered. This does not fail the run or trial that needs it."""


def checksum(file: Path) -> str:
    """Read the whole file, and return the first 16 hex digits of its SHA-256."""
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:16]


def current_checksum(file: Path, cache: Path | None = None) -> str | None:
    """Return the file's checksum, or None if it is missing. An unchanged file is not read again.

    Entries in the folder `cache` save later processes from reading a large file. They expire at the
    end of the day, since a failing disk changes a file without changing its timestamps.
    """
    try:
        status, now = file.stat(), time.time_ns()
    except (FileNotFoundError, NotADirectoryError):
        return None
    times = status.st_mtime_ns, status.st_ctime_ns
    state = fingerprint(status.st_ino, status.st_size, times, now // 10**9 // _SECONDS_A_DAY)
    if file in _known and _known[file][0] == state:
        return _known[file][1]
    entry = None
    if cache is not None and status.st_size >= _MIN_BYTES_TO_CACHE:
        entry = cache / "checksums" / fingerprint(str(file))
    cached = entry and _read_note(entry, state)
    result = cached or checksum(file)
    # A second write within one tick of the file system's clock would leave the same state.
    tick = 2 * 10**7 if status.st_mtime_ns % 10**7 else 2 * 10**9
    if now - max(times) > tick:
        _known[file] = state, result
        if entry and not cached:
            write_note(entry, f"{state} {result} {fingerprint(state, result)}")
    return result


def write_note(file: Path, text: str = "") -> None:
    """Write a small cache file. It only saves time, so a failure to write it is ignored."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="ascii")
    except OSError as error:
        _log.debug("Could not write %s: %s", file, error)


def _read_note(note: Path, state: str) -> str | None:
    """Return the cached checksum, or None if the entry is damaged or the file has changed since."""
    try:
        noted_state, result, seal = note.read_text(encoding="ascii").split()
    except (OSError, ValueError):
        return None
    return result if (noted_state, seal) == (state, fingerprint(state, result)) else None
