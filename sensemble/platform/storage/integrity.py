"""This module refuses a dataset whose files have changed since it was added.

Fingerprints take seconds to recompute, so a note in the cache records each content that passed.
"""

from collections.abc import Callable
from pathlib import Path

from sensemble.core.checksums import DamagedFileError, current_checksum, write_note
from sensemble.core.hashing import fingerprint
from sensemble.data.dataset import Dataset, fingerprints

_LABEL_FILES, _ALL_FILES = ("*.json", "*.npy"), ("*.json", "*.npy", "*.bin")

_passed: set[Path] = set()
"""This process wrote these notes, or would have if the cache were writable."""


def require_intact_labels(data: Dataset, cache: Path) -> None:
    """Check the ids, labels, groups and folds, against which predictions are scored."""
    _require(data, _note(data, _LABEL_FILES, cache), _has_its_labels)


def require_intact(data: Dataset, cache: Path) -> None:
    """Check the clips' values as well, which training reads."""
    _require(data, _note(data, _ALL_FILES, cache), Dataset.is_intact)


def note_new_labels(data: Dataset, cache: Path) -> None:
    """Mark a newly written dataset's labels as checked."""
    write_note(_note(data, _LABEL_FILES, cache))


def damaged_dataset(folder: Path) -> DamagedFileError:
    """Make the error for a dataset whose files have changed."""
    return DamagedFileError(
        f"The files of the dataset '{folder.name}' have changed since it was added. Repeat its "
        "`sensemble data add`, which mends them. Its runs stay."
    )


def _note(data: Dataset, patterns: tuple[str, ...], cache: Path) -> Path:
    files = sorted(file for pattern in patterns for file in data.folder.rglob(pattern))
    checksums = [current_checksum(file, cache) for file in files]
    return cache / "intact" / fingerprint(patterns, checksums)


def _require(data: Dataset, note: Path, passes: Callable[[Dataset], bool]) -> None:
    if note in _passed or note.exists():
        return
    try:
        is_intact = passes(Dataset(data.folder))  # as it is now, not as it was when opened
    except (EOFError, FileNotFoundError, IndexError, KeyError, ValueError) as error:
        raise damaged_dataset(data.folder) from error
    if not is_intact:
        raise damaged_dataset(data.folder)
    _passed.add(note)
    write_note(note)


def _has_its_labels(data: Dataset) -> bool:
    if not len(data) == len(data.labels) == len(data.fold_of):
        return False
    return fingerprints(data.facts, data.clips, data.test).items() <= data.facts.items()
