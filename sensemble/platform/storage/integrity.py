"""Refusing a dataset whose files have changed since it was added.

Its fingerprints take seconds to work out again, so the cache notes which contents have passed.
"""

from collections.abc import Callable
from pathlib import Path

from sensemble.core.checksums import DamagedFileError, current_checksum, write_note
from sensemble.core.hashing import fingerprint
from sensemble.data.dataset import Dataset, fingerprints

_LABEL_FILES, _ALL_FILES = ("*.json", "*.npy"), ("*.json", "*.npy", "*.bin")

_passed: set[Path] = set()
"""The notes that this process wrote, or would have written if the cache allowed."""


def require_intact_labels(data: Dataset, cache: Path) -> None:
    """Check the ids, labels, groups and folds, against which predictions are scored."""
    _require(data, _note(data, _LABEL_FILES, cache), _has_its_labels)


def require_intact(data: Dataset, cache: Path) -> None:
    """Check the clips' values as well, which training reads."""
    _require(data, _note(data, _ALL_FILES, cache), Dataset.is_intact)


def note_new_labels(data: Dataset, cache: Path) -> None:
    """Spare a dataset that has just been written the first check of its labels."""
    write_note(_note(data, _LABEL_FILES, cache))


def damaged_dataset(folder: Path) -> DamagedFileError:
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
