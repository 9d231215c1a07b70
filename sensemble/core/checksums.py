"""Checksums of stored files, and the error for a file that no longer has its checksum."""

import hashlib
import logging
import time
from pathlib import Path

from .errors import Outage
from .hashing import fingerprint

_WORTH_A_NOTE = 2**20
"""Bytes. A smaller file is read as quickly as a note about it."""
_SECONDS_A_DAY = 24 * 3600

_log = logging.getLogger(__name__)
_known: dict[Path, tuple[str, str]] = {}
"""For each file that this process has checked, its state then and its checksum."""


class DamagedFileError(Outage):
    """A stored file is lost or altered. That is no fault of the run or trial that needs it."""


def checksum(file: Path) -> str:
    """Read the whole file, and give the start of its SHA-256."""
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:16]


def current_checksum(file: Path, cache: Path | None = None) -> str | None:
    """The file's checksum, or None if it is missing. It is read again only once it has changed.

    Notes in the folder `cache` spare later processes the reading of a large file. They last until
    the end of the day, since a failing disk changes a file without changing its times.
    """
    try:
        status, now = file.stat(), time.time_ns()
    except (FileNotFoundError, NotADirectoryError):
        return None
    times = status.st_mtime_ns, status.st_ctime_ns
    state = fingerprint(status.st_ino, status.st_size, times, now // 10**9 // _SECONDS_A_DAY)
    if file in _known and _known[file][0] == state:
        return _known[file][1]
    note = None
    if cache is not None and status.st_size >= _WORTH_A_NOTE:
        note = cache / "checksums" / fingerprint(str(file))
    noted = note and _read_note(note, state)
    result = noted or checksum(file)
    # A second write within one tick of the file system's clock would leave the same state.
    tick = 2 * 10**7 if status.st_mtime_ns % 10**7 else 2 * 10**9
    if now - max(times) > tick:
        _known[file] = state, result
        if note and not noted:
            write_note(note, f"{state} {result} {fingerprint(state, result)}")
    return result


def write_note(file: Path, text: str = "") -> None:
    """A note only saves time, so a folder that cannot be written to goes without."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="ascii")
    except OSError as error:
        _log.debug("Could not write %s: %s", file, error)


def _read_note(note: Path, state: str) -> str | None:
    """None unless the note is whole and about this state of its file."""
    try:
        noted_state, result, seal = note.read_text(encoding="ascii").split()
    except (OSError, ValueError):
        return None
    return result if (noted_state, seal) == (state, fingerprint(state, result)) else None
